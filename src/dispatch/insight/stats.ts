// A pool's counts now, and over the last day.
import type { Minute } from "../../engine/wire/reads.ts";
import type { GroupStats, Percentiles, PoolStats, Series } from "../../protocol/index.ts";
import { type Dimensions, matches } from "../../rules/match.ts";
import { waitOfBucket } from "../../rules/wait-buckets.ts";
import type { Mirror } from "../mirror/mirror.ts";
import type { Bot } from "../mirror/types.ts";
import type { Pool } from "../pool.ts";
import type { Scheduler } from "../scheduler.ts";
import { toAmount, toMs, toSecs, toTime } from "../units.ts";
import { countQueues } from "./counts.ts";
import { startableInPool } from "./demand.ts";
import { capacityOf, countBots, fleetCapacity, liveCohorts } from "./fleet.ts";
import { describeQueues, queuesWhere } from "./queues.ts";

const DEEPEST = 100;
/** The oldest task is looked for in the deepest queues, and in this many that have been open longest. */
const LONGEST_OPEN = 50;
const HOUR_MS = 3_600_000;
const MINUTES_AT_ONCE = 240;

/** Newest first. */
async function minutesOf({ channel }: Pool, rangeMs: number): Promise<Minute[]> {
  const most = Math.min(Math.ceil(rangeMs / 60_000) + 2, MINUTES_AT_ONCE);
  const byTime = new Map<number, Minute>();
  for (let skip = 0, more = true; more; skip += most) {
    const step = await channel.read("minutes", { rangeMs, skip, most });
    for (const minute of step.items) byTime.set(minute.at, minute);
    more = step.more;
  }
  return [...byTime.values()];
}

function percentilesOf(minutes: Minute[]): Percentiles | null {
  const waits = minutes.flatMap((minute) => minute.waits).sort(([left], [right]) => left - right);
  const total = waits.reduce((sum, [, count]) => sum + count, 0);
  const at = (share: number): number => {
    let seen = 0;
    return toSecs(waitOfBucket(waits.find(([, count]) => (seen += count) >= total * share)![0]));
  };
  return total === 0 ? null : { p50: at(0.5), p95: at(0.95), p99: at(0.99) };
}

/** The live bots whose own dimensions meet a group's, with how many each stands for. */
function* botsMeeting(mirror: Mirror, dimensions: Dimensions): Generator<[sample: Bot, count: number]> {
  mirror.matching.families.tellApartBy(dimensions);
  const meets = (bot: Bot): boolean => matches(dimensions, bot.kind.profile.has, bot.name);
  if (dimensions.id) {
    for (const bot of mirror.bots.values()) if (bot.live && meets(bot)) yield [bot, 1];
  } else for (const cohort of liveCohorts(mirror)) if (meets(cohort[0])) yield cohort;
}

function groupStats(mirror: Mirror): GroupStats[] {
  return Object.entries(mirror.settings.groups).map(([name, { of, maxRunning, budget }], index) => {
    const { running, used } = mirror.gates.usage[index]!;
    const members =
      of === "bots"
        ? [...liveCohorts(mirror)].filter(([bot]) => bot.groups.includes(index))
        : [...botsMeeting(mirror, mirror.policy.groups[index]!.dimensions)];
    const bots = members.reduce((sum, [, count]) => sum + count, 0);
    const capacity = toAmount(members.reduce((sum, [bot, count]) => sum + capacityOf(bot) * count, 0));
    return { name, bots, running, capacity, used: toAmount(used), maxRunning, budget };
  });
}

function longestOpen({ lanes }: Mirror): string[] {
  const hashes = new Set<string>();
  for (const lane of lanes.values()) if (hashes.add(lane.queue.hash).size === LONGEST_OPEN) break;
  return [...hashes];
}

export async function poolStats(scheduler: Scheduler, name: string): Promise<PoolStats> {
  const pool = scheduler.pool(name);
  const { mirror } = pool;
  // A few queues are counted in the same call as the totals, which name the ones that matter.
  const few = mirror.matching.queues.size <= DEEPEST ? [...mirror.matching.queues.keys()] : [];
  const [totals, minutes, countedFirst] = await Promise.all([
    pool.channel.read("totals", { deepest: DEEPEST }),
    minutesOf(pool, HOUR_MS),
    countQueues(pool, few, true),
  ]);
  await pool.follower.catchUp();
  const uncounted = new Set([...totals.deepest, ...longestOpen(mirror)]);
  for (const hash of few) uncounted.delete(hash);
  const [countedLater, startable, stranded] = await Promise.all([
    countQueues(pool, [...uncounted], true),
    startableInPool(pool, totals.queuedCost),
    queuesWhere(pool, { stranded: true }),
  ]);
  const counted = [...countedFirst, ...countedLater];
  const deepest = totals.deepest.flatMap((hash) => counted.find((queue) => queue.hash === hash) ?? []);
  const queues = await describeQueues(scheduler, pool, deepest);
  const oldestAt = Math.min(...counted.map((queue) => queue.oldestAt ?? Infinity));
  const capacity = fleetCapacity(mirror);
  const { blocked, queued, running, succeeded, failed, canceled, expired } = totals.tasks;
  const { pending, failing, dropped, lastError = null } = totals.webhooks;
  return {
    pool: name,
    paused: mirror.policy.paused,
    tasks: { blocked, queued, running, succeeded, failed, canceled, expired },
    bots: countBots(mirror),
    capacity: { total: toAmount(capacity.total), used: toAmount(capacity.used) },
    queuedSecs: percentilesOf(minutes),
    oldestSecs: oldestAt === Infinity ? null : toSecs(Math.max(pool.now - oldestAt, 0)),
    demand: toAmount(totals.runningCost + startable),
    lostLeases: totals.lostLeases,
    groups: groupStats(mirror),
    queueCount: totals.queueCount,
    strandedQueues: stranded.length,
    queues,
    webhooks: { pending, failing, dropped, lastError },
    store: { usedBytes: totals.usedBytes, maxBytes: totals.maxBytes ?? null },
  };
}

export async function poolSeries(
  scheduler: Scheduler,
  name: string,
  { rangeSecs }: { rangeSecs: number },
): Promise<Series> {
  const minutes = await minutesOf(scheduler.pool(name), toMs(rangeSecs));
  const points = minutes.reverse().map((minute) => {
    const { at, blocked, queued, running, ended, capacity, used } = minute;
    const queuedSecs = percentilesOf([minute]);
    return {
      at: toTime(at),
      blocked,
      queued,
      running,
      ended,
      capacity: toAmount(capacity),
      used: toAmount(used),
      queuedSecs,
    };
  });
  return { points };
}
