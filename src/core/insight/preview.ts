// What a cancel, a retry or a bot's removal would do. Nothing here changes the pool.
import {
  type CancelPreview,
  Problem,
  type RemovalPreview,
  type RetryPreview,
  type SomeTasks,
} from "../../protocol/index.ts";
import type { Sliced } from "../collections/sliced.ts";
import type { Bot } from "../fleet/bot.ts";
import type { Pool } from "../pool.ts";
import { earnsRetry } from "../tasks/attempts.ts";
import { planRetry, type RetryPlan, RetryRefusal } from "../tasks/retry.ts";
import type { Task } from "../tasks/task.ts";
import { latestVersion } from "../tasks/versions.ts";
import { namedTask } from "../tasks/view.ts";

const MOST_NAMED = 10;
const TASKS_IN_A_STEP = 1000;

const sampleOf = ({ name }: Pool, tasks: Task[]): SomeTasks => ({
  count: tasks.length,
  first: tasks.slice(0, MOST_NAMED).map((task) => namedTask(name, task)),
});

/** Oldest first. */
export function* unfinishedWhere({ pages }: Pool, test: (task: Task) => boolean): Sliced<Task[]> {
  const found: Task[] = [];
  for (const page of pages.from(undefined, Infinity).reverse()) {
    for (const task of page.tasks) if (task && test(task)) found.push(task);
    yield;
  }
  return found;
}

/** The tasks that would be canceled, directly or not, if these did not succeed. Some may be among these. */
export function* fallingWith({ totals, policies }: Pool, failing: Task[]): Sliced<Task[]> {
  if (totals.tasks.blocked === 0) return [];
  const seen = new Set<Task>();
  const falling: Task[] = [];
  let steps = 0;
  for (const causes of [failing, falling]) {
    for (const { id } of causes) {
      if (++steps % TASKS_IN_A_STEP === 0) yield;
      for (const dependent of policies.dependencies.waitingOn(id)) {
        if (++steps % TASKS_IN_A_STEP === 0) yield;
        if (dependent.options.runIfEnded || seen.has(dependent)) continue;
        seen.add(dependent);
        falling.push(dependent);
      }
    }
  }
  return falling;
}

export function* tasksWhere(tasks: Task[], test: (task: Task) => boolean): Sliced<Task[]> {
  const found: Task[] = [];
  for (const [at, task] of tasks.entries()) {
    if (test(task)) found.push(task);
    if (at % TASKS_IN_A_STEP === 0) yield;
  }
  return found;
}

/** `matching` are the unfinished tasks for which `matches` holds. */
export function* previewCancel(
  pool: Pool,
  matching: Task[],
  matches: (task: Task) => boolean,
  stopsRunning: boolean,
): Sliced<CancelPreview> {
  const waiting = yield* tasksWhere(matching, ({ state }) => state === "queued" || state === "blocked");
  const running = yield* tasksWhere(matching, ({ state }) => state === "running");
  const falling = yield* fallingWith(pool, stopsRunning ? matching : waiting);
  return {
    canceled: sampleOf(pool, waiting),
    stopped: sampleOf(pool, stopsRunning ? running : []),
    dependents: sampleOf(pool, yield* tasksWhere(falling, (task) => !matches(task))),
    leftRunning: stopsRunning ? 0 : running.length,
  };
}

export function* previewRemoval(pool: Pool, bot: Bot): Sliced<RemovalPreview> {
  const tasks = [
    ...bot.tasks,
    ...(yield* tasksWhere([...(bot.controlled ?? [])], (task) => !bot.tasks.has(task))),
  ];
  const isCanceling = (task: Task): boolean => task.notes.canceling !== undefined;
  const goesOn = (task: Task): boolean => !isCanceling(task) && earnsRetry(task, "bot_lost");
  const ended = yield* tasksWhere(tasks, (task) => !goesOn(task));
  const failing = yield* tasksWhere(ended, (task) => isCanceling(task) || !task.options.allowFailure);
  return {
    retried: sampleOf(pool, yield* tasksWhere(tasks, goesOn)),
    ended: sampleOf(pool, ended),
    dependents: sampleOf(pool, yield* fallingWith(pool, failing)),
  };
}

/** It takes what `planRetry` takes. */
export function previewRetry(pool: Pool, task: Task, downstream: Task[]): Omit<RetryPreview, "isWhole"> {
  let plan: RetryPlan = { renewed: [], skipped: [] };
  let refusal: RetryPreview["refusal"] = null;
  try {
    plan = planRetry(pool, task, downstream, true);
    planRetry(pool, task, downstream, false);
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    const cause = error instanceof RetryRefusal ? pool.find(error.task) : undefined;
    refusal = {
      message: error.detail,
      cause: cause ? namedTask(pool.name, cause) : null,
      canForce: plan.renewed.length > 0,
    };
  }
  const latest = latestVersion(pool, task.id)!;
  return {
    retriedAs: latest === task ? null : namedTask(pool.name, latest),
    renewed: sampleOf(pool, plan.renewed),
    skipped: sampleOf(
      pool,
      plan.skipped.map((each) => each.task),
    ),
    refusal,
  };
}
