import { z } from "zod";
import { count, pageOf, storedDimensions } from "./fields.ts";
import { emptyMap } from "./names.ts";

export const ORDERS = ["fifo", "lifo", "fair"] as const;
export const PLACEMENTS = ["spread", "pack"] as const;
export const OVERSIZE = ["wait", "runAlone"] as const;
export const GROUP_OF = ["bots", "tasks"] as const;

export const Group = z.object({
  dimensions: storedDimensions.describe("Picks the members; empty means the whole pool."),
  of: z.enum(GROUP_OF).describe("Whether the members are bots that match, or tasks that name these values."),
  maxRunning: count.nullable().describe("Most tasks running at once."),
  budget: z.number().nullable().describe("Most total cost running at once."),
});
export type Group = z.output<typeof Group>;

export const Preemption = z.object({
  priorityGap: count.describe("How much better a waiting task's priority must be."),
  minRunSecs: z.number().describe("How long a task runs before it may be stopped."),
  maxTimes: count.describe("How often one task may be stopped; 0 turns preemption off."),
});

const amounts = z.record(z.string(), z.number());

export const PoolSettings = z.object({
  order: z.enum(ORDERS).describe("Within a priority: oldest first, newest first, or owners in fair shares."),
  paused: z.boolean().describe("Accept tasks but hand none out."),
  maxWaiting: count.describe("Most blocked and queued tasks; a submit past it gets 429."),
  retentionSecs: z.number().describe("How long an ended task is kept."),
  retentionTasks: count.describe("How many ended tasks are kept, apart from those of the last 10 minutes."),
  botTimeoutSecs: z.number().describe("How long a silent bot counts as live."),
  agingSecs: z.number().nullable().describe("The wait that gains a task one priority level. Needs `fifo`."),
  placement: z.enum(PLACEMENTS).describe("Favour the bot with the most room, or with the least."),
  oversize: z.enum(OVERSIZE).describe("What becomes of a task that costs more than a whole bot or budget."),
  backfill: z.boolean().describe("Lend room that is kept for a large task to tasks that will not delay it."),
  preemption: Preemption.describe("When a `preemptible` task may be stopped for an urgent one."),
  costs: amounts.describe("The cost of each `kind`."),
  weights: amounts.describe("The share of each `owner` in a fair pool; 1 for the others."),
  controlCost: z.number().describe("What each attempt takes on a controlling bot."),
  groups: z.record(z.string(), Group).describe("Caps on sets of bots or tasks, by name. They may overlap."),
  maxOutputBytes: count.describe("How much task output the pool keeps."),
  webhook: z
    .object({ url: z.string(), secret: z.string() })
    .nullable()
    .describe("Gets a signed POST for each task that ends."),
});
export type PoolSettings = z.output<typeof PoolSettings>;

export const DEFAULT_POOL_SETTINGS: Readonly<PoolSettings> = {
  order: "fifo",
  paused: false,
  maxWaiting: 2_000_000,
  retentionSecs: 604_800,
  retentionTasks: 100_000,
  botTimeoutSecs: 120,
  agingSecs: null,
  placement: "spread",
  oversize: "wait",
  backfill: true,
  preemption: Object.freeze({ priorityGap: 10, minRunSecs: 60, maxTimes: 3 }),
  costs: Object.freeze(emptyMap<number>()),
  weights: Object.freeze(emptyMap<number>()),
  controlCost: 0,
  groups: Object.freeze(emptyMap<Group>()),
  maxOutputBytes: 2 ** 30,
  webhook: null,
};

export const Pool = z
  .object({
    pool: z.string(),
    ...PoolSettings.shape,
    webhook: z.object({ url: z.string() }).nullable().describe("The secret is never shown."),
  })
  .meta({ id: "Pool" });
export type Pool = z.output<typeof Pool>;

export const PoolPage = pageOf(Pool);
export type PoolPage = z.output<typeof PoolPage>;
