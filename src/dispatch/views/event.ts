import type { TaskEventView } from "../../engine/wire/tasks.ts";
import { formatTaskId, type TaskEvent } from "../../protocol/index.ts";
import { toTime } from "../units.ts";
import { parseLabel } from "./label.ts";

export function eventOf(
  pool: string,
  { task, state, reason, at, label, attempt, bot }: TaskEventView,
): TaskEvent {
  return {
    task: formatTaskId(pool, task),
    state,
    reason: reason ?? null,
    at: toTime(at),
    ...parseLabel(label),
    attempt,
    bot: bot ?? null,
  };
}
