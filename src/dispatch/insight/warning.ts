// Tells a submitter, at once, that no live bot could run the task.
import type { TaskRequest } from "../../protocol/index.ts";
import { hasMatchingBot } from "../mirror/survey.ts";
import type { Pool } from "../pool.ts";
import type { Scheduler } from "../scheduler.ts";
import { diagnose } from "./diagnose.ts";
import { askOfRequest } from "./requests.ts";
import { needsText } from "./words.ts";

/** The full diagnosis searches the fleet, so a flood of such tasks gets it only for this share of the time. */
const SHARE_OF_TIME = 0.02;
const BURST_MS = 50;

let affordableAt = 0;

export function warningFor(scheduler: Scheduler, pool: Pool, task: TaskRequest): string | undefined {
  const { mirror } = pool;
  if (!pool.follower.isCurrent) return undefined;
  const { queue, ask } = askOfRequest(mirror, task, task.dimensions);
  if (hasMatchingBot(mirror, queue, ask)) return undefined;
  for (const { dimensions } of task.fallbacks) {
    const step = askOfRequest(mirror, task, dimensions);
    if (hasMatchingBot(mirror, step.queue, step.ask)) return undefined;
  }

  const startedAt = performance.now();
  if (affordableAt > startedAt + BURST_MS / SHARE_OF_TIME) {
    return `No live bot of the pool "${pool.name}" can run a task that needs ${needsText(task.dimensions) || "nothing"}: its explanation says why.`;
  }
  const warning = diagnose(scheduler, pool, { queue, ask, ignoresPause: true }).message();
  affordableAt = Math.max(affordableAt, startedAt) + (performance.now() - startedAt) / SHARE_OF_TIME;
  return warning;
}
