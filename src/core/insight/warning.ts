// Tells a submitter, at once, that no live bot could run the task.
import type { Sliced } from "../collections/sliced.ts";
import { hasMatchingBot } from "../fleet/survey.ts";
import type { Pool } from "../pool.ts";
import type { Ask } from "../queues/lane.ts";
import { digestOf } from "../digest.ts";
import type { Task } from "../tasks/task.ts";
import { diagnose, sentenceFor } from "./diagnose.ts";
import { reportNeeds } from "./needs.ts";
import { needsText } from "./words.ts";

/** The task's place at its own needs, if it is one that no live bot could run at any of its steps. */
export function strandedAsk(pool: Pool, task: Task): Ask | undefined {
  const { state, lane, options, notes, needs } = task;
  if (state !== "queued" && state !== "blocked" && state !== "expired") return undefined;
  if (lane && hasMatchingBot(pool, lane)) return undefined;
  const { queues } = pool;
  const own = queues.askOf(task, queues.imagine(notes.step ? digestOf(needs) : task.queue, needs));
  const fallbacks = options.fallbacks?.map((step) =>
    queues.askOf(task, queues.imagine(step.queue, step.needs)),
  );
  return [own, ...(fallbacks ?? [])].some((ask) => hasMatchingBot(pool, ask)) ? undefined : own;
}

export const shortWarning = (pool: Pool, { queue }: Ask): string =>
  `No live bot of the pool "${pool.name}" can run a task that needs ${needsText(queue.needs.dimensions) || "nothing"}: its explanation says why.`;

/** Searches the fleet. */
export function* fullWarning(pool: Pool, ask: Ask): Sliced<string> {
  const reports = yield* reportNeeds(pool.fleet, ask.queue.needs);
  return sentenceFor(pool, diagnose(pool, ask, true), reports);
}
