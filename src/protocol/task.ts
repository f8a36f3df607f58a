import { z } from "zod";
import { fileViewFields } from "./files.ts";
import { count, pageOf, storedDimensions, storedTags, time } from "./fields.ts";
import { storedResources } from "./resources.ts";
import { RETRY_CAUSES, RUN_IF, RUNS_ON, SUPERSEDE } from "./task-request.ts";

export const TaskState = z.enum([
  "blocked",
  "queued",
  "running",
  "succeeded",
  "failed",
  "canceled",
  "expired",
]);
export type TaskState = z.output<typeof TaskState>;

export const TaskReason = z.enum([
  "queue_timeout",
  "no_matching_bot",
  "timeout",
  "bot_lost",
  "bot_error",
  "requested",
  "superseded",
  "dependency_failed",
  "reused",
]);
export type TaskReason = z.output<typeof TaskReason>;

export const AttemptOutcome = z.enum(["succeeded", "failed", "bot_error", "bot_lost", "timeout", "canceled"]);
export type AttemptOutcome = z.output<typeof AttemptOutcome>;

export const taskId = z.string().meta({ examples: ["default-0001a2b3c4d5e"] });
const optionalText = z.string().nullable();

export const Attempt = z.object({
  bot: z.string(),
  controller: optionalText.describe("The bot that controls the attempt, in a pool with a `controlCost`."),
  startedAt: time,
  endedAt: time.nullable(),
  outcome: AttemptOutcome.nullable().describe("Null while it runs."),
  units: z
    .record(z.string(), z.array(z.string()))
    .optional()
    .describe("The named units that it got, if any."),
});
export type Attempt = z.output<typeof Attempt>;

const step = { dimensions: storedDimensions, queueTimeoutSecs: z.number(), waitForBot: z.boolean() };
const hiddenPayload = z.unknown().optional().describe("Shown only to whoever submitted it, and to admins.");

export const TaskSummary = z
  .object({
    id: taskId,
    state: TaskState,
    reason: TaskReason.nullable().describe("More about a final state."),
    pool: z.string(),
    name: optionalText,
    tags: storedTags,
    ...step,
    priority: count,
    front: z.boolean(),
    timeoutSecs: z.number(),
    maxAttempts: count,
    retryOn: z.array(z.enum(RETRY_CAUSES)),
    retryDelaySecs: z.number(),
    idempotencyKey: optionalText,
    fallbacks: z.array(z.object(step)),
    cost: z.number(),
    resources: storedResources,
    expectedSecs: z.number().nullable(),
    preemptible: z.boolean(),
    kind: optionalText,
    owner: optionalText,
    prefer: z.array(storedDimensions),
    runsOn: z.enum(RUNS_ON),
    delaySecs: z.number(),
    alias: optionalText,
    dependsOn: z.array(taskId),
    runIf: z.enum(RUN_IF),
    concurrency: z.object({ key: z.string(), limit: count, supersede: z.enum(SUPERSEDE) }).nullable(),
    reuse: z.boolean(),
    queue: z.string().describe("The id of the queue for its present needs."),
    fallback: count.describe("Which needs apply: 0 for its own, 1 for the first fallback."),
    createdAt: time,
    queuedAt: time.nullable().describe("When it last entered a queue."),
    endedAt: time.nullable(),
    attempts: z.array(Attempt),
    releasedRuns: z
      .array(z.object({ bot: z.string(), startedAt: time, endedAt: time }))
      .describe("Its last ten runs that spent no attempt, since it went back to its place."),
    preemptions: count.describe("How often it has been preempted."),
    cancelRequested: z.boolean().describe("True once it is asked to stop."),
    allowFailure: z.boolean(),
    secretNames: z.array(z.string()),
    abandonSecs: z.number().nullable(),
    outputs: fileViewFields.outputs,
    caches: fileViewFields.caches,
    files: fileViewFields.files,
    submittedBy: optionalText.describe("The name of the token that submitted or retried it."),
    cancel: z
      .object({ by: z.string(), at: time, reason: optionalText })
      .nullable()
      .describe("Who asked to cancel it."),
    supersededBy: taskId.nullable().describe("The newer task that it gave way to."),
    retryOf: taskId.nullable().describe("The task that this one renews."),
    retriedAs: taskId.nullable().describe("The task that renews this one."),
    reusedFrom: taskId.nullable().describe("The task whose result it took."),
    resultDropped: optionalText.describe("Why the bot's result was not kept."),
  })
  .meta({ id: "TaskSummary" });
export type TaskSummary = z.output<typeof TaskSummary>;

export const Task = TaskSummary.extend({
  payload: hiddenPayload,
  inputs: fileViewFields.inputs,
  fallbacks: z.array(z.object({ ...step, payload: hiddenPayload })),
  result: z.unknown().describe("What the bot reported, or null."),
}).meta({ id: "Task" });
export type Task = z.output<typeof Task>;

export const TaskPage = pageOf(TaskSummary);
export type TaskPage = z.output<typeof TaskPage>;

export const TaskStatus = z.object({ id: taskId, state: TaskState });
export type TaskStatus = z.output<typeof TaskStatus>;

export const NamedTask = TaskStatus.extend({ name: optionalText, alias: optionalText });
export type NamedTask = z.output<typeof NamedTask>;

export const SubmitReply = TaskStatus.extend({
  warning: z.string().optional().describe("Present when no live bot could run the task."),
});
export type SubmitReply = z.output<typeof SubmitReply>;

export const BatchReply = z.object({ tasks: z.array(SubmitReply).describe("In the order sent.") });
export type BatchReply = z.output<typeof BatchReply>;
