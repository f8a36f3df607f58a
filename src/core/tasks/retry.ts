// Makes new versions of steps: of one that has ended, and of those that its failure canceled or outdated.
import { formatTaskId, Problem } from "../../protocol/index.ts";
import { type Actor, authorOf } from "../actor.ts";
import { entryOf } from "../collections/multimap.ts";
import { digestOf } from "../digest.ts";
import { quote } from "../insight/words.ts";
import { isUnderSupersedingKey } from "../policies/rollbacks.ts";
import type { Pool } from "../pool.ts";
import { cancelTask } from "./cancel.ts";
import type { Draft } from "./drafts.ts";
import { parseLabel } from "./label.ts";
import { saveTask } from "./state.ts";
import { submit } from "./submit.ts";
import { note, type Task } from "./task.ts";
import { secretsSlots, type Texts, textOf } from "./texts.ts";
import { hasFailed, latestVersion } from "./versions.ts";

export interface RetryPlan {
  /** Each after those among them that it depends on. */
  renewed: Task[];
  /** Dependents that another step's failure still keeps from running. */
  skipped: { task: Task; failed: Task }[];
}

/** A refusal because of another task. */
export class RetryRefusal extends Problem {
  readonly task: string;

  constructor(task: string, detail: string) {
    super("wrong_state", detail);
    this.task = task;
  }
}

const dependenciesOf = (pool: Pool, { options }: Task): Task[] =>
  options.dependsOn?.flatMap((id) => latestVersion(pool, id) ?? []) ?? [];

function named(pool: Pool, task: Task): string {
  const name = task.options.alias ?? parseLabel(task.label).name;
  return `${formatTaskId(pool.name, task.id)}${name ? ` (${quote(name)})` : ""}`;
}

/** The step whose own failure canceled this one, directly or not. */
function rootFailure(pool: Pool, failed: Task): Task {
  for (let cause; failed.notes.reason === "dependency_failed"; failed = cause) {
    cause = dependenciesOf(pool, failed).find(hasFailed);
    if (!cause) break;
  }
  return failed;
}

/** It never got past its dependencies, and how one of them ended is no longer known. */
const unknownDependencyOf = (pool: Pool, { options, queuedAt, state }: Task): string | undefined =>
  queuedAt > 0 || state !== "canceled" || options.runIfEnded
    ? undefined
    : options.dependsOn?.find((id) => !pool.find(id));

function checkDependencies(pool: Pool, task: Task): void {
  const failed = task.options.runIfEnded ? undefined : dependenciesOf(pool, task).find(hasFailed);
  if (!failed) return;
  const root = rootFailure(pool, failed);
  throw new RetryRefusal(
    root.id,
    `It depends on ${named(pool, root)}, which has ended as ${root.state}: retry that with dependents, and this runs after it.`,
  );
}

function checkUnforced(pool: Pool, task: Task): void {
  const newer = pool.policies.rollbacks.newerThan(task);
  if (newer !== undefined)
    throw new RetryRefusal(
      newer,
      `${formatTaskId(pool.name, newer)} has superseded ${named(pool, task)} under the concurrency key ${quote(task.options.concurrency!.key)}, so running that again would undo newer work: retry with force if that is what you want.`,
    );
  const unknown = unknownDependencyOf(pool, task);
  if (unknown !== undefined)
    throw new Problem(
      "wrong_state",
      `${named(pool, task)} depends on ${formatTaskId(pool.name, unknown)}, which is no longer kept and may have failed: submit both again, or retry with force to run without it.`,
    );
}

function inOrder(pool: Pool, tasks: Task[]): Task[] {
  const among = new Set(tasks);
  const waitingFor = new Map<Task, number>();
  const dependents = new Map<Task, Task[]>();
  for (const task of tasks) {
    const own = new Set(dependenciesOf(pool, task).filter((each) => among.has(each)));
    for (const dependency of own) entryOf(dependents, dependency, (): Task[] => []).push(task);
    waitingFor.set(task, own.size);
  }
  const ordered = tasks.filter((task) => waitingFor.get(task) === 0);
  for (const task of ordered) {
    for (const dependent of dependents.get(task) ?? []) {
      waitingFor.set(dependent, waitingFor.get(dependent)! - 1);
      if (waitingFor.get(dependent) === 0) ordered.push(dependent);
    }
  }
  return ordered;
}

/** Whether a dependent is to follow a new version of what it depends on. One that somebody canceled is not. */
export const followsRetries = ({ state, notes, options }: Task): boolean =>
  state === "canceled"
    ? notes.reason === "dependency_failed"
    : state === "blocked" || options.runIfEnded === true;

/**
 * `dependents` are the latest versions of all that lies downstream. The archive must have every version of
 * what any of them depends on. A task that has been retried is not retried again.
 */
export function planRetry(pool: Pool, task: Task, dependents: Task[], force: boolean): RetryPlan {
  if (task.endedAt === undefined)
    throw new Problem(
      "wrong_state",
      `Only a task that has ended can be retried, and this one is ${task.state}: wait for it, or cancel it.`,
    );
  const renewed = new Set<Task>();
  const skipped: RetryPlan["skipped"] = [];
  if (latestVersion(pool, task.id) === task) {
    checkDependencies(pool, task);
    renewed.add(task);
  }
  for (const dependent of inOrder(pool, dependents).filter(followsRetries)) {
    const { dependsOn = [], runIfEnded } = dependent.options;
    const latest = dependenciesOf(pool, dependent);
    const failed = runIfEnded ? undefined : latest.find((each) => hasFailed(each) && !renewed.has(each));
    const known = new Set(dependsOn);
    if (!latest.some((each) => renewed.has(each) || !known.has(each.id))) continue;
    if (failed) skipped.push({ task: dependent, failed: rootFailure(pool, failed) });
    else renewed.add(dependent);
  }
  if (!force) for (const each of renewed) checkUnforced(pool, each);
  return { renewed: [...renewed], skipped };
}

function draftOf(pool: Pool, task: Task, texts: Texts, places: Map<Task, number>): Draft {
  const { id, priority, label, needs, options, notes } = task;
  const { concurrency, fallbacks } = options;
  const dependsOn = dependenciesOf(pool, task).map((each) => places.get(each) ?? each.id);
  const ofErased = Object.entries(notes.dependencyFiles ?? {}).filter(
    ([dependency]) => !pool.find(dependency),
  );
  return {
    queue: digestOf(needs),
    secrets: secretsSlots(task).map((slot) => textOf(task, slot, texts))[0],
    dependencyFiles: Object.fromEntries(ofErased),
    needs,
    priority,
    label,
    payload: textOf(task, ["payload", task.payload], texts)!,
    front: notes.front === undefined ? undefined : true,
    dependsOn: dependsOn.length > 0 ? dependsOn : undefined,
    options: {
      ...options,
      idempotencyKey: undefined,
      delayMs: undefined,
      reuse: undefined,
      dependsOn: undefined,
      fallbacks: fallbacks?.map((step, at) => ({
        ...step,
        payload: step.payload === undefined ? undefined : textOf(task, [`payload${at}`, step.payload], texts),
        reuse: undefined,
      })),
      concurrency: concurrency && { ...concurrency, supersede: "none" },
      firstHolder: isUnderSupersedingKey(task) ? (options.firstHolder ?? notes.holder) : undefined,
      retryOf: id,
      author: authorOf(task),
      // Whoever followed the old task knows nothing of the new one.
      abandonMs: undefined,
      countedFor: undefined,
    },
  };
}

const erasedMeanwhile = (): Problem =>
  new Problem("not_found", "A task was erased while it was being retried.");

/** Submits new versions as one request. An old version that still waits gives way to its new one. */
export function renew(pool: Pool, tasks: Task[], texts: Texts, by: Actor, checkMemory: () => void): Task[] {
  if (!tasks.every(({ id }) => pool.find(id))) throw erasedMeanwhile();
  const places = new Map(tasks.map((task, at) => [task, at]));
  const drafts = tasks.map((task) => draftOf(pool, task, texts, places));
  if (drafts.some(({ payload, secrets, options }) => payload === undefined || (options!.secrets && !secrets)))
    throw erasedMeanwhile();
  const { tasks: made } = submit(pool, { drafts, by }, checkMemory) as { tasks: Task[] };
  tasks.forEach((task, at) => {
    note(task, { retriedAs: made[at]!.id });
    saveTask(pool, task);
    if (task.state !== "running") cancelTask(pool, task, "superseded", { supersededBy: made[at]!.id });
  });
  return made;
}
