// Recomputes every counter and index of a pool from its task and bot records.
import { isDeepStrictEqual } from "node:util";
import type { Pool } from "../../src/engine/records/pool.ts";
import { Findings } from "./audit/findings.ts";
import * as queues from "./audit/queues.ts";
import { unpack } from "./audit/layouts.ts";
import { type Client, readStoredPool, type StoredPool } from "./audit/stored-pool.ts";
import * as tasks from "./audit/tasks.ts";
import * as waiting from "./audit/waiting.ts";

const CHECKS = [
  tasks.auditStates,
  tasks.auditAttempts,
  tasks.auditPages,
  tasks.auditTexts,
  tasks.auditOutput,
  tasks.auditIdempotency,
  tasks.auditReuse,
  tasks.auditOutbox,
  queues.auditLanes,
  queues.auditQueues,
  queues.auditBots,
  queues.auditGroups,
  queues.auditOwners,
  queues.auditClaims,
  waiting.auditDependencies,
  waiting.auditConcurrency,
  waiting.auditTimers,
];

/** Records of the past, which nothing can be recounted from. */
const LOGS = ["changes", "events", "history", "dry-runs", "minutes"];
const MOST_SHOWN = 20;
const MOST_READINGS = 10;

function differencesIn(stored: StoredPool) {
  const found = new Findings();
  for (const check of CHECKS) check(stored, found);
  for (const name of stored.unclaimed)
    found.check(LOGS.includes(name), `the key ${JSON.stringify(name)} belongs to nothing`);
  return found.all;
}

/** Changes with every write that matters, but not with an idle tick. */
async function progressOf(client: Client, poolKey: string) {
  const state = await client.hgetBuffer(poolKey, "state");
  return [
    state && { ...unpack<Pool>(state), tickedAt: 0, minute: 0 },
    await client.zrange(`${poolKey}:timers`, "0", "0"),
  ];
}

/** Throws if anything differs. The pool must be quiet: it is read again if a timer changed it meanwhile. */
export async function auditPool(client: Client, prefix: string, pool: string): Promise<void> {
  const poolKey = `${prefix}:{${pool}}:pool`;
  for (let reading = 0; reading < MOST_READINGS; reading++) {
    const before = await progressOf(client, poolKey);
    const stored = await readStoredPool(client, poolKey);
    if (!stored) throw new Error(`There is no pool at ${poolKey} to audit`);
    const wasQuiet = isDeepStrictEqual(before, await progressOf(client, poolKey));
    const differences = differencesIn(stored);
    if (differences.length === 0) return;
    if (wasQuiet || reading === MOST_READINGS - 1) {
      const heading = `Pool ${pool}${wasQuiet ? "" : ", which kept changing,"} fails its audit (${differences.length}):`;
      throw new Error([heading, ...differences.slice(0, MOST_SHOWN)].join("\n  "));
    }
  }
}
