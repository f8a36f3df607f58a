import { checkCursor } from "../../pools/operations/cursor.ts";
import { type AuditEntry, AuditPage, AuditQuery } from "../../protocol/index.ts";
import { checkPool, isRoot, mayUsePool } from "../access.ts";
import type { Grant } from "../authenticator.ts";
import { route } from "../route.ts";

const maySee = (grant: Grant, { pool }: AuditEntry): boolean =>
  pool === null ? isRoot(grant) : mayUsePool(grant, pool);

function isAskedFor(
  { pool, by, action, since = -Infinity, until = Infinity }: AuditQuery,
  entry: AuditEntry,
): boolean {
  const atMs = Date.parse(entry.at);
  return (
    (pool === undefined || pool === entry.pool) &&
    (by === undefined || by.toLowerCase() === entry.by.toLowerCase()) &&
    (action === undefined || action === entry.action.toLowerCase()) &&
    atMs >= since &&
    atMs < until
  );
}

export const auditRoute = route({
  id: "listAudit",
  method: "GET",
  url: "/v1/audit",
  summary: "See who did what",
  description: "An admin of some pools sees the actions in those pools.",
  query: AuditQuery,
  replies: { 200: { description: "Operators' latest actions, newest first.", schema: AuditPage } },
  async handle({ services, grant, query }): Promise<AuditPage> {
    if (query.pool) checkPool(grant, query.pool);
    const cursor = checkCursor(query.cursor, /^\d{1,15}$/);
    const items: AuditEntry[] = [];
    for await (const entry of services.auditLog.entries(cursor === undefined ? undefined : Number(cursor))) {
      if (!maySee(grant, entry) || !isAskedFor(query, entry)) continue;
      if (items.length === query.limit) return { items, nextCursor: String(items.at(-1)!.id) };
      items.push(entry);
    }
    return { items, nextCursor: null };
  },
});
