import type { Role, Token } from "../../protocol/index.ts";
import { forEachNamed, type ListOptions, printList } from "../listing.ts";
import { openClient } from "../server-address.ts";
import { printTable } from "../table.ts";
import { print, printable, printJson, printNotice } from "../terminal.ts";

export async function create(
  name: string,
  options: { role: Role; pool?: string[]; expires?: number; json?: boolean },
): Promise<void> {
  const { role, pool: pools, expires: expiresSecs } = options;
  const created = await openClient().createToken({ name, role, pools, expiresSecs });
  if (options.json) return printJson(created);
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
