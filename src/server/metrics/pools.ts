import type { GroupStats, PoolStats } from "../../protocol/index.ts";
import type { Family, Labels } from "./histogram.ts";

/** A pool's values for one metric. A null is left out. */
type Read = (stats: PoolStats) => [Labels, number | null][];

const single =
  (read: (stats: PoolStats) => number | null): Read =>
  (stats) => [[{}, read(stats)]];

const byState =
  <Part extends "tasks" | "bots">(part: Part, states: (keyof PoolStats[Part] & string)[]): Read =>
  (stats) =>
    states.map((state) => [{ state }, stats[part][state] as number]);

const byGroup =
  (field: Exclude<keyof GroupStats, "name">): Read =>
  ({ groups }) =>
    groups.map((group) => [{ group: group.name }, group[field]]);

/** No label holds a dimension, tag, owner or bot: users invent those without limit. */
const METRICS: [name: string, help: string, read: Read][] = [
  ["tasks", "Unfinished tasks.", byState("tasks", ["blocked", "queued", "running"])],
  [
    "tasks_ended_total",
    "Tasks that have ended since the pool was made.",
    byState("tasks", ["succeeded", "failed", "canceled", "expired"]),
  ],
  ["oldest_queued_seconds", "The longest present wait in a queue.", single((s) => s.oldestSecs ?? 0)],
  ["demand", "Cost that runs, plus queued cost that more bots could start.", single((s) => s.demand)],
  ["queues", "Queues with a queued or running task.", single((s) => s.queueCount)],
  ["stranded_queues", "Queues with a task that no live bot could run.", single((s) => s.strandedQueues)],
  ["stranded_tasks", "Queued tasks that no live bot could run.", single((s) => s.strandedTasks)],
  ["pool_paused", "1 while the pool hands out no tasks.", single((s) => Number(s.paused))],
  ["bots", "Known bots.", byState("bots", ["idle", "busy", "draining", "offline"])],
  ["bots_cooling_off", "Bots held back after repeated bot errors.", single((s) => s.bots.coolingOff)],
  ["capacity", "Total capacity of the live bots.", single((s) => s.capacity.total)],
  ["capacity_used", "Capacity that tasks take up.", single((s) => s.capacity.used)],
  ["leases_lost_total", "Attempts whose bot fell silent or went away.", single((s) => s.lostLeases)],
  ["group_running", "Tasks running in a group.", byGroup("running")],
  ["group_max_running", "A group's cap on running tasks.", byGroup("maxRunning")],
  ["group_used", "Cost running in a group.", byGroup("used")],
  ["group_budget", "A group's cap on running cost.", byGroup("budget")],
  ["webhooks_pending", "Webhooks not yet delivered.", single((s) => s.webhooks.pending)],
  ["webhooks_failing", "Pending webhooks whose last try failed.", single((s) => s.webhooks.failing)],
  ["webhooks_dropped_total", "Webhooks given up on.", single((s) => s.webhooks.dropped)],
  ["store_used_bytes", "Memory in use in the Redis that holds the pool.", single((s) => s.store.usedBytes)],
  ["store_max_bytes", "The memory ceiling of that Redis.", single((s) => s.store.maxBytes)],
  ["store_pool_bytes", "About how much of that Redis the pool holds.", single((s) => s.store.poolBytes)],
  [
    "trimmed_total",
    "What has gone early because Redis was near its ceiling.",
    ({ store }) => Object.entries(store.trimmed).map(([what, count]) => [{ what }, count]),
  ],
  ["set_aside", "Tasks and records that the pool's leader has failed on.", single((s) => s.setAside)],
];

/** Figures read from Redis, and so the same from every server. */
export const poolFamilies = (pools: PoolStats[]): Family[] =>
  METRICS.map(([name, help, read]) => ({
    name,
    type: name.endsWith("_total") ? "counter" : "gauge",
    help,
    samples: pools.flatMap((stats) =>
      read(stats).flatMap(([labels, value]) =>
        value === null ? [] : { labels: { pool: stats.pool, ...labels }, value },
      ),
    ),
  }));
