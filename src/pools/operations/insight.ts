// Figures and lists that describe a pool.
import type { Minute, Placement } from "../../core/changes.ts";
import { concernsOf } from "../../core/insight/concerns.ts";
import * as demand from "../../core/insight/demand.ts";
import { currentMinute, pointOf } from "../../core/insight/minutes.ts";
import { describeQueue, queuesInList, samplesOf } from "../../core/insight/queues.ts";
import * as stats from "../../core/insight/stats.ts";
import { HOUR_MS, MINUTE_MS, toMs, toSecs, toTime } from "../../core/units.ts";
import {
  type Backlog,
  type BacklogQuery,
  formatTaskId,
  type HistoryPage,
  type HistoryQuery,
  type ListQueuesQuery,
  type PoolStats,
  Problem,
  type QueueDetail,
  type QueuePage,
  type Ref,
  type Series,
} from "../../protocol/index.ts";
import { LOG_LENGTHS } from "../../store/pool/keys.ts";
import type { Leader } from "../leading/leader.ts";
import { defineOperation } from "../request.ts";
import { restingIn } from "../resting.ts";
import type { Scheduler } from "../scheduler.ts";
import { checkCursor, pageOf } from "./cursor.ts";

/** Oldest first, up to the minute that is under way. */
async function minutesOf(leader: Leader, rangeMs: number): Promise<Minute[]> {
  const pool = leader.readTime();
  const count = String(Math.ceil(rangeMs / MINUTE_MS) + 1);
  const stored = await leader.reads.log<Minute>("XREVRANGE", "minutes", "+", "-", "COUNT", count);
  const current = leader.token ? [currentMinute(pool)] : [];
  return [...stored.reverse().flatMap(([, minutes]) => minutes), ...current].filter(
    ({ at }) => at > pool.now - rangeMs - MINUTE_MS,
  );
}

const counting = defineOperation("stats", async (leader) =>
  leader.inSlices(stats.poolStats(leader.pool, await minutesOf(leader, HOUR_MS))),
);

export async function poolStats(scheduler: Scheduler, name: string): Promise<PoolStats> {
  const gateway = scheduler.gateway(name);
  const reading = scheduler.memory.readingFor(gateway.keys);
  const [counted] = await Promise.all([
    restingIn(gateway).then((resting) => resting?.stats ?? scheduler.run(name, counting, null)),
    reading.renew(),
  ]);
  const store = { usedBytes: reading.used, maxBytes: reading.ceiling ?? null, ...counted.store };
  return { ...counted, store, concerns: concernsOf({ ...counted, store }) };
}

const charting = defineOperation("series", async (leader, rangeMs: number) => ({
  points: (await minutesOf(leader, rangeMs)).map(pointOf),
}));

export const poolSeries = (
  scheduler: Scheduler,
  pool: string,
  { rangeSecs }: { rangeSecs: number },
): Promise<Series> => scheduler.run(pool, charting, toMs(rangeSecs));

const listingQueues = defineOperation("listQueues", async (leader, query: ListQueuesQuery) => {
  const queues = await leader.inSlices(queuesInList(leader.pool, query));
  return pageOf([...queues.keys()], query, (key) =>
    leader.inSlices(describeQueue(leader.pool, queues.get(key)!)),
  );
});

export const listQueues = (scheduler: Scheduler, query: ListQueuesQuery): Promise<QueuePage> =>
  scheduler.run(query.pool, listingQueues, query);

const gettingQueue = defineOperation("getQueue", async (leader, hash: string): Promise<QueueDetail> => {
  const { pool } = leader;
  const queue = pool.queues.get(hash);
  if (!queue)
    throw new Problem(
      "not_found",
      `The pool "${pool.name}" has no such queue: one is forgotten ten minutes after it empties.`,
    );
  return { ...(await leader.inSlices(describeQueue(pool, queue))), samples: samplesOf(pool, queue) };
});

export const getQueue = (scheduler: Scheduler, { pool, id }: Ref): Promise<QueueDetail> =>
  scheduler.run(pool, gettingQueue, id);

const measuring = defineOperation("backlog", (leader, query: BacklogQuery) =>
  leader.inSlices(demand.backlog(leader.pool, query)),
);

export const backlog = (scheduler: Scheduler, query: BacklogQuery): Promise<Backlog> =>
  scheduler.run(query.pool, measuring, query);

const recalling = defineOperation(
  "history",
  async ({ reads }, { pool, task, dryRuns, limit, cursor }: HistoryQuery): Promise<HistoryPage> => {
    const before = Number(checkCursor(cursor, /^\d{1,15}$/) ?? Infinity);
    const logs = (dryRuns ? (["history", "dryRuns"] as const) : (["history"] as const)).map(async (name) => {
      const placements = (await reads.log<Placement>("XRANGE", name, "-", "+")).flatMap(([, items]) => items);
      return placements
        .slice(-LOG_LENGTHS[name])
        .map((placement) => ({ placement, dryRun: name === "dryRuns" }));
    });
    const all = (await Promise.all(logs)).flat().filter(({ placement }) => !task || placement[2] === task.id);
    const rest = all
      .filter(({ placement }) => placement[0] < before)
      .sort((left, right) => right.placement[0] - left.placement[0]);
    return {
      items: rest.slice(0, limit).map(({ placement: [, at, id, bot, queuedMs], dryRun }) => ({
        at: toTime(at),
        task: formatTaskId(pool, id),
        bot,
        queuedSecs: dryRun ? null : toSecs(queuedMs),
        dryRun,
      })),
      nextCursor: rest.length > limit ? String(rest[limit - 1]!.placement[0]) : null,
      total: all.length,
    };
  },
);

export const history = (scheduler: Scheduler, query: HistoryQuery): Promise<HistoryPage> =>
  scheduler.run(query.pool, recalling, query);
