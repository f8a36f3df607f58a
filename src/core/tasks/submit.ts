// Stores a request's tasks: all of them, or none.
import { LIMITS, Problem, type TaskState } from "../../protocol/index.ts";
import { type Actor, checkPlace, submitterText } from "../actor.ts";
import type { Pool } from "../pool.ts";
import { nextTicket } from "../queues/queue-number.ts";
import { unknownDependency, unknownKind } from "../refusals.ts";
import type { Draft } from "./drafts.ts";
import { earlierRequest, remember, statesOf } from "./idempotency.ts";
import { advance, sendToFront } from "./queueing.ts";
import { latestVersion } from "./versions.ts";
import { saveTask, setState } from "./state.ts";
import { countTask } from "../sizes.ts";
import { note, Task, type TaskOptions } from "./task.ts";
import { keepText, textField } from "./texts.ts";

export interface Submit {
  drafts: Draft[];
  by: Actor;
  /** The Idempotency-Key of a whole batch. */
  batch?: { key: string; fingerprint: string };
}

/** The tasks, in the order asked for; or how a batch stands that was made before. */
export type Submitted = { tasks: Task[]; created: boolean } | { ids: string[]; states: TaskState[] };

/** The draft's options, with the cost that its kind has now. */
export function pricedOptions(pool: Pool, { options }: Draft): TaskOptions | undefined {
  if (options?.kind === undefined || options.cost !== undefined) return options;
  const cost = pool.rules.costs.get(options.kind);
  if (cost === undefined) throw unknownKind(pool, options.kind);
  return { ...options, cost };
}

export function checkDraft(pool: Pool, draft: Draft, by: Actor): void {
  checkPlace(by, draft.priority, draft.front);
  pricedOptions(pool, draft);
  if (!draft.dependsOn) return;
  for (const id of draft.dependsOn)
    if (typeof id === "string" && !pool.find(id)) throw unknownDependency(pool, id);
}

function checkRoom({ name, settings, totals, queues }: Pool, fresh: Draft[]): void {
  if (totals.tasks.blocked + totals.tasks.queued + fresh.length > settings.maxWaiting)
    throw new Problem(
      "pool_full",
      `The pool "${name}" would pass its maxWaiting of ${settings.maxWaiting} tasks: try again later, or raise it.`,
    );
  if (queues.active + fresh.length <= LIMITS.poolQueues) return;
  const opened = new Set(fresh.flatMap(({ queue }) => (queues.get(queue)?.isActive ? [] : queue)));
  if (queues.active + opened.size > LIMITS.poolQueues)
    throw new Problem(
      "invalid_request",
      `These dimensions would take the pool "${name}" past the limit of ${LIMITS.poolQueues.toLocaleString("en")} queues: put values that differ for each task in tags or the payload.`,
    );
}

function applyOptions(pool: Pool, task: Task, options: TaskOptions): void {
  task.options = options;
  if (options.delayMs !== undefined) note(task, { readyAt: pool.now + options.delayMs });
  if (!options.fallbacks) return;
  const fallbacks = options.fallbacks.map((step, at) =>
    step.payload === undefined
      ? step
      : { ...step, payload: keepText(pool, task.id, `payload${at}`, step.payload as string) },
  );
  task.options = { ...options, fallbacks };
}

/** A new task counts as blocked, though nobody is told so unless it stays that way. */
function createTask(pool: Pool, draft: Draft, submitter: string, { identity, limits }: Actor): Task {
  const { totals, now } = pool;
  const task = new Task();
  pool.pages.add(task);
  task.priority = draft.priority;
  task.ticket = totals.ticket = nextTicket(pool);
  task.createdAt = now;
  task.queue = draft.queue;
  task.needs = draft.needs;
  task.label = draft.label;
  task.payload = keepText(pool, task.id, "payload", draft.payload);
  task.submitter = submitter;
  if (draft.secrets) pool.changes.texts.set(textField(task.id, "secrets"), draft.secrets);
  if (draft.dependencyFiles)
    for (const [id, files] of Object.entries(draft.dependencyFiles))
      pool.policies.files.passOn(id, files, task);
  let options = pricedOptions(pool, draft);
  if (limits.owner !== undefined) options = { ...options, owner: limits.owner };
  if (limits.maxWaiting !== undefined) options = { ...options, countedFor: identity };
  if (options) applyOptions(pool, task, options);
  if (draft.front) sendToFront(pool, task);
  const key = options?.idempotencyKey;
  if (key !== undefined) remember(pool, key, { fingerprint: draft.fingerprint!, ids: [task.id], kept: 1 });
  totals.tasks.blocked++;
  saveTask(pool, task);
  return task;
}

function earlierTask(pool: Pool, { options, fingerprint }: Draft): Task | undefined {
  const key = options?.idempotencyKey;
  const earlier = key === undefined ? undefined : earlierRequest(pool, key, fingerprint!);
  return earlier && pool.find(earlier.ids[0]!);
}

function rememberBatch(
  pool: Pool,
  { key, fingerprint }: NonNullable<Submit["batch"]>,
  all: Task[],
  made: Task[],
): void {
  // A task whose own key is the batch's counts its erasure for both.
  const twice = made.filter(({ options }) => options.idempotencyKey === key).length;
  remember(pool, key, { fingerprint, ids: all.map(({ id }) => id), kept: made.length + twice });
  for (const task of made) note(task, { batchKey: key });
}

/**
 * The archive must have the request's keys, their tasks, and the earlier tasks that it depends on.
 * `checkMemory` may refuse the request, if it would store anything.
 */
export function submit(pool: Pool, { drafts, batch, by }: Submit, checkMemory?: () => void): Submitted {
  const repeated = batch && earlierRequest(pool, batch.key, batch.fingerprint);
  if (repeated) return { ids: repeated.ids, states: statesOf(pool, repeated) };
  const earlier = drafts.map((draft) => earlierTask(pool, draft));
  const fresh = drafts.filter((_, at) => !earlier[at]);
  if (fresh.length === 0) return { tasks: earlier as Task[], created: false };
  for (const draft of fresh) checkDraft(pool, draft, by);
  pool.policies.allowances.check(by, fresh.length);
  checkRoom(pool, fresh);
  checkMemory?.();

  const submitter = submitterText(by);
  const tasks = drafts.map((draft, at) => earlier[at] ?? createTask(pool, draft, submitter, by));
  const made = fresh.length === tasks.length ? tasks : tasks.filter((_, at) => !earlier[at]);
  made.forEach((task, at) => {
    const dependsOn = fresh[at]!.dependsOn?.map((each) =>
      typeof each === "string" ? latestVersion(pool, each)!.id : tasks[each]!.id,
    );
    if (dependsOn) task.options = { ...task.options, dependsOn: [...new Set(dependsOn)] };
    countTask(pool, task, 1);
    pool.changes.bytes += task.label.length + task.needs.length;
  });
  if (batch) rememberBatch(pool, batch, tasks, made);
  for (const policy of pool.policies.with.submitted) policy.submitted(made);
  for (const task of made)
    if (task.state === "blocked" && !advance(pool, task)) setState(pool, task, "blocked");
  return { tasks, created: true };
}
