// Answers "why is my task waiting?".
import { type Explanation, formatTaskId } from "../../protocol/index.ts";
import type { Sliced } from "../collections/sliced.ts";
import type { Blockage } from "../policies/policy.ts";
import type { Pool } from "../pool.ts";
import { lastAttempt, queueDeadline, subjectOf, type Task } from "../tasks/task.ts";
import { toSecs } from "../units.ts";
import { diagnose, type Diagnosis, sentenceFor } from "./diagnose.ts";
import { reportNeeds } from "./needs.ts";
import { countAhead, rivalsOf } from "./position.ts";
import { estimateWait } from "./wait.ts";
import { continued, duration, quote } from "./words.ts";

const DEEPEST_CHAIN = 20;

/** Explains the task as if it were queued, whether or not it is. */
export function* explainQueued(
  pool: Pool,
  task: Task,
  ignoresPause: boolean,
): Sliced<[Explanation, Diagnosis]> {
  const place = pool.queues.askOf(task);
  const rivals = task.state === "queued" ? yield* rivalsOf(pool, place) : [];
  const ahead = countAhead(pool, place, rivals);
  const dimensions = yield* reportNeeds(pool.fleet, place.queue.needs);
  const diagnosis = diagnose(pool, pool.queues.askOf(task), ignoresPause);
  const explanation: Explanation = {
    reason: diagnosis.reason,
    message: sentenceFor(pool, diagnosis, dimensions, { ahead, task }),
    matchingBots: diagnosis.matchingBots,
    ahead,
    blockedBy: [],
    estimatedWaitSecs: null,
    dimensions,
  };
  if (task.state === "queued")
    explanation.estimatedWaitSecs = yield* estimateWait(pool, diagnosis, rivals, ahead);
  return [explanation, diagnosis];
}

export function blockageOf(pool: Pool, task: Task): Blockage | undefined {
  for (const policy of pool.policies.with.whyBlocked) {
    const blockage = policy.whyBlocked(task);
    if (blockage) return blockage;
  }
  return undefined;
}

/** What holds up the pipeline: the first task down the chain of dependencies that waits for no other. */
function* describeHoldUp(pool: Pool, dependency: string): Sliced<string | undefined> {
  let task = pool.find(dependency);
  for (let depth = 0; task?.state === "blocked" && depth < DEEPEST_CHAIN; depth++) {
    const [next] = pool.policies.dependencies.whyBlocked(task)?.blockedBy ?? [];
    if (next === undefined) break;
    task = pool.find(next);
  }
  if (!task) return undefined;
  const id = formatTaskId(pool.name, task.id);
  if (task.state === "running") return `${id}, which is running on ${quote(lastAttempt(task)!.bot)}.`;
  const { reason, message } = yield* explain(pool, task, false);
  if (reason === "not_waiting") return `${id}, which has just ended.`;
  return reason === "ready"
    ? `${id}, which is ready to start.`
    : `${id}, which waits because ${continued(message)}`;
}

/** `followsChain` carries a message about dependencies on to the root of the wait. */
export function* explainBlockage(
  pool: Pool,
  blockage: Blockage,
  followsChain: boolean,
): Sliced<Partial<Explanation>> {
  const { reason, until, ahead = 0 } = blockage;
  const blockedBy = blockage.blockedBy?.map((id) => formatTaskId(pool.name, id)) ?? [];
  const holdUp =
    followsChain && reason === "dependencies" && (yield* describeHoldUp(pool, blockage.blockedBy![0]!));
  let { message } = blockage;
  if (holdUp) {
    const isOnlyOne = blockedBy.length === 1 && holdUp.startsWith(blockedBy[0]!);
    message = `${isOnlyOne ? "It depends on" : `${message.slice(0, -1)}, and is held up by`} ${holdUp}`;
  }
  const estimatedWaitSecs = until === undefined ? null : toSecs(Math.max(until - pool.now, 0));
  return { reason, message, ahead, blockedBy, estimatedWaitSecs };
}

function notWaitingSentence(pool: Pool, task: Task, { matchingBots, message }: Explanation): string {
  const { state, notes } = task;
  if (state === "running") {
    const isPreempted = pool.policies.preemption.stopping.has(task);
    const preempting = isPreempted ? ", and is being preempted for a more urgent task" : "";
    const stopping = notes.canceling ? ", which has been told to stop it" : preempting;
    return `It is not waiting: it is running on ${quote(lastAttempt(task)!.bot)}${stopping}.`;
  }
  if (state === "expired" && matchingBots === 0)
    return `It has expired (${notes.reason}), and as things stand ${continued(message)}`;
  return `It is not waiting: it has ended as ${state}${notes.reason ? ` (${notes.reason})` : ""}.`;
}

function withNextFallback({ now }: Pool, task: Task, explanation: Explanation): Explanation {
  const { step = 0 } = task.notes;
  if (step === (task.options.fallbacks?.length ?? 0) || explanation.reason === "ready") return explanation;
  const message = `It moves to fallback ${step + 1} in ${duration(queueDeadline(task) - now)}; meanwhile ${continued(explanation.message)}`;
  return { ...explanation, message };
}

/** For a task that no policy blocks any longer, in the moment before it is queued. */
const BEING_UNBLOCKED: Blockage = { reason: "delayed", message: "It is about to be queued." };

const SET_ASIDE: Blockage = {
  reason: "delayed",
  message:
    "It has been set aside, since the server failed on it: see the server's log, then cancel and retry it.",
};

export function* explain(pool: Pool, task: Task, followsChain = true): Sliced<Explanation> {
  const [queued] = yield* explainQueued(pool, task, task.state !== "queued");
  const isSetAside = task.endedAt === undefined && pool.setAside.has(subjectOf(task));
  if (task.state === "queued" && !isSetAside) return withNextFallback(pool, task, queued);
  if (task.state !== "blocked" && !isSetAside)
    return {
      ...queued,
      reason: "not_waiting",
      message: notWaitingSentence(pool, task, queued),
      ahead: 0,
      estimatedWaitSecs: null,
    };
  const blockage = isSetAside ? SET_ASIDE : (blockageOf(pool, task) ?? BEING_UNBLOCKED);
  const blocked = { ...queued, ...(yield* explainBlockage(pool, blockage, followsChain)) };
  return queued.matchingBots === 0 ? { ...blocked, estimatedWaitSecs: null } : blocked;
}
