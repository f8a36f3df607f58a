import { queueNumber } from "../../rules/queue-number.ts";
import { joinLane, laneOf, leaveLane } from "../records/lanes.ts";
import { checkPageBy, MARK, markPage } from "../records/pages.ts";
import { pool, settings } from "../records/pool.ts";
import { agesKey, countInQueue, createQueue, type Queue, queues } from "../records/queue.ts";
import {
  costOf,
  fallbackOf,
  queueDeadline,
  saveTask,
  setState,
  setTaskTimer,
  type Task,
} from "../records/task.ts";
import { readText } from "../records/texts.ts";
import { now } from "../storage/call.ts";
import { defineTexts, find, remove, save } from "../storage/table.ts";
import { scoresOf } from "../storage/writes.ts";

/** Tasks that must not wait without a live bot, with their lanes. A server knows the bots, and judges. */
export const unjudged = defineTexts("unjudged");

export function numberOf(task: Task): number {
  return queueNumber(settings.policy, task.priority, task.ticket, task.notes.front);
}

function enterLane(task: Task): void {
  const lane = laneOf(task);
  joinLane(lane, task.id, numberOf(task));
  if (lane !== task.queue) scoresOf(agesKey(task.queue)).set(task.id, task.queuedAt);
  if (task.notes.unjudged) save(unjudged, task.id, lane);
}

function exitLane(task: Task, lane: string, number: number): void {
  leaveLane(lane, task.id, number);
  if (lane !== task.queue) scoresOf(agesKey(task.queue)).set(task.id, false);
}

/** Makes a change to a queued task that may give it another lane or number. */
export function reposition(task: Task, change: () => void): void {
  exitLane(task, laneOf(task), numberOf(task));
  change();
  enterLane(task);
  saveTask(task);
}

export function setQueueTimer(task: Task): void {
  const deadline = queueDeadline(task);
  setTaskTimer(task, Math.min(deadline, task.notes.avoidUntil ?? deadline));
}

export function markJudged(task: Task): void {
  task.notes.unjudged = undefined;
  pool.unjudged--;
  remove(unjudged, task.id);
  saveTask(task);
}

/** `since` is when its time in the queue is to count from. */
export function enqueue(task: Task, since: number): void {
  const { notes } = task;
  const fallback = fallbackOf(task);
  const queue = find(queues, task.queue) ?? createQueue(task.queue, readText((fallback ?? task).needs));
  const onArrival = task.queuedAt === 0 && since === task.createdAt;
  task.queuedAt = since;
  task.lengthAtEnqueue = queue.queued;
  if (!onArrival) notes.irregular = true;
  if (notes.avoidUntil !== undefined && notes.avoidUntil <= now) {
    notes.avoid = undefined;
    notes.avoidUntil = undefined;
  }
  if ((fallback ?? task.options).waitForBot === false) {
    notes.unjudged = true;
    pool.unjudged++;
  }
  countInQueue(queue, 1, 0);
  pool.queuedCost += costOf(task);
  enterLane(task);
  markPage(task.id, MARK.queue + task.queue);
  if (onArrival) checkPageBy(task.id, queueDeadline(task));
  else setQueueTimer(task);
  setState(task, "queued");
}

/** Takes a task out of its queue. The caller gives it its next state. */
export function dequeue(task: Task, lane = laneOf(task), number = numberOf(task)): Queue {
  const queue = find(queues, task.queue)!;
  exitLane(task, lane, number);
  countInQueue(queue, -1, 0);
  pool.queuedCost -= costOf(task);
  if (task.notes.unjudged) markJudged(task);
  return queue;
}
