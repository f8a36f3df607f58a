import type { Identity, Role } from "../protocol/index.ts";
import { matchesPattern } from "../protocol/pattern.ts";
import { Problem } from "../protocol/problem.ts";
import type { Grant } from "./authenticator.ts";

/** `any` is a token of any role, and `root` an admin of all pools. */
type TokenAccess = "any" | Role | "upload" | "root";
/** `public` needs no token, and `job` a CI job's OIDC token, which its route checks. */
export type Access = "public" | "job" | TokenAccess;

/** Who may call each route. A route that is missing here stops the server from starting. */
export const ACCESS: Record<string, Access> = {
  "GET /": "public",
  "GET /assets/*": "public",
  "GET /healthz": "public",
  "GET /readyz": "public",
  "GET /openapi.json": "public",
  "POST /v1/tokens/exchange": "job",
  "GET /v1/whoami": "any",

  "GET /metrics": "read",
  "GET /v1/tasks": "read",
  "GET /v1/tasks/:id": "read",
  "GET /v1/tasks/:id/explain": "read",
  "GET /v1/tasks/:id/output": "read",
  "GET /v1/tasks/:id/files": "read",
  "GET /v1/tasks/:id/file": "read",
  "GET /v1/tasks/:id/pipeline": "read",
  "GET /v1/tasks/:id/cancel-preview": "read",
  "GET /v1/tasks/:id/retry-preview": "read",
  "GET /v1/tasks/cancel-preview": "read",
  "GET /v1/events": "read",
  "GET /v1/stats": "read",
  "GET /v1/stats/series": "read",
  "GET /v1/queues": "read",
  "GET /v1/queues/:id": "read",
  "GET /v1/backlog": "read",
  "GET /v1/history": "read",
  "GET /v1/bots": "read",
  "GET /v1/bots/:bot": "read",
  "GET /v1/bots/:bot/remove-preview": "read",
  "GET /v1/pools": "read",
  "GET /v1/pools/:pool": "read",

  "POST /v1/tasks": "submit",
  "POST /v1/tasks/batch": "submit",
  "POST /v1/tasks/dry-run": "submit",
  "PATCH /v1/tasks/:id": "submit",
  "POST /v1/tasks/cancel": "submit",
  "POST /v1/tasks/:id/cancel": "submit",
  "POST /v1/tasks/:id/retry": "submit",

  "POST /v1/manifests/:hash/check": "upload",
  "POST /v1/manifests/:hash/upload": "upload",
  "POST /v1/manifests/:hash/download": "any",

  "POST /v1/poll": "bot",
  "POST /v1/leases/:lease/heartbeat": "bot",
  "POST /v1/leases/:lease/finish": "bot",
  "POST /v1/leases/:lease/release": "bot",
  "POST /v1/leases/:lease/output": "bot",

  "DELETE /v1/tasks/:id": "admin",
  "POST /v1/bots/:bot/drain": "admin",
  "POST /v1/bots/:bot/resume": "admin",
  "DELETE /v1/bots/:bot": "admin",
  "PATCH /v1/pools/:pool": "admin",
  "DELETE /v1/pools/:pool": "admin",
  "GET /v1/audit": "admin",

  "POST /v1/tokens": "root",
  "GET /v1/tokens": "root",
  "DELETE /v1/tokens/:id": "root",
  "POST /v1/trusts": "root",
  "GET /v1/trusts": "root",
  "DELETE /v1/trusts/:trust": "root",
};

export function accessOf(method: string, url: string): Access {
  const access = ACCESS[`${method} ${url}`];
  if (access === undefined) throw new Error(`${method} ${url} is missing from the access table.`);
  return access;
}

const ROLES_WITH: Record<TokenAccess, Role[]> = {
  any: ["read", "submit", "bot", "admin"],
  read: ["read", "submit", "admin"],
  submit: ["submit", "admin"],
  bot: ["bot", "admin"],
  upload: ["submit", "bot", "admin"],
  admin: ["admin"],
  root: ["admin"],
};

export function describeAccess(access: Access): string {
  if (access === "public") return "no token";
  if (access === "job") return "the job's OIDC token as the bearer";
  return `the role ${ROLES_WITH[access].join(" or ")}${access === "root" ? ", for all pools" : ""}`;
}

/** Whoever can make tokens can shed any limit, and outlive a trust. */
export const isRoot = ({ role, pools, source, limits }: Grant): boolean =>
  role === "admin" && pools === null && source !== "trust" && Object.keys(limits).length === 0;

export function checkRole(grant: Grant, access: TokenAccess): void {
  const { name, role, pools, source } = grant;
  if (access === "root" ? isRoot(grant) : ROLES_WITH[access].includes(role)) return;
  if (role === "admin" && pools === null)
    throw new Problem(
      "forbidden",
      `The token "${name}" ${source === "trust" ? "comes from a trust" : "has limits"}, so it may not manage tokens or trusts.`,
    );
  const has = `the role ${role}${pools ? " in some pools" : ""}`;
  throw new Problem(
    "forbidden",
    `The token "${name}" has ${has}. This route needs ${describeAccess(access)}.`,
  );
}

export const mayUsePool = ({ pools }: Identity, pool: string): boolean =>
  pools === null || pools.includes(pool);

export function checkPool(identity: Identity, pool: string): void {
  if (mayUsePool(identity, pool)) return;
  const own = identity.pools!.slice(0, 10).join(", ");
  throw new Problem(
    "forbidden",
    `The token "${identity.name}" may not use the pool "${pool}": name one of its pools (${own}).`,
  );
}

export function checkBotName({ name, limits }: Grant, bot: string): void {
  if (limits.bots === undefined || matchesPattern(limits.bots, bot)) return;
  throw new Problem(
    "forbidden",
    `The token "${name}" may not poll as "${bot}": give the bot a name that fits "${limits.bots}".`,
  );
}
