import { z } from "zod";
import type { Dimensions } from "./dimensions.ts";
import {
  amount,
  durationSecs,
  fields,
  label,
  listOf,
  name,
  needs,
  oneOf,
  payload,
  poolName,
  positiveSecs,
  SMALLEST_AMOUNT,
  tags,
  text,
  wholeNumber,
} from "./fields.ts";
import { fileRequestFields } from "./files.ts";
import { secrets } from "./secrets.ts";
import type { JsonText } from "./json.ts";
import { DEFAULT_POOL, LIMITS } from "./limits.ts";
import { resources } from "./resources.ts";

export const RETRY_CAUSES = ["bot_lost", "bot_error", "failed", "timeout"] as const;
export type RetryCause = (typeof RETRY_CAUSES)[number];
export const RUNS_ON = ["execution", "control"] as const;
export const RUN_IF = ["succeeded", "ended"] as const;
export const SUPERSEDE = ["none", "waiting", "all"] as const;
export const DEFAULT_PRIORITY = 100;

export const priority = wholeNumber(0, 255);

const stepFields = {
  queueTimeoutSecs: positiveSecs
    .optional()
    .describe(
      "Longest wait in this queue, counted anew for each retry. A day, or 300 when a fallback follows.",
    ),
  waitForBot: z
    .boolean()
    .optional()
    .describe("False moves on at once when no live bot matches. True, or false when a fallback follows."),
};

const FallbackFields = fields({
  dimensions: needs.prefault({}).describe("Needs that replace those of the task."),
  ...stepFields,
  payload: payload.optional().describe("Replaces the task's payload for this step."),
});

const Concurrency = fields({
  key: name.describe("Names what is shared, within the pool. Letter case does not matter."),
  limit: wholeNumber(1, LIMITS.amount).default(1).describe("How many holders may be queued or running."),
  supersede: oneOf(SUPERSEDE)
    .default("none")
    .describe("Which earlier holders to cancel: those not yet started, or all."),
});
export type Concurrency = z.output<typeof Concurrency>;

const TaskFields = fields({
  pool: poolName.default(DEFAULT_POOL).describe("The pool that runs it."),
  name: text.optional().describe("A title for people."),
  tags: tags.default({}).describe("Labels to find and cancel it by."),
  dimensions: needs
    .prefault({})
    .describe("What a bot must have: `linux`, `linux|macos`, `>=8`, `!arm64`, `*`, or a list of those."),
  payload: payload.optional().describe("Any JSON, handed to the bot unread. Null when left out."),
  priority: priority
    .optional()
    .describe("Lower runs first. 100, or the token's `bestPriority` if that is above it."),
  front: z.boolean().default(false).describe("Go ahead of the others of its priority."),
  ...stepFields,
  timeoutSecs: positiveSecs.default(21_600).describe("How long one attempt may run."),
  maxAttempts: wholeNumber(1, LIMITS.attempts).default(3).describe("Attempts in all, the first included."),
  retryOn: listOf(oneOf(RETRY_CAUSES), 16)
    .default((): RetryCause[] => ["bot_lost", "bot_error"])
    .describe("The endings of an attempt that earn another."),
  retryDelaySecs: durationSecs.default(0).describe("Pause before the first retry; it doubles with each."),
  idempotencyKey: label.optional().describe("Makes the request safe to repeat while the task is kept."),
  fallbacks: listOf(FallbackFields, LIMITS.fallbacks)
    .default(() => [])
    .describe("Other needs to try, in order, when the task's own find no bot."),
  cost: amount(SMALLEST_AMOUNT)
    .optional()
    .describe("How much of a bot's capacity it takes. The cost of its kind, or 1."),
  resources: resources.optional().describe("How much it takes of each resource that a bot offers."),
  expectedSecs: positiveSecs
    .optional()
    .describe("How long it should run, for backfill and estimates. Learned from like tasks when left out."),
  preemptible: z
    .boolean()
    .optional()
    .describe("True lets it be stopped, and queued again, for a task of much better priority."),
  kind: name.optional().describe("A key of the pool's `costs`."),
  owner: name.optional().describe("Whose share it uses in a fair pool."),
  prefer: listOf(needs, LIMITS.preferences)
    .default(() => [])
    .describe("Bots to favour, best first. The task never waits for one."),
  runsOn: oneOf(RUNS_ON).default("execution").describe("The role of bot that runs it."),
  delaySecs: durationSecs.default(0).describe("Stay blocked this long."),
  alias: label.optional().describe("What other tasks of the batch call it in `dependsOn`."),
  dependsOn: listOf(label, LIMITS.taskDependencies)
    .default(() => [])
    .describe("Task ids of the pool, or aliases of the batch, that must end first."),
  runIf: oneOf(RUN_IF)
    .default("succeeded")
    .describe("`ended` runs it even when a dependency did not succeed."),
  concurrency: Concurrency.optional().describe("Limits how many tasks with one key go at once."),
  reuse: z
    .boolean()
    .default(false)
    .describe("Take the result of a kept success with the same needs and payload, if it also had `reuse`."),
  allowFailure: z.boolean().optional().describe("If it fails or expires, its dependents run all the same."),
  secrets: secrets
    .optional()
    .describe("Variables that only the bot with the lease is given. No read returns them."),
  abandonSecs: positiveSecs
    .optional()
    .describe("Cancel it once nobody has read it or its output for this long."),
  ...fileRequestFields,
});

/** How long a task waits with one set of needs. */
interface Step {
  dimensions: Dimensions;
  queueTimeoutSecs: number;
  waitForBot: boolean;
}

export interface Fallback extends Step {
  /** Undefined means the task's own. */
  payload?: JsonText;
}

export interface TaskRequest
  extends Omit<z.output<typeof TaskFields>, keyof Step | "fallbacks" | "payload">, Step {
  payload: JsonText;
  fallbacks: Fallback[];
}

function fillStep(step: Partial<Step>, isLast: boolean): void {
  step.queueTimeoutSecs ??= isLast ? 86_400 : 300;
  step.waitForBot ??= isLast;
}

function fillDefaults(task: z.output<typeof TaskFields>): TaskRequest {
  const { fallbacks } = task;
  task.payload ??= "null";
  fillStep(task, fallbacks.length === 0);
  fallbacks.forEach((step, at) => fillStep(step, at === fallbacks.length - 1));
  return task as TaskRequest;
}

export const TaskRequest = TaskFields.transform(fillDefaults).meta({
  id: "TaskRequest",
  examples: [
    { name: "unit tests", dimensions: { os: "linux", cores: ">=8" }, payload: { command: ["make", "test"] } },
  ],
});
export type TaskInput = z.input<typeof TaskRequest>;
