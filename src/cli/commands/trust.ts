import type { Trust } from "../../protocol/index.ts";
import { forEachNamed, type ListOptions, printList } from "../printing/listing.ts";
import type { Pairs } from "../program/values.ts";
import { openClient } from "../connecting/server-address.ts";
import { printTable } from "../printing/table.ts";
import { print, printable, printJson } from "../printing/terminal.ts";
import { describeLimits, type RightsOptions } from "./token.ts";

interface TrustOptions extends RightsOptions {
  issuer: string;
  audience: string;
  claim: Pairs;
  ownerClaim?: string;
  tokenLasts?: number;
}

export async function create(name: string, options: TrustOptions): Promise<void> {
  const { json, pool: pools, claim: claims, tokenLasts: tokenSecs, ...rest } = options;
  const trust = await openClient().createTrust({ name, pools, claims, tokenSecs, ...rest });
  if (json) return printJson(trust);
  print(printable(`Made the trust ${trust.name}. Its jobs need MUSTER_URL, and no token.`));
}

function printTrusts(trusts: Trust[]): void {
  printTable(trusts, {
    NAME: ({ name }) => name,
    ISSUER: ({ issuer }) => issuer,
    AUDIENCE: ({ audience }) => audience,
    ROLE: ({ role }) => role,
    POOLS: ({ pools }) => pools?.join(",") ?? "all",
    LIMITS: describeLimits,
    CLAIMS: ({ claims }) =>
      Object.entries(claims)
        .map((claim) => claim.join("="))
        .join(" "),
  });
}

export async function list(options: ListOptions): Promise<void> {
  const client = openClient();
  await printList("trusts", options, (page) => client.listTrusts(page), printTrusts);
}

export async function remove(names: string[], { json }: { json?: boolean }): Promise<void> {
  const client = openClient();
  const deleteOne = (name: string): Promise<{ name: string }> =>
    client.deleteTrust(name).then(() => ({ name }));
  await forEachNamed(names, json, deleteOne, ({ name }) => print(printable(`Deleted ${name}.`)));
}
