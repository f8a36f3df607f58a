import { z } from "zod";
import { readNeeds } from "./dimensions.ts";
import { count, fields, oneOf, pageOf, reading, storedDimensions, text, time, withPool } from "./fields.ts";
import { BOT_ROLES, FEATURES } from "./poll.ts";
import { BotResources } from "./resources.ts";
import { asFlag, pageParams, param, poolParam, query, readPairs, repeated } from "./query.ts";
import { AttemptOutcome, taskId } from "./task.ts";

export const BotState = z.enum(["idle", "busy", "draining", "offline"]);
export type BotState = z.output<typeof BotState>;

export const Bot = z
  .object({
    bot: z.string(),
    pool: z.string(),
    state: BotState,
    role: z.enum(BOT_ROLES),
    dimensions: storedDimensions,
    onlyFor: z.array(z.string()),
    capacity: z.number().nullable().describe("Null for a bot that runs one task at a time."),
    used: z.number(),
    resources: BotResources,
    running: count,
    tasks: z.array(taskId).describe("The tasks that it runs, up to 1,000."),
    controlling: z.array(taskId).describe("The tasks that it controls."),
    firstSeenAt: time,
    lastSeenAt: time,
    drain: z.object({ by: z.string(), at: time, reason: z.string().nullable() }).nullable(),
    unhealthy: z.string().nullable().describe("What its polls say is wrong."),
    coolingUntil: time
      .nullable()
      .describe("After repeated bot errors or failures, it is held back until then."),
    coolingReason: z.string().nullable(),
    version: z.string().nullable().describe("Of its program, if it says."),
    handles: z.array(z.enum(FEATURES)),
    adminOnly: z.boolean().describe("It takes only the admin's own tasks."),
    recentOutcomes: z.array(AttemptOutcome).describe("Of its last 20 attempts, newest first."),
    recentFailures: count.describe("How many of those neither succeeded nor were canceled."),
    reservedFor: z.string().nullable().describe("The queue whose large task it is making room for."),
  })
  .meta({ id: "Bot" });
export type Bot = z.output<typeof Bot>;

export const RemovedBot = Bot.extend({ warning: z.string() });
export type RemovedBot = z.output<typeof RemovedBot>;

export const BotPage = pageOf(Bot).extend({ total: count.describe("Bots that match, on all pages.") });
export type BotPage = z.output<typeof BotPage>;

export const ListBotsQuery = query({
  pool: poolParam,
  state: param(oneOf(BotState.options).optional()).describe("Only bots in this state."),
  coolingOff: param(z.boolean().optional(), asFlag).describe(
    "Only bots that are cooling off, or only those that are not.",
  ),
  dimension: repeated((pairs) => readNeeds(readPairs(pairs))).describe(
    "Only bots that meet this need, such as `os:linux` or `cores:>=8`. Repeat it for each.",
  ),
  search: param(text.optional()).describe(
    "Only bots that have each of these words somewhere in their name or in a `key=value` of their dimensions.",
  ),
  sort: param(oneOf(["name", "failures"]).optional()).describe(
    "By name, or those with the most `recentFailures` first.",
  ),
  ...pageParams,
}).transform(reading(withPool));
export type ListBotsQuery = z.output<typeof ListBotsQuery>;
export type ListBotsInput = z.input<typeof ListBotsQuery>;

export const DrainRequest = fields({ reason: text.optional().describe("Shown with the bot.") }).meta({
  examples: [{ reason: "disk swap" }],
});
export type DrainRequest = z.output<typeof DrainRequest>;
export type DrainInput = z.input<typeof DrainRequest>;
