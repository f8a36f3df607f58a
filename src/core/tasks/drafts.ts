// A request for a task in the core's terms. It is plain data, so any server can make one for the leader.
import { nearest, parseTaskId, Problem, type TaskRequest } from "../../protocol/index.ts";
import { type Actor, defaultPriorityFor, MUSTER } from "../actor.ts";
import { digestOf, hashDimensions } from "../digest.ts";
import { toMs, toUnits } from "../units.ts";
import { fingerprintOf, reuseDigestOf } from "./fingerprint.ts";
import { labelOf } from "./label.ts";
import { DEFAULTS, type TaskOptions } from "./task.ts";

export interface Draft {
  queue: string;
  needs: string;
  priority: number;
  label: string;
  payload: string;
  options?: TaskOptions;
  front?: true;
  /** As JSON. */
  secrets?: string;
  /** For a retry: the outputs of dependencies that are no longer kept. */
  dependencyFiles?: Record<string, string>;
  /** A digest of the request, given with an idempotency key. */
  fingerprint?: string;
  /** Task ids, or places in the same request. */
  dependsOn?: (string | number)[];
}

/** Fingerprints are made from the fields in this order, so new ones go last. */
function optionsOf(task: TaskRequest, secrets: string | undefined): TaskOptions | undefined {
  const options: TaskOptions = {};
  const queueTimeoutMs = toMs(task.queueTimeoutSecs);
  const timeoutMs = toMs(task.timeoutSecs);
  const { retryOn } = DEFAULTS;
  if (queueTimeoutMs !== DEFAULTS.queueTimeoutMs) options.queueTimeoutMs = queueTimeoutMs;
  if (timeoutMs !== DEFAULTS.timeoutMs) options.timeoutMs = timeoutMs;
  if (task.maxAttempts !== DEFAULTS.maxAttempts) options.maxAttempts = task.maxAttempts;
  if (task.retryOn.length !== retryOn.length || task.retryOn.some((cause, at) => cause !== retryOn[at]))
    options.retryOn = task.retryOn;
  if (task.retryDelaySecs > 0) options.retryDelayMs = toMs(task.retryDelaySecs);
  if (!task.waitForBot) options.waitForBot = false;
  if (task.fallbacks.length > 0) {
    options.fallbacks = task.fallbacks.map(({ dimensions, payload, queueTimeoutSecs, waitForBot }) => {
      const { text, hash } = hashDimensions(dimensions);
      const reuse = task.reuse ? reuseDigestOf(task, text, payload ?? task.payload) : undefined;
      return { queue: hash, needs: text, payload, queueTimeoutMs: toMs(queueTimeoutSecs), waitForBot, reuse };
    });
  }
  if (task.cost !== undefined) options.cost = toUnits(task.cost);
  if (task.kind !== undefined) options.kind = task.kind;
  if (task.owner !== undefined) options.owner = task.owner;
  if (task.prefer.length > 0) {
    const wishes = JSON.stringify(task.prefer);
    options.prefer = { digest: digestOf(wishes), wishes };
  }
  if (task.runsOn === "control") options.runsOnControl = true;
  if (task.delaySecs > 0) options.delayMs = toMs(task.delaySecs);
  if (task.alias !== undefined) options.alias = task.alias;
  if (task.runIf === "ended") options.runIfEnded = true;
  if (task.concurrency) options.concurrency = task.concurrency;
  if (task.reuse) options.reuse = reuseDigestOf(task, hashDimensions(task.dimensions).text, task.payload);
  if (task.idempotencyKey !== undefined) options.idempotencyKey = task.idempotencyKey;
  if (task.allowFailure) options.allowFailure = true;
  if (secrets)
    options.secrets = {
      names: Object.keys(task.secrets!),
      length: secrets.length,
      digest: digestOf(secrets),
    };
  if (task.abandonSecs !== undefined) options.abandonMs = toMs(task.abandonSecs);
  if (task.inputs !== undefined) options.inputs = task.inputs;
  if (task.outputs?.length) options.outputs = task.outputs;
  if (task.caches && Object.keys(task.caches).length > 0) options.caches = task.caches;
  const resources = task.resources && Object.entries(task.resources).filter(([, amount]) => amount > 0);
  if (resources?.length) options.resources = resources.map(([name, amount]) => [name, toUnits(amount)]);
  if (task.expectedSecs !== undefined) options.expectedMs = toMs(task.expectedSecs);
  if (task.preemptible) options.preemptible = true;
  return Object.keys(options).length > 0 ? options : undefined;
}

/** A place in the batch for an alias, or else the id of a task in the pool. */
function resolveDependency(name: string, pool: string, aliases: Map<string, number>): string | number {
  const place = aliases.get(name);
  if (place !== undefined) return place;
  const ref = parseTaskId(name);
  if (ref?.pool === pool) return ref.id;
  const [close] = nearest(name, aliases.keys());
  const cause = ref
    ? `a task of the pool "${ref.pool}": a task can only depend on tasks of its own pool`
    : `neither a task id nor an alias in this request${close ? `: did you mean ${JSON.stringify(close)}?` : ""}`;
  throw new Problem(
    "invalid_request",
    `dependsOn names ${JSON.stringify(name)}, which is ${cause}${close && !ref ? "" : "."}`,
  );
}

/** Returns the function that drafts each of a request's tasks. */
export function drafterFor(pool: string, tasks: TaskRequest[], by: Actor): (task: TaskRequest) => Draft {
  let aliases: Map<string, number> | undefined;
  return (task) => {
    const { text, hash } = hashDimensions(task.dimensions);
    const label = labelOf(task.name, task.tags);
    const priority = task.priority ?? defaultPriorityFor(by);
    const draft: Draft = { queue: hash, needs: text, priority, label, payload: task.payload };
    if (task.secrets && Object.keys(task.secrets).length > 0) draft.secrets = JSON.stringify(task.secrets);
    const options = optionsOf(task, draft.secrets);
    if (options) draft.options = options;
    if (task.front) draft.front = true;
    if (task.idempotencyKey !== undefined) draft.fingerprint = fingerprintOf(task, draft);
    if (task.dependsOn.length > 0) {
      const known = (aliases ??= new Map(
        tasks.flatMap(({ alias }, at) => (alias === undefined ? [] : [[alias, at]])),
      ));
      draft.dependsOn = [...new Set(task.dependsOn.map((name) => resolveDependency(name, pool, known)))];
    }
    return draft;
  };
}

export const draftsOf = (pool: string, tasks: TaskRequest[], by = MUSTER): Draft[] =>
  tasks.map(drafterFor(pool, tasks, by));
