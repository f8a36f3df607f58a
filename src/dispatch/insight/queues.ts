// A pool's queues, and how each stands with the bots.
import { setImmediate as nextTurn } from "node:timers/promises";
import type { QueueCounts } from "../../engine/wire/reads.ts";
import {
  formatQueueId,
  formatTaskId,
  type ListQueuesQuery,
  Problem,
  type Queue as QueueReply,
  type QueueDetail,
  type QueuePage,
  type Ref,
} from "../../protocol/index.ts";
import { COST_UNIT } from "../../rules/policy.ts";
import type { Mirror } from "../mirror/mirror.ts";
import { hasMatchingBot } from "../mirror/survey.ts";
import type { Lane, Queue } from "../mirror/types.ts";
import { pageOfKeys } from "../operations/cursor.ts";
import type { Pool } from "../pool.ts";
import type { Scheduler } from "../scheduler.ts";
import { toSecs } from "../units.ts";
import { countQueues } from "./counts.ts";
import { diagnose } from "./diagnose.ts";

const QUEUES_A_TURN = 5000;

/** Visits the mirror's queues, and lets other requests in between. */
export async function eachQueue({ mirror, follower }: Pool, visit: (queue: Queue) => void): Promise<void> {
  const queues = [...mirror.matching.queues.values()];
  for (let from = 0; from < queues.length; from += QUEUES_A_TURN) {
    if (from > 0) await nextTurn();
    await follower.catchUp();
    queues.slice(from, from + QUEUES_A_TURN).forEach(visit);
  }
}

function strandedLane(mirror: Mirror, queue: Queue): Lane | undefined {
  for (const lane of queue.lanes)
    if (!hasMatchingBot(mirror, queue, mirror.askOf(queue, lane.traits))) return lane;
  return undefined;
}

/** The hashes of the queues that have tasks that no live bot could ever run, or of those that have none. */
export async function queuesWhere(pool: Pool, { stranded }: { stranded?: boolean }): Promise<string[]> {
  const hashes: string[] = [];
  await eachQueue(pool, (queue) => {
    if (stranded === undefined || (strandedLane(pool.mirror, queue) !== undefined) === stranded)
      hashes.push(queue.hash);
  });
  return hashes;
}

/** The lane that speaks for a queue: a stranded one, or else the one with its first task. */
function tellingLane(mirror: Mirror, queue: Queue): Lane | undefined {
  if (queue.lanes.size === 0) return undefined;
  return (
    strandedLane(mirror, queue) ??
    [...queue.lanes].reduce((best, lane) => (lane.head < best.head ? lane : best))
  );
}

async function replyOf(
  scheduler: Scheduler,
  pool: Pool,
  queue: Queue,
  counts: QueueCounts,
): Promise<QueueReply> {
  const { mirror } = pool;
  const lane = tellingLane(mirror, queue);
  const mayBeHeldBack = lane && mirror.gates.reservations.length > 0;
  const position = mayBeHeldBack
    ? await pool.channel.read("position", { lane: lane.id, rivals: [] })
    : undefined;
  const ask = mirror.askOf(queue, lane?.traits ?? { cost: COST_UNIT, runsOnControl: false });
  const { reason, matchingBots } = diagnose(scheduler, pool, {
    queue,
    ask,
    outranking: position?.outranking,
  });
  return {
    id: formatQueueId(pool.name, queue.hash),
    dimensions: queue.needs,
    queued: counts.queued,
    running: counts.running,
    oldestSecs: counts.oldestAt === undefined ? null : toSecs(Math.max(pool.now - counts.oldestAt, 0)),
    matchingBots,
    stranded: lane !== undefined && matchingBots === 0,
    reason: lane ? reason : null,
  };
}

export async function describeQueues(
  scheduler: Scheduler,
  pool: Pool,
  counted: QueueCounts[],
): Promise<QueueReply[]> {
  await pool.follower.catchUp();
  return Promise.all(
    counted.flatMap((counts) => {
      const queue = pool.mirror.matching.queues.get(counts.hash);
      return queue ? replyOf(scheduler, pool, queue, counts) : [];
    }),
  );
}

export async function listQueues(scheduler: Scheduler, query: ListQueuesQuery): Promise<QueuePage> {
  const pool = await scheduler.syncedPool(query.pool);
  const hashes = await queuesWhere(pool, query);
  // The mirror also has queues that linger empty, which only their counts tell apart.
  const active: string[] = [];
  let cursor: string | null | undefined = query.cursor;
  for (let limit = query.limit + 1; cursor !== null && active.length <= query.limit; limit *= 4) {
    const page = pageOfKeys(hashes, { cursor, limit });
    for (const { hash, queued, running } of await countQueues(pool, page.items, false))
      if (queued + running > 0) active.push(hash);
    cursor = page.nextCursor;
  }
  const { items, nextCursor } = pageOfKeys(active, query);
  return { items: await describeQueues(scheduler, pool, await countQueues(pool, items, true)), nextCursor };
}

export async function getQueue(scheduler: Scheduler, ref: Ref): Promise<QueueDetail> {
  const pool = scheduler.pool(ref.pool);
  const [counted, { items }] = await Promise.all([
    countQueues(pool, [ref.id], true),
    pool.channel.read("placements", { queue: ref.id }),
  ]);
  const [queue] = await describeQueues(scheduler, pool, counted);
  if (!queue)
    throw new Problem(
      "not_found",
      `The pool "${ref.pool}" has no such queue: one is forgotten ten minutes after it empties.`,
    );
  const samples = items.map(({ task, queuedMs, lengthAtEnqueue }) => ({
    task: formatTaskId(ref.pool, task),
    queuedSecs: toSecs(queuedMs),
    lengthAtEnqueue,
  }));
  return { ...queue, samples };
}
