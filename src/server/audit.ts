import { parseTaskId } from "../protocol/index.ts";
import type { Call } from "./call.ts";

/** Records an operator's action. It has been done by now, so a failure here does not fail the request. */
export async function recordAction({ services, grant }: Call, action: string, fields: object): Promise<void> {
  const { auditLog, log } = services;
  log.info({ token: grant.name, tokenId: grant.id, ...fields }, action);
  const { pool, ...details } = fields as { pool?: string; task?: string };
  await auditLog
    .append(grant.role === "admin" ? "admins" : "submitters", {
      by: grant.name,
      tokenId: grant.id ?? null,
      action,
      pool: pool ?? parseTaskId(details.task ?? "")?.pool ?? null,
      details,
    })
    .catch((error: Error) => log.warn({ action, cause: error.message }, "the audit log lacks an action"));
}
