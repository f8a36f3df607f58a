import { asWritten, parseJson, stringifyJson } from "../../client/json.ts";
import type { Pool, PoolPatchInput } from "../../protocol/index.ts";
import { formatSecs } from "../printing/format.ts";
import { printList } from "../printing/listing.ts";
import { openClient } from "../connecting/server-address.ts";
import { printFields, printTable } from "../printing/table.ts";
import { print, printable, printJson } from "../printing/terminal.ts";

/** JSON if it reads as JSON, and otherwise text. */
function readValue(text: string): unknown {
  try {
    return asWritten(parseJson(/^(true|false|null)$/i.test(text) ? text.toLowerCase() : text));
  } catch {
    return text;
  }
}

/** `groups.macs.budget=4` becomes `{groups: {macs: {budget: 4}}}`. */
export function patchFrom(settings: string[]): PoolPatchInput {
  const patch: Record<string, unknown> = Object.create(null);
  for (const setting of settings) {
    const [, path, value] = /^([^=]+)=(.*)$/s.exec(setting) ?? [];
    if (!path) throw new Error(`Write "${setting}" as setting=value, such as paused=true.`);
    const keys = path.split(".").map((key) => key.trim());
    const last = keys.pop()!;
    let parent = patch;
    for (const key of keys) parent = parent[key] = Object.assign(Object.create(null), parent[key]);
    // As a number, 3.10 would lose its zero.
    parent[last] =
      keys.at(-1) === "dimensions" && /^\s*[\d.]+\s*$/.test(value!) ? value : readValue(value!.trim());
  }
  return patch;
}

function printPools(pools: Pool[]): void {
  printTable(pools, {
    POOL: ({ pool }) => pool,
    PAUSED: ({ paused }) => (paused ? "yes" : "no"),
    ORDER: ({ order }) => order,
    PLACEMENT: ({ placement }) => placement,
    RETENTION: ({ retentionSecs }) => formatSecs(retentionSecs),
    GROUPS: ({ groups }) => Object.keys(groups).join(" "),
  });
}

function printPool(pool: Pool): void {
  const asText = (value: unknown): string => (typeof value === "string" ? value : stringifyJson(value));
  printFields(Object.fromEntries(Object.entries(pool).map(([key, value]) => [key, asText(value)])));
}

export async function pool(
  name: string | undefined,
  settings: string[],
  options: { delete?: boolean; json?: boolean },
): Promise<void> {
  const client = openClient();
  if (name === undefined) return printList("pools", options, (page) => client.listPools(page), printPools);
  if (name.includes("=")) throw new Error(`Name the pool first, as in: muster pool default ${name}`);
  if (options.delete) {
    await client.deletePool(name);
    if (!options.json) print(printable(`Deleted the pool ${name}.`));
    return;
  }
  const reply = await (settings.length > 0
    ? client.patchPool(name, patchFrom(settings))
    : client.getPool(name));
  (options.json ? printJson : printPool)(reply);
}
