// Stored tasks as users see them. Payloads and results are spliced in as text, and never parsed.
import type { Delivery, DeliveryExtras, Fallback, TaskView } from "../../engine/wire/tasks.ts";
import {
  type Dimensions,
  formatLease,
  formatQueueId,
  formatTaskId,
  type JsonText,
  type PollRequest,
  type RetryCause,
  type TaskSummary,
} from "../../protocol/index.ts";
import { COST_UNIT } from "../../rules/policy.ts";
import { STORED_DEFAULTS } from "../../rules/task-defaults.ts";
import { toAmount, toMs, toSecs, toTime, toTimeOrNull } from "../units.ts";
import { labelJson, parseLabel } from "./label.ts";

const stepOf = ({ needs, queueTimeoutMs, waitForBot }: Fallback): TaskSummary["fallbacks"][number] => ({
  dimensions: JSON.parse(needs) as Dimensions,
  queueTimeoutSecs: toSecs(queueTimeoutMs),
  waitForBot,
});

export function summaryOf(pool: string, task: TaskView): TaskSummary {
  const { options } = task;
  const idOrNull = (id: string | undefined): string | null =>
    id === undefined ? null : formatTaskId(pool, id);
  return {
    id: formatTaskId(pool, task.id),
    state: task.state,
    reason: task.reason ?? null,
    pool,
    ...parseLabel(task.label),
    dimensions: JSON.parse(task.needs) as Dimensions,
    priority: task.priority,
    front: task.front,
    queueTimeoutSecs: toSecs(options.queueTimeoutMs ?? STORED_DEFAULTS.queueTimeoutMs),
    waitForBot: options.waitForBot ?? true,
    timeoutSecs: toSecs(options.timeoutMs ?? STORED_DEFAULTS.timeoutMs),
    maxAttempts: options.maxAttempts ?? STORED_DEFAULTS.maxAttempts,
    retryOn: (options.retryOn ?? STORED_DEFAULTS.retryOn) as RetryCause[],
    retryDelaySecs: toSecs(options.retryDelayMs ?? 0),
    idempotencyKey: options.idempotencyKey ?? null,
    cost: toAmount(options.cost ?? COST_UNIT),
    kind: options.kind ?? null,
    owner: options.owner ?? null,
    prefer: JSON.parse(options.prefer?.wishes ?? "[]") as Dimensions[],
    runsOn: options.runsOnControl ? "control" : "execution",
    delaySecs: toSecs(options.delayMs ?? 0),
    alias: options.alias ?? null,
    dependsOn: options.dependsOn?.split(" ").map((id) => formatTaskId(pool, id)) ?? [],
    runIf: options.runIfEnded ? "ended" : "succeeded",
    concurrency: options.concurrency ?? null,
    reuse: options.reuse !== undefined,
    queue: formatQueueId(pool, task.queue),
    fallback: task.step,
    createdAt: toTime(task.createdAt),
    queuedAt: toTimeOrNull(task.queuedAt),
    endedAt: toTimeOrNull(task.endedAt),
    attempts: task.attempts.map(({ bot, controller, startedAt, endedAt, outcome }) => ({
      bot,
      controller: controller ?? null,
      startedAt: toTime(startedAt),
      endedAt: toTimeOrNull(endedAt),
      outcome: outcome ?? null,
    })),
    cancelRequested: task.cancelRequested,
    retryOf: idOrNull(options.retryOf),
    reusedFrom: idOrNull(task.reusedFrom),
    resultDropped: task.resultDropped ?? null,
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

export function taskJson(pool: string, task: TaskView): JsonText {
  const fallbacks =
    task.options.fallbacks?.map((step) => spliced(stepOf(step), { payload: step.payload })) ?? [];
  return spliced(
    { ...summaryOf(pool, task), fallbacks: undefined },
    { fallbacks: `[${fallbacks.join()}]`, payload: task.payload, result: task.result ?? "null" },
  );
}

function relationsJson(pool: string, { controller, dependencies }: DeliveryExtras): string {
  if (controller === undefined && dependencies === undefined) return "";
  const named = dependencies?.map(({ id, alias, state }) => ({
    id: formatTaskId(pool, id),
    alias: alias ?? null,
    state: state ?? null,
  }));
  return `,${JSON.stringify({ controller, dependencies: named }).slice(1, -1)}`;
}

export function deliveryJson({ pool, leaseSecs }: PollRequest, secret: string, delivery: Delivery): JsonText {
  const [task, , label, needs, payload, extras = {}] = delivery;
  const {
    attempt = 1,
    leaseMs = toMs(leaseSecs),
    timeoutMs = STORED_DEFAULTS.timeoutMs,
    cost = COST_UNIT,
  } = extras;
  const id = formatTaskId(pool, task);
  return (
    `{"id":"${id}","lease":"${formatLease(id, secret)}","attempt":${attempt},"leaseSecs":${toSecs(leaseMs)},` +
    `"timeoutSecs":${toSecs(timeoutMs)},${labelJson(label)},"dimensions":${needs},"cost":${toAmount(cost)},` +
    `"payload":${payload}${relationsJson(pool, extras)}}`
  );
}
