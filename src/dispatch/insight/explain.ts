// Answers "why is my task waiting?", for a stored task or for a request that is only tried.
import { randomBytes } from "node:crypto";
import type { Blockage, Placement, Reads } from "../../engine/wire/reads.ts";
import type { TaskDraft, TaskView } from "../../engine/wire/tasks.ts";
import {
  type DryRun,
  type Explanation,
  formatTaskId,
  type Ref,
  type TaskRequest,
} from "../../protocol/index.ts";
import { formatLane, parseLane } from "../../rules/lane.ts";
import { COST_UNIT } from "../../rules/policy.ts";
import { refusalProblem } from "../../store/refusals.ts";
import { parseDimensions } from "../digest.ts";
import type { Mirror } from "../mirror/mirror.ts";
import type { Queue } from "../mirror/types.ts";
import { draftsOf } from "../operations/drafts.ts";
import { compareRanks, rankOf } from "../parking/placement.ts";
import type { Pool } from "../pool.ts";
import type { Scheduler } from "../scheduler.ts";
import { toAmount, toSecs } from "../units.ts";
import { blockageSentence } from "./blockage.ts";
import { type Diagnosis, diagnose, type Subject } from "./diagnose.ts";
import { reportNeeds } from "./needs.ts";
import { askOfRequest } from "./requests.ts";
import { quote } from "./words.ts";

const MOST_RIVALS = 2000;
const MOST_CANDIDATES = 100;
const SAMPLES_FRESH_MS = 3_600_000;

/** The lanes whose tasks compete for the same bots: its own queue's first. */
function rivalsOf(mirror: Mirror, queue: Queue): string[] {
  const rivals = new Set([...queue.lanes].map((lane) => lane.id));
  const pinned = (queue.pinnedTo ?? []).flatMap((name) => mirror.bots.get(name) ?? []);
  for (const bot of pinned) for (const lane of mirror.ownLanes(bot.kind, bot.name)) rivals.add(lane.id);
  for (const kind of queue.pinnedTo ? pinned.map((bot) => bot.kind) : queue.kinds) {
    if (rivals.size >= Math.min(MOST_RIVALS, mirror.lanes.size)) break;
    if (kind.liveBots > 0) for (const lane of kind.lanes) rivals.add(lane);
  }
  return [...rivals].slice(0, MOST_RIVALS);
}

/** From how long recent tasks of the queue waited for each one that was there before them. */
function estimate({ now }: Pool, { reason }: Diagnosis, ahead: number, recent: Placement[]): number | null {
  if (reason === "ready" && ahead === 0) return 0;
  if (!["ready", "bots_busy", "group_limit", "reserved"].includes(reason)) return null;
  const waited = recent.filter(({ at, queuedMs }) => queuedMs > 0 && at > now - SAMPLES_FRESH_MS);
  if (waited.length === 0) return null;
  const places = waited.reduce((sum, sample) => sum + sample.lengthAtEnqueue + 1, 0);
  return toSecs((waited.reduce((sum, sample) => sum + sample.queuedMs, 0) / places) * (ahead + 1));
}

async function explainQueued(
  scheduler: Scheduler,
  pool: Pool,
  known: Subject,
  place: Omit<Reads["position"][0], "rivals">,
): Promise<[Explanation, Diagnosis]> {
  const { mirror } = pool;
  const { recent, ...position } = await pool.channel.read("position", {
    ...place,
    rivals: rivalsOf(mirror, known.queue),
  });
  await pool.follower.catchUp();
  // The settings may have changed meanwhile, and with them its groups.
  const ask = mirror.askOf(known.queue, known.ask);
  const diagnosis = diagnose(scheduler, pool, { ...known, ...position, ask, lane: place.lane });
  const explanation: Explanation = {
    reason: diagnosis.reason,
    message: diagnosis.message(),
    matchingBots: diagnosis.matchingBots,
    ahead: position.ahead,
    blockedBy: [],
    estimatedWaitSecs: estimate(pool, diagnosis, position.ahead, recent),
    dimensions: reportNeeds(mirror, known.queue.needs),
  };
  return [explanation, diagnosis];
}

type Outside = Pick<Explanation, "reason" | "message"> & Partial<Explanation>;

function blockedBy(pool: Pool, blockage: Blockage, message: string): Outside {
  const { cause, until } = blockage;
  return {
    reason: cause,
    message,
    ahead: cause === "concurrency" ? blockage.count : 0,
    blockedBy: blockage.blockedBy.map((id) => formatTaskId(pool.name, id)),
    estimatedWaitSecs: until === undefined ? null : toSecs(Math.max(until - pool.now, 0)),
  };
}

function notWaiting({ state, reason, attempts }: TaskView): Outside {
  const where =
    state === "running"
      ? `is running on ${quote(attempts.at(-1)!.bot)}`
      : `has ended as ${state}${reason ? ` (${reason})` : ""}`;
  return { reason: "not_waiting", message: `It is not waiting: it ${where}.` };
}

export async function explainTask(scheduler: Scheduler, ref: Ref): Promise<Explanation> {
  const pool = scheduler.pool(ref.pool);
  const { task, needs, place, blockage, avoidUntil } = await pool.channel.read("situation", { task: ref.id });
  await pool.follower.catchUp();
  const { mirror } = pool;
  const { cost = COST_UNIT, runsOnControl = false, concurrency } = task.options;
  const queue = mirror.matching.queueFor(task.queue, parseDimensions(needs));
  const ask = mirror.askOf(queue, place ? parseLane(place.lane) : { cost, runsOnControl });
  if (place) return (await explainQueued(scheduler, pool, { queue, ask, avoidUntil }, place))[0];

  const outside = blockage
    ? blockedBy(pool, blockage, blockageSentence(pool, blockage, task.attempts.length > 0, concurrency))
    : notWaiting(task);
  const { matchingBots } = diagnose(scheduler, pool, { queue, ask });
  const dimensions = reportNeeds(mirror, queue.needs);
  return {
    ...outside,
    matchingBots,
    ahead: 0,
    blockedBy: [],
    estimatedWaitSecs: null,
    dimensions,
    ...outside,
  };
}

/** Refuses what a submit would refuse, and finds what would keep the task out of its queue. */
async function blockageOfDraft(
  pool: Pool,
  { options = {}, dependsOn = [] }: TaskDraft,
): Promise<Blockage | undefined> {
  const { kind, cost, delayMs, concurrency } = options;
  if (kind !== undefined && cost === undefined && !(kind in pool.mirror.policy.costs)) {
    throw refusalProblem({ refused: "unknown_kind", subject: kind }, pool.name);
  }
  const ids = dependsOn as string[];
  const { states } = ids.length > 0 ? await pool.channel.read("states", { tasks: ids }) : { states: [] };
  const unknown = ids.find((_, at) => states[at] === false);
  if (unknown) throw refusalProblem({ refused: "unknown_dependency", subject: unknown }, pool.name);
  const unfinished = ids.filter((_, at) => ["blocked", "queued", "running"].includes(states[at] as string));
  if (unfinished.length > 0)
    return { cause: "dependencies", blockedBy: unfinished, count: unfinished.length };
  if (delayMs !== undefined) return { cause: "delayed", blockedBy: [], count: 0, until: pool.now + delayMs };
  return concurrency && (await pool.channel.read("keyBlockage", concurrency)).blockage;
}

function candidatesOf(
  { mirror }: Pool,
  { findings }: Diagnosis,
  { ask }: Subject,
  task: TaskRequest,
): DryRun["candidates"] {
  return findings
    .flatMap(({ verdict, bots }) => (verdict === "ready" ? [...bots] : []))
    .map((bot) => ({ bot, rank: rankOf(mirror, bot, bot.kind.profile.has, ask, task.prefer, 0) }))
    .sort((left, right) => compareRanks(left.rank, right.rank) || (left.bot.name < right.bot.name ? -1 : 1))
    .slice(0, MOST_CANDIDATES)
    .map(({ bot }) => ({
      bot: bot.name,
      capacity: bot.capacity === undefined ? null : toAmount(bot.capacity),
      used: toAmount(bot.used + bot.controlUsed),
    }));
}

export async function dryRun(scheduler: Scheduler, task: TaskRequest): Promise<DryRun> {
  const draft = draftsOf(task.pool, [task])[0]!;
  const pool = await scheduler.syncedPool(task.pool);
  const blockage = await blockageOfDraft(pool, draft);
  const subject = askOfRequest(pool.mirror, task, task.dimensions);
  const owner = pool.mirror.policy.order === "fair" ? task.owner : undefined;
  const lane = formatLane({
    ...subject.ask,
    queue: draft.queue,
    owner,
    prefer: draft.options?.prefer?.digest,
  });
  const place = { lane, priority: task.priority, front: task.front };
  const [explanation, diagnosis] = await explainQueued(scheduler, pool, subject, place);
  const candidates = candidatesOf(pool, diagnosis, subject, task);

  // Real ids begin with the time, which will not reach "f" for centuries.
  const id = `f${randomBytes(6).toString("hex")}`;
  if (pool.follower.poolExists) await pool.channel.write("recordDryRun", { id, bot: candidates[0]?.bot });
  const outside =
    blockage && blockedBy(pool, blockage, blockageSentence(pool, blockage, false, task.concurrency));
  return { id: formatTaskId(pool.name, id), ...explanation, ...outside, candidates };
}
