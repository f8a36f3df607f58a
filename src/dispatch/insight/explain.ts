// Answers "why is my task waiting?".
import type { Blockage, Placement, Reads, Situation } from "../../engine/wire/reads.ts";
import type { TaskView } from "../../engine/wire/tasks.ts";
import { type Explanation, formatTaskId, type Ref } from "../../protocol/index.ts";
import { parseLane } from "../../rules/lane.ts";
import { COST_UNIT } from "../../rules/policy.ts";
import { STORED_DEFAULTS } from "../../rules/task-defaults.ts";
import { parseDimensions } from "../digest.ts";
import type { Mirror } from "../mirror/mirror.ts";
import type { Queue } from "../mirror/types.ts";
import type { Pool } from "../pool.ts";
import type { Scheduler } from "../scheduler.ts";
import { toSecs } from "../units.ts";
import { blockageSentence } from "./blockage.ts";
import { type Diagnosis, diagnose, type Subject } from "./diagnose.ts";
import { reportNeeds } from "./needs.ts";
import { continued, duration, quote } from "./words.ts";

const MOST_RIVALS = 2000;
const DEEPEST_CHAIN = 20;
const SAMPLES_FRESH_MS = 3_600_000;

/** The lanes whose tasks compete for the same bots, with repeats: its own queue's first. */
function* competingLanes(mirror: Mirror, queue: Queue): Generator<string> {
  for (const lane of queue.lanes) yield lane.id;
  const pinned = (queue.pinnedTo ?? []).flatMap((name) => mirror.bots.get(name) ?? []);
  for (const bot of pinned) for (const lane of mirror.ownLanes(bot.kind, bot.name)) yield lane.id;
  const families = queue.pinnedTo ? pinned.map((bot) => bot.kind.family) : mirror.matching.familiesOf(queue);
  for (const family of families) if (family.liveBots > 0) yield* family.lanes;
}

function rivalsOf(mirror: Mirror, queue: Queue): string[] {
  const rivals = new Set<string>();
  const most = Math.min(MOST_RIVALS, mirror.lanes.size);
  for (const lane of competingLanes(mirror, queue)) if (rivals.add(lane).size >= most) break;
  return [...rivals];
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

export async function explainQueued(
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

export type Outside = Pick<Explanation, "reason" | "message"> & Partial<Explanation>;

export function blockedBy(pool: Pool, blockage: Blockage, message: string): Outside {
  const { cause, until } = blockage;
  return {
    reason: cause,
    message,
    ahead: cause === "concurrency" ? blockage.count : 0,
    blockedBy: blockage.blockedBy.map((id) => formatTaskId(pool.name, id)),
    estimatedWaitSecs: until === undefined ? null : toSecs(Math.max(until - pool.now, 0)),
  };
}

function notWaiting({ state, reason, attempts, cancelRequested }: TaskView, diagnosis: Diagnosis): Outside {
  let message = `It is not waiting: it has ended as ${state}${reason ? ` (${reason})` : ""}.`;
  if (state === "running") {
    const stopping = cancelRequested ? ", which has been told to stop it" : "";
    message = `It is not waiting: it is running on ${quote(attempts.at(-1)!.bot)}${stopping}.`;
  } else if (state === "expired" && diagnosis.matchingBots === 0) {
    message = `It has expired (${reason}), and as things stand ${continued(diagnosis.message())}`;
  }
  return { reason: "not_waiting", message };
}

/** What holds up the pipeline: the first task down the chain of dependencies that waits for no other. */
async function describeHoldUp(scheduler: Scheduler, pool: Pool, dependency: string): Promise<string> {
  let situation = await pool.channel.read("situation", { task: dependency });
  for (let depth = 0; depth < DEEPEST_CHAIN && firstDependency(situation.blockage); depth++)
    situation = await pool.channel.read("situation", { task: firstDependency(situation.blockage)! });
  const { id, state, attempts } = situation.task;
  const task = formatTaskId(pool.name, id);
  if (state === "running") return `${task}, which is running on ${quote(attempts.at(-1)!.bot)}.`;
  const { reason, message } = await explainSituation(scheduler, pool, situation);
  if (reason === "not_waiting") return `${task}, which has just ended.`;
  return reason === "ready"
    ? `${task}, which is ready to start.`
    : `${task}, which waits because ${continued(message)}`;
}

const firstDependency = (blockage?: Blockage): string | undefined =>
  blockage?.cause === "dependencies" ? blockage.blockedBy[0] : undefined;

/** Carries a message about dependencies on to the root of the wait. */
export async function withHoldUp<T extends Outside>(
  scheduler: Scheduler,
  pool: Pool,
  explained: T,
  blockage?: Blockage,
): Promise<T> {
  const dependency = firstDependency(blockage);
  // A task on the way may be erased meanwhile.
  const holdUp = dependency && (await describeHoldUp(scheduler, pool, dependency).catch(() => undefined));
  if (!holdUp) return explained;
  const isOnlyOne = blockage!.count === 1 && holdUp.startsWith(formatTaskId(pool.name, dependency));
  const lead = isOnlyOne ? "It depends on" : `${explained.message.slice(0, -1)}, and is held up by`;
  return { ...explained, message: `${lead} ${holdUp}` };
}

function withNextFallback(
  { now }: Pool,
  { step, queuedAt = now, options }: TaskView,
  explanation: Explanation,
): Explanation {
  const { fallbacks = [], queueTimeoutMs = STORED_DEFAULTS.queueTimeoutMs } = options;
  if (step === fallbacks.length || explanation.reason === "ready") return explanation;
  const left = duration(queuedAt + (fallbacks[step - 1]?.queueTimeoutMs ?? queueTimeoutMs) - now);
  const message = `It moves to fallback ${step + 1} in ${left}; meanwhile ${continued(explanation.message)}`;
  return { ...explanation, message };
}

async function explainSituation(
  scheduler: Scheduler,
  pool: Pool,
  { task, needs, place, blockage, avoidUntil }: Situation,
): Promise<Explanation> {
  await pool.follower.catchUp();
  const { mirror } = pool;
  const { cost = COST_UNIT, runsOnControl = false, concurrency } = task.options;
  const queue = mirror.matching.queueFor(task.queue, parseDimensions(needs));
  const ask = mirror.askOf(queue, place ? parseLane(place.lane) : { cost, runsOnControl });
  if (place) {
    const [explanation] = await explainQueued(scheduler, pool, { queue, ask, avoidUntil }, place);
    return withNextFallback(pool, task, explanation);
  }

  const diagnosis = diagnose(scheduler, pool, { queue, ask, ignoresPause: true });
  const outside = blockage
    ? blockedBy(pool, blockage, blockageSentence(pool, blockage, task.attempts.length > 0, concurrency))
    : notWaiting(task, diagnosis);
  const { matchingBots } = diagnosis;
  return {
    reason: outside.reason,
    message: outside.message,
    matchingBots,
    ahead: outside.ahead ?? 0,
    blockedBy: outside.blockedBy ?? [],
    estimatedWaitSecs: matchingBots === 0 ? null : (outside.estimatedWaitSecs ?? null),
    dimensions: reportNeeds(mirror, queue.needs),
  };
}

export async function explainTask(scheduler: Scheduler, ref: Ref): Promise<Explanation> {
  const pool = scheduler.pool(ref.pool);
  const situation = await pool.channel.read("situation", { task: ref.id });
  return withHoldUp(scheduler, pool, await explainSituation(scheduler, pool, situation), situation.blockage);
}
