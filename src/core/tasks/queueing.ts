// Into a queue, about in it, and on to the next.
import { Problem } from "../../protocol/index.ts";
import { hasMatchingBot } from "../fleet/survey.ts";
import type { Pool } from "../pool.ts";
import { endTask } from "./end.ts";
import { checkBy, saveTask, setState } from "./state.ts";
import { fallbackOf, note, queueDeadline, subjectOf, type Task } from "./task.ts";

/** Queues a task that is in no queue, unless a policy still blocks it. Returns false if one does. */
export function advance(pool: Pool, task: Task): boolean {
  for (const policy of pool.policies.with.blocks) if (policy.blocks(task)) return task.endedAt !== undefined;
  enqueue(pool, task, pool.now);
  return true;
}

/** `since` is when its time in the queue is to count from. */
export function enqueue(pool: Pool, task: Task, since: number): void {
  const { avoid } = task.notes;
  if (avoid && avoid.until <= pool.now) note(task, { avoid: undefined });
  if ((fallbackOf(task) ?? task.options).waitForBot === false) note(task, { unjudged: true });
  task.queuedAt = since;
  task.lengthAtEnqueue = pool.queues.get(task.queue)?.queued ?? 0;
  setState(pool, task, "queued");
  takePlace(pool, task);
}

/** For a task that has been queued just now, or was found queued by a load. */
export function takePlace(pool: Pool, task: Task): void {
  pool.queues.add(task);
  checkBy(pool, task, Math.min(queueDeadline(task), task.notes.avoid?.until ?? Infinity));
  if (task.notes.unjudged) pool.chores.last.add(subjectOf(task), () => judge(pool, task));
}

/** The caller gives the task its next state. */
export function dequeue(pool: Pool, task: Task): void {
  pool.queues.remove(task);
  if (task.notes.unjudged) note(task, { unjudged: undefined });
}

/** A task with `waitForBot: false` stays only if some live bot could run it. */
function judge(pool: Pool, task: Task): void {
  if (!task.notes.unjudged) return;
  if (!hasMatchingBot(pool, task.lane!)) return giveUpOnBots(pool, task);
  note(task, { unjudged: undefined });
  saveTask(pool, task);
}

/** On a fallback, the result that it is to reuse may still be being read. */
function giveUpOnBots(pool: Pool, task: Task): void {
  const { reuse } = pool.policies;
  const mayReuse = task.notes.step !== undefined && task.attempts.length === 0;
  const source = mayReuse ? reuse.sourceFor(task) : undefined;
  if (source === undefined) moveOn(pool, task, "no_matching_bot");
  else if (!reuse.endsWithEarlierResult(task))
    pool.chores.afterReading.push({ task: source, subject: subjectOf(task), run: () => judge(pool, task) });
}

/** To its next fallback, or to its end if it has none left. */
export function moveOn(pool: Pool, task: Task, reason: "queue_timeout" | "no_matching_bot"): void {
  const step = (task.notes.step ?? 0) + 1;
  const fallback = task.options.fallbacks?.[step - 1];
  if (!fallback) return endTask(pool, task, "expired", reason);
  if (pool.policies.reuse.endsWithEarlierResult(task)) return;
  dequeue(pool, task);
  note(task, { step });
  task.queue = fallback.queue;
  enqueue(pool, task, pool.now);
}

/** Makes a change that may give a queued task another lane or number. */
export function reposition(pool: Pool, task: Task, change: () => void): void {
  const isQueued = task.lane !== undefined;
  if (isQueued) pool.queues.remove(task);
  change();
  if (isQueued) pool.queues.add(task);
  saveTask(pool, task);
}

export function sendToFront(pool: Pool, task: Task): void {
  note(task, { front: ++pool.totals.front });
}

export function move(
  pool: Pool,
  task: Task,
  { priority, front }: { priority?: number; front?: boolean },
): void {
  if (task.state !== "queued" && task.state !== "blocked")
    throw new Problem(
      "wrong_state",
      `Only a blocked or queued task can be moved, and this one's state is ${task.state}.`,
    );
  reposition(pool, task, () => {
    task.priority = priority ?? task.priority;
    if (front) sendToFront(pool, task);
    else if (front === false) note(task, { front: undefined });
  });
}
