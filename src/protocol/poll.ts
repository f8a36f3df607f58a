import { z } from "zod";
import { type Dimensions, readDimensionKey } from "./dimensions.ts";
import {
  amount,
  botDimensions,
  botName,
  count,
  duration,
  fields,
  label,
  listOf,
  oneOf,
  poolName,
  queueRef,
  readBy,
  reading,
  storedDimensions,
  storedTags,
  taskRef,
  text,
  waitSecs,
  wholeNumber,
  withPool,
} from "./fields.ts";
import { fileDeliveryFields, fileDependencyFields } from "./files.ts";
import { Invalid, show } from "./invalid.ts";
import { droppedWarning, type FinishRequest, readReport, reportFields } from "./lease.ts";
import { LIMITS } from "./limits.ts";
import { emptyMap } from "./names.ts";
import { offers } from "./resources.ts";
import { taskId, TaskState } from "./task.ts";

export const BOT_ROLES = ["execution", "control", "hybrid"] as const;
export type BotRole = (typeof BOT_ROLES)[number];

export interface FinishedEntry extends FinishRequest {
  lease: string;
}

const FinishedEntry = fields({ lease: z.string(), ...reportFields }).transform((entry): FinishedEntry => {
  const report = readReport(entry) as FinishedEntry;
  report.lease = entry.lease;
  return report;
});

export const FEATURES = ["secrets", "files"] as const;
export type Feature = (typeof FEATURES)[number];

const PollFields = fields({
  bot: botName.describe("The bot's name, which is also its `id` dimension. Letter case does not matter."),
  pool: poolName.optional().describe("The pool; `default` unless `queue` or `task` names one."),
  dimensions: botDimensions.prefault({}).describe("What the bot has. Values are literal."),
  waitSecs: waitSecs.default(25).describe("How long to wait for a task."),
  capacity: amount(0)
    .optional()
    .describe("The total cost that it can run at once. Left out, it runs one task at a time."),
  resources: offers
    .optional()
    .describe("What else its tasks share: an amount, or a list of units of which each task gets its own."),
  maxTasks: wholeNumber(0, LIMITS.pollTasks)
    .default(1)
    .describe("Most tasks to take now; 0 reports and returns."),
  leaseSecs: duration<number>({ minimum: 1, maximum: LIMITS.leaseSecs })
    .default(300)
    .describe("How long a lease lasts without a heartbeat."),
  claimId: label
    .optional()
    .describe("New for each poll and the same for its repeats, which then get the same leases."),
  finished: listOf(FinishedEntry, LIMITS.pollTasks)
    .default(() => [])
    .describe("Results to report before taking more."),
  queue: queueRef.optional().describe("Take only from this queue."),
  task: taskRef.optional().describe("Take only this task."),
  session: label
    .optional()
    .describe("New for each start of the bot; it ends the attempts of the start before."),
  onlyFor: listOf(readBy(readDimensionKey, { type: "string" }), LIMITS.dimensionKeys)
    .default(() => [])
    .describe("Take only tasks that need one of these dimension keys."),
  unhealthy: text.optional().describe("Why the bot should get no work for now."),
  handles: listOf(oneOf(FEATURES), 16)
    .optional()
    .describe("What it can run beyond a payload. It gets no task that has anything else."),
  adminOnly: z
    .boolean()
    .optional()
    .describe("It can read the admin token, so it takes only the admin's own tasks."),
  version: label.optional().describe("Of the bot's program, for operators."),
  leave: z.boolean().default(false).describe("Give back every task and forget the bot."),
  role: oneOf(BOT_ROLES).default("execution").describe("Whether it runs tasks, controls them, or both."),
});

function withoutId(dimensions: Dimensions, bot: string): Dimensions {
  const other = dimensions.id?.find((id) => id !== bot);
  if (other !== undefined)
    throw new Invalid(`is always the bot's name, ${show(bot)}, not ${show(other)}: leave it out`, [
      "dimensions",
      "id",
    ]);
  const rest = Object.assign(emptyMap<string[]>(), dimensions);
  delete rest.id;
  return rest;
}

function normalizePoll(poll: z.output<typeof PollFields>): z.output<typeof PollFields> & { pool: string } {
  if (poll.dimensions.id) poll.dimensions = withoutId(poll.dimensions, poll.bot);
  if (poll.onlyFor.length > 1) poll.onlyFor = [...new Set(poll.onlyFor)].sort();
  if (poll.unhealthy === "") poll.unhealthy = undefined;
  return withPool(poll);
}

export const PollRequest = PollFields.transform(reading(normalizePoll)).meta({
  examples: [{ bot: "linux-01", dimensions: { os: ["linux", "ubuntu-24.04"], cores: 16 } }],
});
export type PollRequest = z.output<typeof PollRequest>;
export type PollInput = z.input<typeof PollRequest>;

export const LeasedTask = z.object({
  id: taskId,
  lease: z.string().describe("Proves that this bot holds the attempt. Keep it secret."),
  attempt: count.describe("Counted from 1."),
  leaseSecs: z.number(),
  timeoutSecs: z.number(),
  name: z.string().nullable(),
  tags: storedTags,
  dimensions: storedDimensions,
  cost: z.number(),
  resources: z
    .record(z.string(), z.union([z.number(), z.array(z.string())]))
    .optional()
    .describe("If it takes any: the amount of each, or its own units where the bot lists them."),
  payload: z.unknown(),
  secrets: z
    .record(z.string(), z.string())
    .optional()
    .describe("Variables for the command. Keep them out of its output."),
  ...fileDeliveryFields,
  controller: z.string().optional().describe("The bot that controls the attempt, if it has one."),
  dependencies: z
    .array(z.object({ id: taskId, alias: z.string().nullable(), state: TaskState, ...fileDependencyFields }))
    .optional()
    .describe("How the tasks that it waited for ended, if there were any."),
});
export type LeasedTask = z.output<typeof LeasedTask>;

export const IdleReason = z.enum([
  "draining",
  "cooling_off",
  "paused",
  "at_capacity",
  "reserved",
  "group_limit",
  "no_work",
]);
export type IdleReason = z.output<typeof IdleReason>;

export const FinishedVerdict = z.object({
  lease: z.string(),
  accepted: z.boolean(),
  code: z.string().nullable().describe("The error code of a refusal."),
  warning: droppedWarning,
});
export type FinishedVerdict = z.output<typeof FinishedVerdict>;

export const PollReply = z.object({
  tasks: z.array(LeasedTask),
  finished: z.array(FinishedVerdict),
  idle: IdleReason.nullable().describe("Why there is no task; null when there is one."),
});
export type PollReply = z.output<typeof PollReply>;
