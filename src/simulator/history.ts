// Turns what the API says of a pool into the lines of a history. No payload or result is among it.
import type { MusterClient } from "../client/client.ts";
import { allItems } from "../client/paging.ts";
import { counted } from "../core/insight/words.ts";
import { toSecs } from "../core/units.ts";
import {
  type Bot,
  DEFAULT_POOL,
  LIMITS,
  type Pool,
  type TaskInput,
  TaskRequest,
  type TaskSummary,
} from "../protocol/index.ts";
import { botLines } from "./history-bots.ts";
import type { Line, TaskLineInput } from "./lines.ts";

export interface HistoryOptions {
  pool?: string;
  sinceSecs?: number;
  /** Read only the newest so many. */
  mostTasks?: number;
  signal?: AbortSignal;
  onProgress?(tasksRead: number): void;
}

interface History {
  pool: Pool;
  bots: Bot[];
  /** Oldest first. */
  tasks: TaskSummary[];
  /** How many are blocked or queued. Those are not read, since a backlog may be millions. */
  waiting: number;
  /** How many tasks the pool has had and no longer keeps, if they may belong to the time asked for. */
  forgotten: number;
  /** When it was read, in milliseconds. */
  now: number;
}

// prettier-ignore
const SETTINGS = [
  "order", "agingSecs", "weights", "placement", "oversize", "costs", "controlCost", "groups", "backfill", "preemption",
] as const;
// prettier-ignore
const FIELDS = [
  "name", "dimensions", "priority", "front", "timeoutSecs", "queueTimeoutSecs", "waitForBot", "fallbacks", "cost",
  "resources", "expectedSecs", "preemptible", "kind", "owner", "prefer", "runsOn", "delaySecs", "concurrency",
] as const;

const PLAIN_TASK: Record<string, unknown> = { ...TaskRequest.parse({}), cost: 1, resources: {} };

/** The fields that bear on scheduling and are not at their defaults. */
function requestOf(task: TaskSummary): TaskInput {
  const isPlain = (field: (typeof FIELDS)[number]): boolean => {
    // These have other defaults beside a fallback or a kind.
    if (task.fallbacks.length > 0 && (field === "queueTimeoutSecs" || field === "waitForBot")) return false;
    if (task.kind !== null && field === "cost") return false;
    return task[field] === null || JSON.stringify(task[field]) === JSON.stringify(PLAIN_TASK[field]);
  };
  return Object.fromEntries(FIELDS.filter((field) => !isPlain(field)).map((field) => [field, task[field]]));
}

function taskLines(ran: TaskSummary[], start: number, now: number): TaskLineInput[] {
  const secsAt = (time: string | null): number =>
    toSecs(Math.max((time ? Date.parse(time) : now) - start, 0));
  const known = new Set(ran.map(({ id }) => id));
  const needed = new Set(ran.flatMap(({ dependsOn }) => dependsOn));
  // The API does not say which tasks came in one request, but those have the same time.
  const batches = new Set(
    ran.flatMap(({ createdAt, dependsOn, concurrency }) =>
      dependsOn.length > 0 || concurrency ? createdAt : [],
    ),
  );
  return ran.map((summary) => {
    const { id, createdAt, queuedAt, attempts } = summary;
    const [atSecs, startSecs] = [secsAt(createdAt), secsAt(attempts[0]!.startedAt)];
    const runSecs = toSecs(
      1000 * attempts.reduce((sum, run) => sum + Math.max(secsAt(run.endedAt) - secsAt(run.startedAt), 0), 0),
    );
    const task = requestOf(summary);
    const dependsOn = summary.dependsOn.filter((other) => known.has(other));
    if (needed.has(id)) task.alias = id;
    if (dependsOn.length > 0) Object.assign(task, { dependsOn, runIf: summary.runIf });
    // A delay stands for the dependencies that are not in the history.
    if (dependsOn.length < summary.dependsOn.length)
      task.delaySecs = toSecs(1000 * Math.max(Math.min(secsAt(queuedAt), startSecs) - atSecs, 0));
    if (runSecs >= summary.timeoutSecs) task.timeoutSecs = Math.floor(runSecs) + 1;
    const { bot, endedAt } = attempts.at(-1)!;
    const batch = batches.has(createdAt) ? createdAt : undefined;
    return { atSecs, runSecs, task, batch, recorded: { startSecs, endSecs: secsAt(endedAt), bot } };
  });
}

function notesOn(
  { tasks, waiting, forgotten, pool }: History,
  ran: TaskSummary[],
  guessedBots: number,
): string[] {
  const count = (test: (task: TaskSummary) => boolean): number => ran.filter(test).length;
  const notes: [count: number, noun: string, text: string][] = [
    [
      forgotten,
      "task",
      `Missing, since they were deleted or are past the pool's retention of ${counted(pool.retentionSecs, "second")} or ${counted(pool.retentionTasks, "task")}`,
    ],
    [
      tasks.length - ran.length + waiting,
      "task",
      "Left out, since they have not run and so have no known length",
    ],
    [count(({ state }) => state === "running"), "task", "Still running, and counted as if they ended now"],
    [
      count(({ attempts }) => attempts.length > 1),
      "task",
      "Tried more than once, and counted as one long run",
    ],
    [
      guessedBots,
      "bot",
      "No longer known, so their size, dimensions and stay are inferred from what they ran",
    ],
  ];
  return [
    ...notes.flatMap(([many, noun, text]) => (many > 0 ? `${text}: ${counted(many, noun)}.` : [])),
    "The settings and the bots' dimensions are those of the export. Pauses, past drains and work from before the first task are not known.",
  ];
}

/** Times count from the first task's arrival. */
function historyLines(history: History): Line[] {
  const { pool, bots, tasks, now } = history;
  const ran = tasks.filter(({ attempts }) => attempts.length > 0);
  const start = ran.length > 0 ? Date.parse(ran[0]!.createdAt) : now;
  const fleet = botLines(bots, ran, start, now);
  const settings = Object.fromEntries(SETTINGS.map((name) => [name, pool[name]]));
  const notes = notesOn(history, ran, fleet.length - bots.length);
  return [{ settings, notes }, ...fleet, ...taskLines(ran, start, now)];
}

export async function readHistory(
  client: MusterClient,
  { pool = DEFAULT_POOL, sinceSecs = Infinity, mostTasks = Infinity, signal, onProgress }: HistoryOptions,
): Promise<Line[]> {
  const [query, options] = [{ pool, limit: LIMITS.pageItems }, { signal }];
  // The counts are read first, so that a task that comes meanwhile is not taken for a forgotten one.
  const [settings, stats] = await Promise.all([
    client.getPool(pool, options),
    client.stats({ pool }, options),
  ]);
  const { blocked = 0, queued = 0, ...others } = stats.pools[0]?.tasks ?? {};
  let forgotten = Object.values<number>(others).reduce((sum, count) => sum + count, 0);
  const from = Date.now() - sinceSecs * 1000;
  const tasks: TaskSummary[] = [];
  for await (const task of allItems((cursor) =>
    client.listTasks({ ...query, waiting: false, cursor }, options),
  )) {
    forgotten--;
    if (tasks.length === mostTasks) {
      forgotten = 0;
      break;
    }
    if (Date.parse(task.createdAt) >= from) {
      if (tasks.push(task) % LIMITS.pageItems === 0) onProgress?.(tasks.length);
    } else if (task.endedAt !== null && Date.parse(task.endedAt) < from) {
      // Tasks are forgotten in the order that they ended, so all that came after this one are kept.
      forgotten = 0;
      break;
    }
  }
  const bots: Bot[] = [];
  for await (const bot of allItems((cursor) => client.listBots({ ...query, cursor }, options)))
    bots.push(bot);
  return historyLines({
    pool: settings,
    bots,
    tasks: tasks.reverse(),
    waiting: blocked + queued,
    forgotten,
    now: Date.now(),
  });
}
