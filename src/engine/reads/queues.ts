import { FRONT_BAND, PRIORITY_STEP, priorityFloor } from "../../rules/queue-number.ts";
import { laneKey } from "../records/lanes.ts";
import { settings } from "../records/pool.ts";
import { agesKey, type Queue, queues } from "../records/queue.ts";
import { tasks } from "../records/task.ts";
import { mayContinue, spend } from "../storage/budget.ts";
import { count, list } from "../storage/redis.ts";
import { find, prefetch } from "../storage/table.ts";
import type { QueueCounts, Reads } from "../wire/reads.ts";

/** In a plain lane, the oldest task is the first of one of the priorities, or the last in a lifo pool. */
function oldestInPlainLane(hash: string): number | undefined {
  const key = laneKey(hash);
  const lifo = settings.policy.order === "lifo";
  let oldest: string | undefined;
  let lowestTicket = Infinity;
  let bound = lifo ? 256 * PRIORITY_STEP : 0;
  while (true) {
    const [id, score] = lifo
      ? list("ZREVRANGEBYSCORE", key, bound - 1, "-inf", "WITHSCORES", "LIMIT", 0, 1)
      : list("ZRANGEBYSCORE", key, bound, "+inf", "WITHSCORES", "LIMIT", 0, 1);
    if (id === undefined) return oldest === undefined ? undefined : find(tasks, oldest)!.queuedAt;
    spend(0.5);
    const number = tonumber(score)!;
    const floor = priorityFloor(number);
    const ticket = lifo ? floor + PRIORITY_STEP - number : number - floor - FRONT_BAND;
    if (ticket < lowestTicket) {
      lowestTicket = ticket;
      oldest = id;
    }
    bound = lifo ? floor : floor + PRIORITY_STEP;
  }
}

function oldestIn(queue: Queue): number | undefined {
  if (queue.queued === 0) return undefined;
  const elsewhere = tonumber(list("ZRANGE", agesKey(queue.hash), 0, 0, "WITHSCORES")[1] ?? "");
  const plain = oldestInPlainLane(queue.hash);
  return plain === undefined ? elsewhere : Math.min(plain, elsewhere ?? plain);
}

/** Stops early if the call's budget runs out. `read` says how far it got. */
export function queueCounts({ hashes, oldest }: Reads["queues"][0]): Reads["queues"][1] {
  const items: QueueCounts[] = [];
  let read = 0;
  prefetch(queues, hashes);
  for (const hash of hashes) {
    const queue = find(queues, hash);
    if (queue !== undefined) {
      const { queued, running, used } = queue;
      items.push({ hash, queued, running, used, oldestAt: oldest ? oldestIn(queue) : undefined });
    }
    read++;
    spend(0.25);
    if (!mayContinue()) break;
  }
  return { items, read };
}

export function laneSizes({ lanes }: Reads["laneSizes"][0]): Reads["laneSizes"][1] {
  spend(lanes.length / 8);
  return { items: lanes.map((lane) => count("ZCARD", laneKey(lane))), read: lanes.length };
}
