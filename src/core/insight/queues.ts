// A pool's queues, and how each stands with the bots.
import {
  formatQueueId,
  formatTaskId,
  type ListQueuesQuery,
  type Queue as QueueReply,
  type QueueDetail,
} from "../../protocol/index.ts";
import { searchWords } from "../../protocol/search.ts";
import type { Sliced } from "../collections/sliced.ts";
import { hasMatchingBot } from "../fleet/survey.ts";
import type { Pool } from "../pool.ts";
import { compareRanks, type Lane } from "../queues/lane.ts";
import { type Queue, SAMPLES_KEPT } from "../queues/queue.ts";
import { Task } from "../tasks/task.ts";
import { toSecs } from "../units.ts";
import { diagnose, type Diagnosis } from "./diagnose.ts";
import { needText } from "./words.ts";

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

/** A group that is short of budget may hold back only the costlier lanes. */
function groupHolding(
  { policies: { groups } }: Pool,
  { ask, found }: Diagnosis,
  lanes: Lane[],
): QueueReply["heldBy"] {
  const bot = found.get("group_limit")![0]!;
  const group = groups.fullGroup(bot, ask)!;
  const held = lanes.filter((lane) => groups.fullGroup(bot, lane) === group);
  return { group: group.name, tasks: held.reduce((sum, { tasks }) => sum + tasks.size, 0) };
}

export function* describeQueue(pool: Pool, queue: Queue): Sliced<QueueReply> {
  const stranded = new Set(yield* strandedLanes(pool, queue));
  // Tasks that can run speak for the queue, if it has any.
  const firstStranded = firstOf([...stranded]);
  const served = [...queue.lanes.values()].filter((each) => !stranded.has(each));
  const lane = firstOf(served) ?? firstStranded;
  const diagnosis = diagnose(pool, lane ?? pool.queues.askOf(new Task(), queue));
  const { reason, matchingBots } = diagnosis;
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
    heldBy: lane && reason === "group_limit" ? groupHolding(pool, diagnosis, served) : null,
    firstTask: lane?.tasks.first ? formatTaskId(pool.name, lane.tasks.first.id) : null,
    reason: lane ? reason : null,
  };
  yield;
  return reply;
}

/** Sorts the stranded first, and then the deepest. */
const depthKey = ({ queued, hash }: Queue, isStranded: boolean): string =>
  `${isStranded ? 0 : 1} ${String(9e15 - queued)} ${hash}`;

/** The queues that a list asks for, by the key that it sorts them by. */
export function* queuesInList(
  pool: Pool,
  { stranded, search, sort }: ListQueuesQuery,
): Sliced<Map<string, Queue>> {
  const words = searchWords(search);
  const hasWords = ({ needs }: Queue): boolean => {
    const texts = Object.entries(needs.dimensions).flatMap(([key, values]) =>
      values.map((value) => needText(key, value)),
    );
    return words.every((isIn) => texts.some(isIn));
  };
  const found = new Map<string, Queue>();
  for (const [at, queue] of pool.queues.all().entries()) {
    if (at % 100 === 99) yield;
    if (!queue.isActive || (words.length > 0 && !hasWords(queue))) continue;
    const isStranded =
      (sort === "depth" || stranded !== undefined) && (yield* strandedLanes(pool, queue)).length > 0;
    if (isStranded === (stranded ?? isStranded))
      found.set(sort === "depth" ? depthKey(queue, isStranded) : queue.hash, queue);
  }
  return found;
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
