// Recounts every stored counter and index of a pool from its tasks.
import { PoolKeys } from "../../src/store/pool/keys.ts";
import * as checks from "./audit/checks.ts";
import { Recount } from "./audit/recount.ts";
import { type Client, readStoredPool, type StoredPool } from "./audit/stored-pool.ts";

const MOST_SHOWN = 20;
const MOST_READINGS = 10;

function findingsIn(stored: StoredPool, keys: PoolKeys) {
  const recount = new Recount(stored, keys);
  for (const check of Object.values(checks)) check(recount);
  for (const key of stored.unclaimed)
    recount.check(false, `the key ${JSON.stringify(key.slice(keys.header.length + 1))} belongs to nothing`);
  return recount.findings;
}

/** Throws if anything differs. The pool must be quiet: it is read again if a commit came meanwhile. */
export async function auditPool(client: Client, prefix: string, pool: string): Promise<void> {
  const keys = new PoolKeys(prefix, pool);
  const lastCommit = async () => String(await client.hmget(keys.header, "lead", "commit"));
  for (let reading = 1; ; reading++) {
    const before = await lastCommit();
    const stored = await readStoredPool(client, keys.header);
    const wasQuiet = before === (await lastCommit());
    if (!stored.hash(keys.header).has("totals"))
      throw new Error(
        `There is no pool at ${keys.header} to audit. Its keys: [${[...stored.contents.keys()].slice(0, MOST_SHOWN)}]`,
      );
    const findings = findingsIn(stored, keys);
    if (findings.length === 0) return;
    if (wasQuiet || reading === MOST_READINGS) {
      const heading = `Pool ${pool}${wasQuiet ? "" : ", which kept changing,"} fails its audit (${findings.length}):`;
      throw new Error([heading, ...findings.slice(0, MOST_SHOWN)].join("\n  "));
    }
  }
}
