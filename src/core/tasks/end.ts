import type { TaskReason } from "../../protocol/index.ts";
import type { Pool } from "../pool.ts";
import { hasOutput } from "./output.ts";
import { setState } from "./state.ts";
import { bytesOfTask, countTask } from "../sizes.ts";
import { type FinalState, note, type Task } from "./task.ts";
import { keepText } from "./texts.ts";

/** The one way to a final state. A running task's attempt must have been ended first. */
export function endTask(
  pool: Pool,
  task: Task,
  state: FinalState,
  reason?: TaskReason,
  result?: string,
): void {
  const { totals, changes } = pool;
  countTask(pool, task, -1);
  if (task.lane) pool.queues.remove(task);
  if (reason !== undefined || task.notes.unjudged) note(task, { reason, unjudged: undefined });
  if (result !== undefined) task.result = keepText(pool, task.id, "result", result);
  task.endedAt = pool.now;
  pool.pages.countEnded(task);
  setState(pool, task, state);
  changes.ended.push(task);
  if (totals.bytes.output > 0 && hasOutput(task)) changes.expendable.set(task, true);
  if (pool.settings.webhook && !totals.webhooks.isGone) {
    changes.notices.push(task);
    totals.webhooks.pending++;
  }
  totals.keptEnded++;
  totals.bytes.ended += bytesOfTask(task);
  for (const policy of pool.policies.with.ended) policy.ended(task);
}
