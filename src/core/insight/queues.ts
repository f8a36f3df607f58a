// A pool's queues, and how each stands with the bots.
import {
  formatQueueId,
  formatTaskId,
  type Queue as QueueReply,
  type QueueDetail,
} from "../../protocol/index.ts";
import type { Sliced } from "../collections/sliced.ts";
import { hasMatchingBot } from "../fleet/survey.ts";
import type { Pool } from "../pool.ts";
import { compareRanks, type Lane } from "../queues/lane.ts";
import { type Queue, SAMPLES_KEPT } from "../queues/queue.ts";
import { Task } from "../tasks/task.ts";
import { toSecs } from "../units.ts";
import { diagnose } from "./diagnose.ts";

/** The lanes whose tasks no live bot could ever run. */
export function* strandedLanes(pool: Pool, queue: Queue): Sliced<Lane[]> {
  const stranded: Lane[] = [];
  for (const lane of [...queue.lanes.values()]) {
    if (hasMatchingBot(pool, lane)) continue;
    stranded.push(lane);
    yield;
  }
  return stranded.filter(({ tasks }) => tasks.size > 0);
}

/** When the task that has waited longest was queued, or Infinity. */
export function oldestIn({ lanes }: Queue): number {
  let oldest = Infinity;
  for (const { tasks } of lanes.values()) oldest = Math.min(oldest, tasks.leastWeight);
  return oldest;
}

export const secsSince = ({ now }: Pool, time: number): number | null =>
  time === Infinity ? null : toSecs(Math.max(now - time, 0));

const firstOf = (lanes: Lane[]): Lane | undefined =>
  lanes.reduce<Lane | undefined>(
    (best, lane) => (!best || compareRanks(lane, best) < 0 ? lane : best),
    undefined,
  );

export function* describeQueue(pool: Pool, queue: Queue): Sliced<QueueReply> {
  const stranded = new Set(yield* strandedLanes(pool, queue));
  // Tasks that can run speak for the queue, if it has any.
  const firstStranded = firstOf([...stranded]);
  const lane = firstOf([...queue.lanes.values()].filter((each) => !stranded.has(each))) ?? firstStranded;
  const { reason, matchingBots } = diagnose(pool, lane ?? pool.queues.askOf(new Task(), queue));
  const reply: QueueReply = {
    id: formatQueueId(pool.name, queue.hash),
    dimensions: queue.needs.dimensions,
    queued: queue.queued,
    running: queue.running,
    oldestSecs: secsSince(pool, oldestIn(queue)),
    matchingBots,
    stranded: stranded.size > 0,
    strandedTasks: [...stranded].reduce((sum, { tasks }) => sum + tasks.size, 0),
    firstStranded: firstStranded ? formatTaskId(pool.name, firstStranded.tasks.first!.id) : null,
    reason: lane ? reason : null,
  };
  yield;
  return reply;
}

export const samplesOf = (pool: Pool, { samples }: Queue): QueueDetail["samples"] =>
  samples
    .slice(-SAMPLES_KEPT)
    .reverse()
    .map(([, , task, , queuedMs, lengthAtEnqueue]) => ({
      task: formatTaskId(pool.name, task),
      queuedSecs: toSecs(queuedMs),
      lengthAtEnqueue,
    }));
