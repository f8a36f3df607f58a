// Tasks as users see them. Payloads and results are spliced in as text, and never parsed.
import {
  type Dimensions,
  formatLease,
  formatQueueId,
  formatTaskId,
  type JsonText,
  type TaskEvent,
  type TaskSummary,
} from "../../protocol/index.ts";
import type { EventRun } from "../changes.ts";
import type { Pool } from "../pool.ts";
import { toAmount, toSecs, toTime, toTimeOrNull } from "../units.ts";
import { labelJson, parseLabel } from "./label.ts";
import { costOf, DEFAULTS, type Fallback, lastAttempt, needsOf, type Task, timeoutOf } from "./task.ts";
import { type Texts, textOf } from "./texts.ts";

const stepOf = ({ needs, queueTimeoutMs, waitForBot }: Fallback): TaskSummary["fallbacks"][number] => ({
  dimensions: JSON.parse(needs) as Dimensions,
  queueTimeoutSecs: toSecs(queueTimeoutMs),
  waitForBot,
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
    attempts: task.attempts.map(({ bot, startedAt, endedAt, outcome, notes: { controller } }) => ({
      bot,
      controller: controller?.name ?? null,
      startedAt: toTime(startedAt),
      endedAt: toTimeOrNull(endedAt),
      outcome: outcome ?? null,
    })),
    cancelRequested: notes.canceling !== undefined,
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
    { ...summaryOf(pool, task), fallbacks: undefined },
    {
      fallbacks: `[${fallbacks?.join() ?? ""}]`,
      payload: shown("payload", task.payload),
      result: shown("result", task.result) ?? "null",
    },
  );
}

function relationsJson(pool: Pool, task: Task): string {
  const { dependsOn, runIfEnded } = task.options;
  const controller = lastAttempt(task)!.notes.controller?.name;
  if (controller === undefined && dependsOn === undefined) return "";
  const dependencies = dependsOn?.map((id) => {
    const dependency = pool.find(id);
    // One that is no longer kept must have succeeded, unless the task would run however it ended.
    const state = dependency?.state ?? (runIfEnded ? null : "succeeded");
    return { id: formatTaskId(pool.name, id), alias: dependency?.options.alias ?? null, state };
  });
  return `,${JSON.stringify({ controller, dependencies }).slice(1, -1)}`;
}

/** A running task as its bot is told it. The archive must have its dependencies. */
export function deliveryJson(pool: Pool, task: Task, payload: JsonText): JsonText {
  const { secret, leaseMs } = lastAttempt(task)!;
  const id = formatTaskId(pool.name, task.id);
  return (
    `{"id":"${id}","lease":"${formatLease(id, secret)}","attempt":${task.attempts.length},"leaseSecs":${toSecs(leaseMs)},` +
    `"timeoutSecs":${toSecs(timeoutOf(task))},${labelJson(task.label)},"dimensions":${needsOf(task)},` +
    `"cost":${toAmount(costOf(task))},"payload":${payload}${relationsJson(pool, task)}}`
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
