// Deleting a pool may take many calls. Each call to it does a step of that and nothing else, so to users
// it happens at once.
import { marksKey, pagesKey } from "../records/pages.ts";
import { existed, pool, unfinishedTasks } from "../records/pool.ts";
import { queues, samplesKey } from "../records/queue.ts";
import { keyPrefix, poolKey } from "../storage/call.ts";
import { list, writeAll } from "../storage/redis.ts";
import { writes } from "../storage/writes.ts";
import { eraseOldTasks } from "../upkeep/retention.ts";
import type { Refusal } from "../wire/writes.ts";

/** The keys that a pool has one of. Those that it has many of go with the tasks, pages and queues. */
// prettier-ignore
const SINGLE_KEYS = [
  "bots", "changes", "controllers", "depths", "dry-runs", "ended", "erased", "events", "history", "minutes",
  "needs", "notices", "outbox", "owners", "profiles", "timers",
];
const STEP = 1000;

export function deletePool(): object | Refusal {
  if (unfinishedTasks() > 0) return { refused: "tasks_unfinished", subject: unfinishedTasks() };
  if (existed || writes.pending) {
    pool.deleting = true;
    writes.pending = true;
  }
  return {};
}

/** Deletes some entries of an index, with the key that each stands for. Returns whether there were any. */
function deleteSome(
  index: string,
  removal: string,
  names: string[],
  keyOf: (name: string) => string,
): boolean {
  for (const name of names) redis.call("UNLINK", keyOf(name));
  writeAll(removal, index, names);
  return names.length > 0;
}

/** Returns whether the pool is gone. */
export function deleteStep(): boolean {
  if (pool.keptFinal > 0) {
    eraseOldTasks(() => true);
    return false;
  }
  if (deleteSome(pagesKey, "ZREM", list("ZRANGE", pagesKey, 0, STEP), marksKey)) return false;
  if (deleteSome(queues.key, "HDEL", list("HRANDFIELD", queues.key, STEP), samplesKey)) return false;
  redis.call("UNLINK", poolKey, ...SINGLE_KEYS.map((name) => keyPrefix + name));
  return true;
}
