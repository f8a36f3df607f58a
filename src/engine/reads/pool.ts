import { bots, controllingKey, heldBy } from "../records/bot.ts";
import {
  dryRunsKey,
  HISTORY_LENGTH,
  historyKey,
  SAMPLES_LENGTH,
  unpackPlacement,
} from "../records/history.ts";
import { currentMinute, MINUTE_MS, minutesKey } from "../records/minutes.ts";
import { existed, pool } from "../records/pool.ts";
import { depthsKey, samplesKey } from "../records/queue.ts";
import { mayContinue, spend } from "../storage/budget.ts";
import { now } from "../storage/call.ts";
import { memory } from "../storage/memory.ts";
import { list } from "../storage/redis.ts";
import { find, prefetch } from "../storage/table.ts";
import type { BotDetails, Minute, Reads, Totals } from "../wire/reads.ts";

const MOST_TASKS_NAMED = 1000;

export function totals({ deepest }: Reads["totals"][0]): Totals {
  return {
    tasks: pool.tasks,
    queuedCost: pool.queuedCost,
    runningCost: pool.runningCost,
    lostLeases: pool.lostLeases,
    queueCount: pool.activeQueues,
    deepest: list("ZREVRANGE", depthsKey, 0, deepest - 1),
    webhooks: pool.webhooks,
    usedBytes: memory().used,
    maxBytes: memory().ceiling,
  };
}

export function botDetails({ names }: Reads["bots"][0]): Reads["bots"][1] {
  const items: BotDetails[] = [];
  let read = 0;
  prefetch(bots, names);
  for (const name of names) {
    const bot = find(bots, name);
    if (bot !== undefined) {
      const { drain, unhealthy, coolingUntil } = bot.notes;
      const tasks = heldBy(bot, MOST_TASKS_NAMED);
      const controlling =
        bot.controlUsed === 0 ? [] : list("SRANDMEMBER", controllingKey(name), MOST_TASKS_NAMED);
      const lastSeenAt = bot.parkedUntil > now ? now : bot.lastSeenAt;
      items.push({ name, lastSeenAt, drain, unhealthy, coolingUntil, tasks, controlling });
      spend(0.5 + (tasks.length + controlling.length) / 30);
    }
    read++;
    if (!mayContinue()) break;
  }
  return { items, read };
}

export function placements({ queue, dryRuns }: Reads["placements"][0]): Reads["placements"][1] {
  const packed =
    queue === undefined
      ? list("LRANGE", dryRuns ? dryRunsKey : historyKey, 0, HISTORY_LENGTH - 1)
      : list("LRANGE", samplesKey(queue), 0, SAMPLES_LENGTH - 1);
  spend(packed.length / 5);
  return { items: packed.map((entry) => unpackPlacement(entry)) };
}

/** Newest first, from the minute that is under way. */
export function minutes({ rangeMs, skip, most }: Reads["minutes"][0]): Reads["minutes"][1] {
  const since = now - rangeMs - MINUTE_MS;
  const stored = list("LRANGE", minutesKey, skip, skip + most - 1).map(
    (packed) => cmsgpack.unpack(packed) as Minute,
  );
  const all = existed && skip === 0 ? [currentMinute()].concat(stored) : stored;
  const items = all.filter((minute) => minute.at > since);
  spend(stored.length);
  return { items, more: stored.length === most && items.length === all.length };
}
