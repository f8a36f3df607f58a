import type { Role, Token, TokenLimits } from "../../protocol/index.ts";
import { forEachNamed, type ListOptions, printList } from "../printing/listing.ts";
import { openClient } from "../connecting/server-address.ts";
import { printTable } from "../printing/table.ts";
import { print, printable, printJson, printNotice } from "../printing/terminal.ts";

export interface RightsOptions extends TokenLimits {
  role: Role;
  pool?: string[];
  json?: boolean;
}

const LIMIT_FIELDS = ["owner", "ownerClaim", "bestPriority", "maxWaiting", "requestsPerSec", "bots"] as const;

export const describeLimits = (holder: TokenLimits & { ownerClaim?: string }): string =>
  LIMIT_FIELDS.flatMap((field) => (field in holder ? [`${field}=${holder[field]}`] : [])).join(" ");

export async function create(name: string, options: RightsOptions & { expires?: number }): Promise<void> {
  const { json, role, pool: pools, expires: expiresSecs, ...limits } = options;
  const created = await openClient().createToken({ name, role, pools, expiresSecs, ...limits });
  if (json) return printJson(created);
  printNotice(`Made the ${role} token ${created.id} for ${name}. It is shown only this once.`);
  print(created.token);
}

function printTokens(tokens: Token[]): void {
  printTable(tokens, {
    ID: ({ id }) => id,
    ROLE: ({ role }) => role,
    POOLS: ({ pools }) => pools?.join(",") ?? "all",
    CREATED: ({ createdAt }) => createdAt,
    EXPIRES: ({ expiresAt }) => expiresAt ?? "never",
    LIMITS: describeLimits,
    NAME: ({ name }) => name,
  });
}

export async function list(options: ListOptions): Promise<void> {
  const client = openClient();
  await printList("tokens", options, (page) => client.listTokens(page), printTokens);
}

export async function revoke(ids: string[], { json }: { json?: boolean }): Promise<void> {
  const client = openClient();
  const revokeOne = (id: string): Promise<{ id: string }> => client.revokeToken(id).then(() => ({ id }));
  await forEachNamed(ids, json, revokeOne, ({ id }) => print(printable(`Revoked ${id}.`)));
}
