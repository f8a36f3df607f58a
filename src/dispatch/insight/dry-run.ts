// Explains a request as if it had just been submitted.
import { randomBytes } from "node:crypto";
import type { Blockage } from "../../engine/wire/reads.ts";
import type { TaskDraft } from "../../engine/wire/tasks.ts";
import { type DryRun, formatTaskId, type TaskRequest } from "../../protocol/index.ts";
import { formatLane } from "../../rules/lane.ts";
import { refusalProblem } from "../../store/refusals.ts";
import { hasMatchingBot } from "../mirror/survey.ts";
import { draftsOf } from "../operations/drafts.ts";
import { compareRanks, rankOf } from "../parking/placement.ts";
import type { Pool } from "../pool.ts";
import type { Scheduler } from "../scheduler.ts";
import { toAmount } from "../units.ts";
import { blockageSentence } from "./blockage.ts";
import type { Diagnosis, Subject } from "./diagnose.ts";
import { blockedBy, explainQueued, type Outside, withHoldUp } from "./explain.ts";
import { askOfRequest } from "./requests.ts";
import { continued } from "./words.ts";

const MOST_CANDIDATES = 100;
const UNFINISHED = ["blocked", "queued", "running"];

/** Refuses what a submit would refuse, and finds what would keep the task out of its queue. */
async function keptOut(
  scheduler: Scheduler,
  pool: Pool,
  { options = {}, dependsOn = [] }: TaskDraft,
): Promise<Outside | undefined> {
  const { kind, cost, delayMs, concurrency, runIfEnded } = options;
  const { costs } = pool.mirror.policy;
  if (kind !== undefined && cost === undefined && !(kind in costs))
    throw refusalProblem({ refused: "unknown_kind", subject: kind, known: Object.keys(costs) }, pool.name);
  const ids = dependsOn as string[];
  const { states } = ids.length > 0 ? await pool.channel.read("states", { tasks: ids }) : { states: [] };
  const unknown = ids.find((_, at) => states[at] === false);
  if (unknown) throw refusalProblem({ refused: "unknown_dependency", subject: unknown }, pool.name);
  const unfinished = ids.filter((_, at) => UNFINISHED.includes(states[at] as string));
  const failed = ids.find((id, at) => states[at] !== "succeeded" && !unfinished.includes(id));
  if (failed && !runIfEnded) {
    const message = `It would be canceled at once, since its dependency ${formatTaskId(pool.name, failed)} did not succeed: depend on a retry of that, or set runIf to "ended".`;
    return { reason: "not_waiting", message };
  }

  let blockage: Blockage | undefined;
  if (unfinished.length > 0)
    blockage = { cause: "dependencies", blockedBy: unfinished, count: unfinished.length };
  else if (delayMs !== undefined)
    blockage = { cause: "delayed", blockedBy: [], count: 0, until: pool.now + delayMs };
  else if (concurrency) ({ blockage } = await pool.channel.read("keyBlockage", concurrency));
  if (!blockage) return undefined;
  const outside = blockedBy(pool, blockage, blockageSentence(pool, blockage, false, concurrency));
  return withHoldUp(scheduler, pool, outside, blockage);
}

/** The first step that it would stay on, counted as a task's `fallback` is; or the last, where it would expire. */
function stepReached(
  { mirror }: Pool,
  task: TaskRequest,
): { step: number; subject: Subject; expires: boolean } {
  const steps = [task, ...task.fallbacks];
  const subjects = steps.map(({ dimensions }) => askOfRequest(mirror, task, dimensions));
  const stays = subjects.findIndex(
    ({ queue, ask }, at) => steps[at]!.waitForBot || hasMatchingBot(mirror, queue, ask),
  );
  const step = stays < 0 ? steps.length - 1 : stays;
  return { step, subject: subjects[step]!, expires: stays < 0 };
}

function candidatesOf(
  { mirror }: Pool,
  { findings }: Diagnosis,
  { ask }: Subject,
  task: TaskRequest,
): DryRun["candidates"] {
  return findings
    .flatMap(({ verdict, cohorts }) => (verdict === "ready" ? cohorts.flatMap((bots) => [...bots]) : []))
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
  const outside = await keptOut(scheduler, pool, draft);
  const { step, subject, expires } = stepReached(pool, task);
  const owner = pool.mirror.policy.order === "fair" ? task.owner : undefined;
  const lane = formatLane({
    ...subject.ask,
    queue: subject.queue.hash,
    owner,
    prefer: draft.options?.prefer?.digest,
  });
  const place = { lane, priority: task.priority, front: task.front };
  const [explanation, diagnosis] = await explainQueued(
    scheduler,
    pool,
    { ...subject, ignoresPause: expires },
    place,
  );
  const candidates = candidatesOf(pool, diagnosis, subject, task);
  if (expires) explanation.message = `It would expire at once, since ${continued(explanation.message)}`;
  else if (step > 0)
    explanation.message = `It would skip to fallback ${step}, where ${continued(explanation.message)}`;

  // Real ids begin with the time, which will not reach "f" for centuries.
  const id = `f${randomBytes(6).toString("hex")}`;
  if (pool.follower.poolExists) await pool.channel.write("recordDryRun", { id, bot: candidates[0]?.bot });
  return { id: formatTaskId(pool.name, id), ...explanation, ...outside, candidates };
}
