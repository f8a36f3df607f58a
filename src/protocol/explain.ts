import { z } from "zod";
import { count, pageOf, reading, taskRef, time, withPool } from "./fields.ts";
import { asFlag, pageParams, param, poolParam, query } from "./query.ts";
import { BotResources } from "./resources.ts";
import { taskId } from "./task.ts";

/** In order: an explanation gives the first that applies. */
export const WaitReason = z.enum([
  "not_waiting",
  "dependencies",
  "delayed",
  "concurrency",
  "paused",
  "no_bots",
  "no_matching_bot",
  "too_large",
  "bots_draining",
  "bots_cooling_off",
  "avoiding_bot",
  "group_limit",
  "no_controller",
  "reserved",
  "bots_busy",
  "ready",
]);
export type WaitReason = z.output<typeof WaitReason>;

export const NeedReport = z.object({
  key: z.string(),
  value: z.string(),
  bots: count.describe("Live bots that meet this need."),
  nearest: z.array(z.string()).describe("Close spellings that bots do have."),
});
export type NeedReport = z.output<typeof NeedReport>;

export const Explanation = z.object({
  reason: WaitReason,
  message: z.string().describe("What holds the task up, and what to do about it."),
  matchingBots: count,
  ahead: count.describe("Tasks that go before it."),
  blockedBy: z.array(taskId).describe("The tasks that it waits for."),
  estimatedWaitSecs: z.number().nullable().describe("Null when nothing supports an estimate."),
  dimensions: z.array(NeedReport),
});
export type Explanation = z.output<typeof Explanation>;

export const ExclusionReason = z.enum([
  "unmet_need",
  "only_for",
  "offline",
  "wrong_role",
  "unsuited",
  "too_small",
  "draining",
  "cooling_off",
  "group_limit",
  "no_controller",
  "reserved",
  "busy",
]);
export type ExclusionReason = z.output<typeof ExclusionReason>;

export const DryRun = Explanation.extend({
  id: taskId.describe("Names this dry run in the history."),
  candidates: z
    .array(
      z.object({
        bot: z.string(),
        capacity: z.number().nullable(),
        used: z.number(),
        resources: BotResources,
      }),
    )
    .describe("Live bots with room for it, best first."),
  excluded: z
    .array(z.object({ bot: z.string(), reason: ExclusionReason, message: z.string() }))
    .describe("Up to 100 of the other bots, each with why not. Those that meet the needs come first."),
  excludedBots: count,
});
export type DryRun = z.output<typeof DryRun>;

export const HistoryQuery = query({
  pool: poolParam,
  task: param(taskRef.optional()).describe("Only this task or dry run."),
  dryRuns: param(z.boolean().default(false), asFlag).describe("Include dry runs."),
  ...pageParams,
}).transform(reading(withPool));
export type HistoryQuery = z.output<typeof HistoryQuery>;
export type HistoryInput = z.input<typeof HistoryQuery>;

export const Placement = z.object({
  at: time,
  task: taskId,
  bot: z.string().nullable().describe("Null for a dry run that found no bot."),
  queuedSecs: z.number().nullable(),
  dryRun: z.boolean(),
});
export type Placement = z.output<typeof Placement>;

export const HistoryPage = pageOf(Placement).extend({ total: count.describe("Kept placements that match.") });
export type HistoryPage = z.output<typeof HistoryPage>;
