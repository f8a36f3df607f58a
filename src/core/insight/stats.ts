// A pool's counts now.
import { type GroupStats, LIMITS, type PoolStats } from "../../protocol/index.ts";
import type { Minute } from "../changes.ts";
import type { Sliced } from "../collections/sliced.ts";
import { compareText } from "../collections/sorted-list.ts";
import type { Group } from "../policies/groups.ts";
import type { Pool } from "../pool.ts";
import type { Queue } from "../queues/queue.ts";
import { storeBytesOf } from "../sizes.ts";
import { COST_UNIT, toAmount } from "../units.ts";
import { coolingOf } from "./bots.ts";
import { poolDemand } from "./demand.ts";
import { fleetCapacity, percentilesOf } from "./minutes.ts";
import { describeQueue, oldestIn, secsSince, strandedLanes } from "./queues.ts";
import { poolResources } from "./resources.ts";

const DEEPEST = 100;

/** All but the memory of Redis, which any server can read, and what follows from it. */
export type LeaderStats = Omit<PoolStats, "store" | "concerns"> & {
  store: Omit<PoolStats["store"], "usedBytes" | "maxBytes">;
};

function countBots(pool: Pool): PoolStats["bots"] {
  const counts = { idle: 0, busy: 0, draining: 0, offline: 0, coolingOff: 0 };
  for (const bot of pool.fleet.bots.values()) {
    counts[bot.state]++;
    if (bot.live && coolingOf(pool, bot)) counts.coolingOff++;
  }
  return counts;
}

/** Its bots are the live ones that meet its dimensions, also where it caps tasks. */
function groupStats(
  { fleet }: Pool,
  { name, members, running, used, maxRunning, budget }: Group,
): GroupStats {
  let [bots, capacity] = [0, 0];
  for (const bot of fleet.bots.values()) {
    if (!bot.live || !members.isMetBy(bot.profile.has, bot.name)) continue;
    bots++;
    capacity += bot.capacity ?? COST_UNIT;
  }
  return {
    name,
    bots,
    running,
    capacity: toAmount(capacity),
    used: toAmount(used),
    maxRunning: maxRunning === Infinity ? null : maxRunning,
    budget: budget === undefined ? null : toAmount(budget),
  };
}

const compareDepths = (left: Queue, right: Queue): number =>
  right.queued - left.queued || compareText(right.hash, left.hash);

function deepest(queues: Queue[]): Queue[] {
  const depths = Float64Array.from(queues, ({ queued }) => queued).sort();
  const least = depths.at(-DEEPEST) ?? 0;
  const deeper = queues.filter(({ queued }) => queued > least);
  const asDeep = queues.filter(({ queued }) => queued === least).slice(0, DEEPEST - deeper.length);
  let bytes = 0;
  return [...deeper, ...asDeep]
    .sort(compareDepths)
    .filter(({ text }, at) => (bytes += text.length) < LIMITS.bodyBytes || at === 0);
}

/** `minutes` are those of the last hour. */
export function* poolStats(pool: Pool, minutes: Minute[]): Sliced<LeaderStats> {
  const { totals, queues, settings } = pool;
  const active = queues.all().filter(({ isActive }) => isActive);
  let [oldestAt, strandedQueues, strandedTasks] = [Infinity, 0, 0];
  for (const [at, queue] of active.entries()) {
    if (at % 100 === 99) yield;
    oldestAt = Math.min(oldestAt, oldestIn(queue));
    const stranded = yield* strandedLanes(pool, queue);
    if (stranded.length > 0) strandedQueues++;
    for (const { tasks } of stranded) strandedTasks += tasks.size;
  }
  const described: PoolStats["queues"] = [];
  for (const queue of deepest(active)) described.push(yield* describeQueue(pool, queue));
  const groups: GroupStats[] = [];
  for (const group of pool.policies.groups.all) {
    groups.push(groupStats(pool, group));
    yield;
  }
  const demand = yield* poolDemand(pool);
  const capacity = fleetCapacity(pool);
  const { pending, failing, dropped, lastError } = totals.webhooks;
  return {
    pool: pool.name,
    paused: settings.paused,
    tasks: { ...totals.tasks },
    bots: countBots(pool),
    capacity: {
      total: toAmount(capacity.total),
      used: toAmount(capacity.used),
      free: toAmount(capacity.free),
    },
    queuedSecs: percentilesOf(minutes),
    oldestSecs: secsSince(pool, oldestAt),
    demand: toAmount(demand.cost),
    resources: poolResources(pool, demand.resources),
    lostLeases: totals.lostLeases,
    groups,
    queueCount: queues.active,
    strandedQueues,
    strandedTasks,
    queues: described,
    webhooks: { pending, failing, dropped, lastError },
    store: { poolBytes: storeBytesOf(pool), trimmed: { ...totals.trimmed } },
    setAside: pool.setAside.size,
  };
}
