// A task request in the engine's terms.
import type { TaskDraft, TaskOptions } from "../../engine/wire/tasks.ts";
import { nearest, parseTaskId, Problem, type TaskRequest } from "../../protocol/index.ts";
import { STORED_DEFAULTS } from "../../rules/task-defaults.ts";
import { digestOf, spell } from "../digest.ts";
import { toMs, toUnits } from "../units.ts";
import { labelOf } from "../views/label.ts";
import { canonical, fingerprintOf } from "./fingerprint.ts";

function optionsOf(task: TaskRequest): TaskOptions | undefined {
  const options: TaskOptions = {};
  const [queueTimeoutMs, timeoutMs] = [toMs(task.queueTimeoutSecs), toMs(task.timeoutSecs)];
  const { retryOn } = STORED_DEFAULTS;
  if (queueTimeoutMs !== STORED_DEFAULTS.queueTimeoutMs) options.queueTimeoutMs = queueTimeoutMs;
  if (timeoutMs !== STORED_DEFAULTS.timeoutMs) options.timeoutMs = timeoutMs;
  if (task.maxAttempts !== STORED_DEFAULTS.maxAttempts) options.maxAttempts = task.maxAttempts;
  if (task.retryOn.length !== retryOn.length || task.retryOn.some((cause, at) => cause !== retryOn[at])) {
    options.retryOn = task.retryOn;
  }
  if (task.retryDelaySecs > 0) options.retryDelayMs = toMs(task.retryDelaySecs);
  if (!task.waitForBot) options.waitForBot = false;
  if (task.fallbacks.length > 0) {
    options.fallbacks = task.fallbacks.map(({ dimensions, payload, queueTimeoutSecs, waitForBot }) => {
      const { text, digest } = spell(dimensions);
      return { queue: digest, needs: text, payload, queueTimeoutMs: toMs(queueTimeoutSecs), waitForBot };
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
  if (task.reuse) options.reuse = digestOf(spell(task.dimensions).text + canonical(task.payload));
  if (task.idempotencyKey !== undefined) options.idempotencyKey = task.idempotencyKey;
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

export function draftsOf(pool: string, tasks: TaskRequest[]): TaskDraft[] {
  let aliases: Map<string, number> | undefined;
  return tasks.map((task) => {
    const { text, digest } = spell(task.dimensions);
    const label = labelOf(task.name, task.tags);
    const draft: TaskDraft = {
      queue: digest,
      priority: task.priority,
      label,
      needs: text,
      payload: task.payload,
    };
    const options = optionsOf(task);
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
  });
}

export function bytesOf(drafts: TaskDraft[]): number {
  let bytes = 0;
  for (const { label, needs, payload, options } of drafts) {
    bytes += label.length + needs.length + payload.length + (options?.prefer?.wishes.length ?? 0);
    for (const step of options?.fallbacks ?? []) bytes += step.needs.length + (step.payload?.length ?? 0);
  }
  return bytes;
}
