// Tasks as users see them. Payloads and results are spliced in as text, and never parsed.
import {
  type Dimensions,
  formatLease,
  formatQueueId,
  formatTaskId,
  type JsonText,
  type NamedTask,
  type TaskEvent,
  type TaskSummary,
} from "../../protocol/index.ts";
import { nameIn } from "../actor.ts";
import type { EventRun } from "../changes.ts";
import { describeAmounts } from "../insight/resources.ts";
import { unitsOf } from "../policies/resources.ts";
import type { Pool } from "../pool.ts";
import { toAmount, toSecs, toTime, toTimeOrNull } from "../units.ts";
import { labelJson, parseLabel } from "./label.ts";
import { costOf, DEFAULTS, type Fallback, lastAttempt, needsOf, NONE, type Task, timeoutOf } from "./task.ts";
import { type Texts, textOf } from "./texts.ts";

const stepOf = ({ needs, queueTimeoutMs, waitForBot }: Fallback): TaskSummary["fallbacks"][number] => ({
  dimensions: JSON.parse(needs) as Dimensions,
  queueTimeoutSecs: toSecs(queueTimeoutMs),
  waitForBot,
});

export const namedTask = (pool: string, { id, state, label, options }: Task): NamedTask => ({
  id: formatTaskId(pool, id),
  state,
  name: parseLabel(label).name,
  alias: options.alias ?? null,
});

export function summaryOf(pool: string, task: Task): TaskSummary {
  const { options, notes } = task;
  const idOrNull = (id: string | undefined): string | null =>
    id === undefined ? null : formatTaskId(pool, id);
  return {
    id: formatTaskId(pool, task.id),
    state: task.state,
    reason: notes.reason ?? null,
    pool,
    ...parseLabel(task.label),
    dimensions: JSON.parse(task.needs) as Dimensions,
    priority: task.priority,
    front: notes.front !== undefined,
    queueTimeoutSecs: toSecs(options.queueTimeoutMs ?? DEFAULTS.queueTimeoutMs),
    waitForBot: options.waitForBot ?? true,
    timeoutSecs: toSecs(timeoutOf(task)),
    maxAttempts: options.maxAttempts ?? DEFAULTS.maxAttempts,
    retryOn: options.retryOn ?? DEFAULTS.retryOn,
    retryDelaySecs: toSecs(options.retryDelayMs ?? 0),
    idempotencyKey: options.idempotencyKey ?? null,
    cost: toAmount(costOf(task)),
    resources: describeAmounts(options.resources),
    expectedSecs: options.expectedMs === undefined ? null : toSecs(options.expectedMs),
    preemptible: options.preemptible ?? false,
    kind: options.kind ?? null,
    owner: options.owner ?? null,
    prefer: JSON.parse(options.prefer?.wishes ?? "[]") as Dimensions[],
    runsOn: options.runsOnControl ? "control" : "execution",
    delaySecs: toSecs(options.delayMs ?? 0),
    alias: options.alias ?? null,
    dependsOn: options.dependsOn?.map((id) => formatTaskId(pool, id)) ?? [],
    runIf: options.runIfEnded ? "ended" : "succeeded",
    concurrency: options.concurrency ?? null,
    reuse: options.reuse !== undefined,
    queue: formatQueueId(pool, task.queue),
    fallback: notes.step ?? 0,
    createdAt: toTime(task.createdAt),
    queuedAt: toTimeOrNull(task.queuedAt || undefined),
    endedAt: toTimeOrNull(task.endedAt),
    attempts: task.attempts.map(({ bot, startedAt, endedAt, outcome, notes: { controller, units } }) => ({
      bot,
      controller: controller?.name ?? null,
      startedAt: toTime(startedAt),
      endedAt: toTimeOrNull(endedAt),
      outcome: outcome ?? null,
      ...(units && { units: Object.fromEntries(units) }),
    })),
    releasedRuns:
      notes.releasedRuns?.map(([bot, from, to]) => ({ bot, startedAt: toTime(from), endedAt: toTime(to) })) ??
      [],
    preemptions: notes.preempted?.times ?? 0,
    cancelRequested: notes.canceling !== undefined,
    allowFailure: options.allowFailure ?? false,
    secretNames: options.secrets?.names ?? [],
    abandonSecs: options.abandonMs === undefined ? null : toSecs(options.abandonMs),
    outputs: options.outputs ?? [],
    caches: options.caches ?? {},
    files: notes.files ?? null,
    submittedBy: nameIn(task.submitter) ?? null,
    cancel: notes.cancel
      ? { by: notes.cancel.by, at: toTime(notes.cancel.at), reason: notes.cancel.reason ?? null }
      : null,
    supersededBy: idOrNull(notes.supersededBy),
    retryOf: idOrNull(options.retryOf),
    retriedAs: idOrNull(notes.retriedAs),
    reusedFrom: idOrNull(notes.reusedFrom),
    resultDropped: notes.resultDropped ?? null,
    fallbacks: options.fallbacks?.map(stepOf) ?? [],
  };
}

/** An object that has members, with more that are JSON already. */
function spliced(object: object, members: Record<string, JsonText | undefined>): JsonText {
  const more = Object.entries(members).map(([name, json]) =>
    json === undefined ? "" : `,"${name}":${json}`,
  );
  return `${JSON.stringify(object).slice(0, -1)}${more.join("")}}`;
}

export function taskJson(pool: string, task: Task, withPayload: boolean, texts: Texts): JsonText {
  const shown = (slot: string, text: Task["result"]): JsonText | undefined =>
    text === undefined || (slot !== "result" && !withPayload) ? undefined : textOf(task, [slot, text], texts);
  const fallbacks = task.options.fallbacks?.map((step, at) =>
    spliced(stepOf(step), { payload: shown(`payload${at}`, step.payload) }),
  );
  return spliced(
    {
      ...summaryOf(pool, task),
      fallbacks: undefined,
      inputs: withPayload ? (task.options.inputs ?? null) : undefined,
    },
    {
      fallbacks: `[${fallbacks?.join() ?? ""}]`,
      payload: shown("payload", task.payload),
      result: shown("result", task.result) ?? "null",
    },
  );
}

function dependenciesOf(pool: Pool, { options, notes: { dependencyFiles } }: Task): object[] | undefined {
  const ids = dependencyFiles
    ? [...new Set([...(options.dependsOn ?? []), ...Object.keys(dependencyFiles)])]
    : options.dependsOn;
  return ids?.map((id) => {
    const dependency = pool.find(id);
    // One that is no longer kept must have succeeded, unless the task would run however it ended.
    const state = dependency?.state ?? (options.runIfEnded ? null : "succeeded");
    return {
      id: formatTaskId(pool.name, id),
      alias: dependency?.options.alias ?? null,
      state,
      files: dependencyFiles?.[id],
    };
  });
}

/** The members that few deliveries have. */
function extrasJson(pool: Pool, task: Task, secrets: JsonText | undefined): string {
  const controller = lastAttempt(task)!.notes.controller?.name;
  if (controller === undefined && task.options === NONE) return "";
  const { inputs, outputs, caches } = task.options;
  const resources = task.options.resources?.map(([name, amount]) => [
    name,
    unitsOf(task, name) ?? toAmount(amount),
  ]);
  const members = JSON.stringify({
    resources: resources && Object.fromEntries(resources),
    controller,
    dependencies: dependenciesOf(pool, task),
    inputs,
    outputs,
    caches,
  }).slice(1, -1);
  return (members && `,${members}`) + (secrets === undefined ? "" : `,"secrets":${secrets}`);
}

/** A running task as its bot is told it. The archive must have its dependencies. */
export function deliveryJson(pool: Pool, task: Task, payload: JsonText, secrets?: JsonText): JsonText {
  const { secret, leaseMs } = lastAttempt(task)!;
  const id = formatTaskId(pool.name, task.id);
  return (
    `{"id":"${id}","lease":"${formatLease(id, secret)}","attempt":${task.attempts.length},"leaseSecs":${toSecs(leaseMs)},` +
    `"timeoutSecs":${toSecs(timeoutOf(task))},${labelJson(task.label)},"dimensions":${needsOf(task)},` +
    `"cost":${toAmount(costOf(task))},"payload":${payload}${extrasJson(pool, task, secrets)}}`
  );
}

export function eventOf(
  pool: string,
  task: string,
  [at, state, reason, attempt, bot]: EventRun,
  label: string,
): TaskEvent {
  return {
    task: formatTaskId(pool, task),
    state,
    reason,
    at: toTime(at),
    ...parseLabel(label),
    attempt,
    bot,
  };
}
