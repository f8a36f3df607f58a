import { z } from "zod";
import { label, name, pageOf, poolName, time } from "./fields.ts";
import { momentParam } from "./moment.ts";
import { pageParams, param, query } from "./query.ts";

export const AuditEntry = z.object({
  id: z.int().describe("Higher for a later entry."),
  at: time,
  by: z.string().describe("The token's name."),
  tokenId: z.string().nullable().describe("Of the token or the trust; null for the admin token."),
  action: z.string().describe("The route's operationId, such as `cancelTask`."),
  pool: z.string().nullable(),
  details: z.record(z.string(), z.unknown()).describe("What it was done to, and how."),
});
export type AuditEntry = z.output<typeof AuditEntry>;

export const AuditQuery = query({
  pool: param(poolName.optional()).describe("Only actions in this pool."),
  by: param(label.optional()).describe("Only those by tokens of this name."),
  action: param(name.optional()).describe("Only this action."),
  since: momentParam.describe("Only those at or after this time."),
  until: momentParam.describe("Only those before this time."),
  ...pageParams,
});
export type AuditQuery = z.output<typeof AuditQuery>;
export type AuditQueryInput = z.input<typeof AuditQuery>;

export const AuditPage = pageOf(AuditEntry);
export type AuditPage = z.output<typeof AuditPage>;
