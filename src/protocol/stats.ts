import { z } from "zod";
import { BotState } from "./bot.ts";
import { count, duration, oneOf, poolName, reading, time, withPool } from "./fields.ts";
import { LIMITS } from "./limits.ts";
import { asNumber, param, poolParam, query } from "./query.ts";
import { Queue } from "./queue.ts";
import { TaskState } from "./task.ts";

export const StatsQuery = query({
  pool: param(poolName.optional()).describe("One pool; all that the token may see when left out."),
  format: param(oneOf(["json", "text"]).default("json")).describe("`text` gives tables for a terminal."),
});
export type StatsQuery = z.output<typeof StatsQuery>;
export type StatsInput = z.input<typeof StatsQuery>;

export const Percentiles = z.object({ p50: z.number(), p95: z.number(), p99: z.number() });
export type Percentiles = z.output<typeof Percentiles>;

export const GroupStats = z.object({
  name: z.string(),
  bots: count,
  running: count,
  capacity: z.number(),
  used: z.number(),
  maxRunning: count.nullable(),
  budget: z.number().nullable(),
});
export type GroupStats = z.output<typeof GroupStats>;

export const Concern = z.object({
  kind: z.enum([
    "no_bots_in_service",
    "stranded",
    "store_nearly_full",
    "set_aside",
    "paused",
    "held_up",
    "group_limit",
    "bots_cooling_off",
    "webhooks_failing",
  ]),
  count: count.describe("How many tasks, bots or webhooks it is about."),
  subject: z
    .string()
    .nullable()
    .describe("The queue's id for `held_up`, and the group's name for `group_limit`."),
});
export type Concern = z.output<typeof Concern>;

const free = z.number().describe("The room on bots that are in service, and so not drained or cooling off.");

export const PoolStats = z.object({
  pool: z.string(),
  paused: z.boolean(),
  concerns: z.array(Concern).describe("What needs attention, the worst first. Empty for a healthy pool."),
  tasks: z.record(TaskState, count).describe("Final states count every task since the pool was made."),
  bots: z.record(z.enum([...BotState.options, "coolingOff"]), count),
  capacity: z.object({ total: z.number(), used: z.number(), free }),
  queuedSecs: Percentiles.nullable().describe(
    "Approximate waits of the tasks that started in the last hour.",
  ),
  oldestSecs: z.number().nullable().describe("The longest present wait."),
  demand: z.number().describe("The cost that runs, plus the queued cost that more bots could start."),
  resources: z
    .record(z.string(), z.object({ total: z.number(), used: z.number(), demand: z.number() }))
    .describe("As `capacity` and `demand`, for each resource."),
  lostLeases: count,
  groups: z.array(GroupStats),
  queueCount: count,
  strandedQueues: count.describe("Queues that have a stranded task."),
  strandedTasks: count.describe("Queued tasks that no live bot could run."),
  queues: z.array(Queue).describe("The 100 deepest."),
  webhooks: z.object({ pending: count, failing: count, dropped: count, lastError: z.string().nullable() }),
  store: z
    .object({
      usedBytes: count,
      maxBytes: count.nullable(),
      poolBytes: count.describe("About how much of it this pool holds."),
      trimmed: z
        .object({ outputs: count, notices: count, bots: count, tasks: count })
        .describe("What has gone early since the pool was made, because Redis was near its ceiling."),
    })
    .describe("Memory of the Redis that holds the pool."),
  setAside: count.describe("Tasks and records that the pool's leader has failed on. Its log names them."),
});
export type PoolStats = z.output<typeof PoolStats>;

export const Stats = z.object({ pools: z.array(PoolStats) });
export type Stats = z.output<typeof Stats>;

export const SeriesQuery = query({
  pool: poolParam,
  rangeSecs: param(
    duration({ exclusiveMinimum: 0, maximum: LIMITS.seriesSecs }).default(3600),
    asNumber,
  ).describe("How far back to go."),
}).transform(reading(withPool));
export type SeriesQuery = z.output<typeof SeriesQuery>;
export type SeriesInput = z.input<typeof SeriesQuery>;

export const SeriesPoint = z.object({
  at: time,
  blocked: count,
  queued: count,
  peakQueued: count.describe("The most that were queued in this minute, looked at each second."),
  running: count,
  ended: count.describe("Tasks that ended in this minute."),
  completed: count.describe("Those of them that succeeded or failed."),
  capacity: z.number(),
  used: z.number(),
  free,
  queuedSecs: Percentiles.nullable(),
});
export type SeriesPoint = z.output<typeof SeriesPoint>;

export const Series = z.object({ points: z.array(SeriesPoint).describe("One a minute, oldest first.") });
export type Series = z.output<typeof Series>;
