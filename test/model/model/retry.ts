// A retry makes new versions of steps, and judges each step by its latest version.
import { cancel, submit } from "./life-cycle.ts";
import { hasFailed, isFinal, type Pool, type Task } from "./state.ts";

const isKept = (pool: Pool, task: Task | undefined): task is Task => pool.tasks.includes(task!);
const runsAnyway = (task: Task) => task.request.runIf === "ended";

const latestDependencies = (pool: Pool, { dependencies }: Task) =>
  dependencies.filter((each) => isKept(pool, each)).map((each) => pool.latest(each));

/** A dependent that somebody canceled stays canceled. */
const follows = (task: Task) =>
  task.state === "canceled"
    ? task.reason === "dependency_failed"
    : task.state === "blocked" || runsAnyway(task);

const versionsFrom = (pool: Pool, task: Task | undefined, way: "retryOf" | "retriedAs"): Task[] =>
  isKept(pool, task) ? [task, ...versionsFrom(pool, task[way], way)] : [];

/** The latest version of each step that a failure of this one has reached, or that still waits behind it. */
function downstreamOf(pool: Pool, task: Task) {
  const reached = new Set(versionsFrom(pool, pool.latest(task), "retryOf"));
  const steps = new Set<Task>();
  for (const version of reached) {
    for (const other of pool.tasks.filter(({ dependencies }) => dependencies.includes(version))) {
      const isTouched = hasFailed(version) || (!isFinal(version) && other.state === "blocked");
      if (!isTouched || (pool.latest(other) === other && !follows(other))) continue;
      steps.add(pool.latest(other));
      for (const later of versionsFrom(pool, other, "retriedAs")) reached.add(later);
    }
  }
  return [...steps].filter(follows);
}

export function noteDeploy(pool: Pool, task: Task) {
  if (task.era === undefined) return;
  const { key } = task.request.concurrency!;
  const last = pool.deployed[key];
  if (!isKept(pool, last) || task.era >= last.era!) pool.deployed[key] = task;
}

function wouldRollBack(pool: Pool, { era, request }: Task) {
  if (era === undefined) return false;
  const { key } = request.concurrency!;
  const last = pool.deployed[key];
  const waiting = pool.tasks.filter((other) => !isFinal(other) && other.request.concurrency?.key === key);
  return [...waiting, ...(isKept(pool, last) ? [last] : [])].some(
    (other) => (other.era ?? other.holder!.tasks[0]!.arrival) > era,
  );
}

/** It never got past its dependencies, and how one of them ended is no longer known. */
const wouldSkipAStep = (pool: Pool, task: Task) =>
  task.state === "canceled" &&
  task.queuedAt === undefined &&
  !runsAnyway(task) &&
  task.dependencies.some((each) => !isKept(pool, each));

/** The tasks that get a new version, or undefined if the retry is refused. */
export function planRetry(pool: Pool, task: Task, dependents: boolean, force: boolean) {
  const renewed = pool.latest(task) === task ? [task] : [];
  const isHopeless = (each: Task) =>
    !runsAnyway(each) &&
    latestDependencies(pool, each).some((other) => hasFailed(other) && !renewed.includes(other));
  const isOutdated = (each: Task) =>
    latestDependencies(pool, each).some(
      (other) => renewed.includes(other) || !each.dependencies.includes(other),
    );
  if (!isFinal(task) || renewed.some(isHopeless)) return undefined;
  const downstream = dependents ? downstreamOf(pool, task) : [];
  const next = () =>
    downstream.find((each) => !renewed.includes(each) && isOutdated(each) && !isHopeless(each));
  for (let each = next(); each; each = next()) renewed.push(each);
  return !force && renewed.some((each) => wouldRollBack(pool, each) || wouldSkipAStep(pool, each))
    ? undefined
    : renewed;
}

/** The new versions come as one request, in the order of their ids. */
export function renew(pool: Pool, tasks: Task[], newIdOf: (old: Task) => string) {
  const olds = tasks.toSorted((left, right) => (newIdOf(left) < newIdOf(right) ? -1 : 1));
  const requests = olds.map((old) => ({
    ...old.request,
    alias: `renews ${old.id}`,
    priority: old.priority,
    front: old.front === undefined ? undefined : true,
    delaySecs: undefined,
    reuse: undefined,
    dependsOn: latestDependencies(pool, old).map((each) =>
      olds.includes(each) ? `renews ${each.id}` : each.id,
    ),
    concurrency: old.request.concurrency && { ...old.request.concurrency, supersede: "none" },
  }));
  submit(pool, requests, olds.map(newIdOf)).forEach((made, at) => {
    const old = olds[at]!;
    Object.assign(made, { retryOf: old, era: old.era });
    old.retriedAs = made;
    if (old.state !== "running") cancel(pool, old, "superseded");
  });
}
