// What becomes of a queued task that no bot has taken.
import { laneOf, lineOf } from "../records/lanes.ts";
import { queueDeadline, type Task, tasks } from "../records/task.ts";
import { mayContinue, spend } from "../storage/budget.ts";
import { now } from "../storage/call.ts";
import { first } from "../storage/line.ts";
import { find, prefetch } from "../storage/table.ts";
import type { Step, Writes } from "../wire/writes.ts";
import { endTask } from "./end.ts";
import { dequeue, enqueue, markJudged, reposition, setQueueTimer } from "./enqueue.ts";

/** To its next fallback, or to its end if it has none left. */
export function moveOn(task: Task, reason: "queue_timeout" | "no_matching_bot"): void {
  const step = (task.notes.step ?? 0) + 1;
  const fallback = task.options.fallbacks?.[step - 1];
  if (fallback === undefined) return endTask(task, "expired", reason);
  dequeue(task);
  task.notes.step = step;
  task.queue = fallback.queue;
  enqueue(task, now);
}

function stopAvoidingBot(task: Task): void {
  spend(1);
  reposition(task, () => {
    task.notes.avoid = undefined;
    task.notes.avoidUntil = undefined;
  });
}

export function checkQueued(task: Task): void {
  if (queueDeadline(task) <= now) return moveOn(task, "queue_timeout");
  if (task.notes.avoidUntil !== undefined && task.notes.avoidUntil <= now) stopAvoidingBot(task);
  setQueueTimer(task);
}

/** A server's word on whether any live bot matches tasks that do not wait for one. */
export function judge({ verdicts }: Writes["judge"][0]): object {
  prefetch(
    tasks,
    verdicts.map((verdict) => verdict[0]),
  );
  spend(verdicts.length / 2);
  for (const [id, lane, hasBot] of verdicts) {
    const task = find(tasks, id);
    if (task?.notes.unjudged && laneOf(task) === lane) {
      if (hasBot) markJudged(task);
      else moveOn(task, "no_matching_bot");
    }
  }
  return {};
}

/** A server's word that only the bot which a lane avoids could take its tasks. */
export function stopAvoiding({ lane }: Writes["stopAvoiding"][0]): Step {
  const line = lineOf(lane);
  for (let next = first(line); next !== undefined; next = first(line)) {
    if (!mayContinue()) return { again: true };
    stopAvoidingBot(find(tasks, next)!);
  }
  return {};
}
