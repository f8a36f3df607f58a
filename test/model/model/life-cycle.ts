// How tasks move between states, apart from being handed out.
import { isDeepStrictEqual } from "node:util";
import { hasOtherBot, matchingBots } from "./eligibility.ts";
import {
  attemptOf,
  type Bot,
  hasFailed,
  isFinal,
  type Pool,
  type Report,
  type Request,
  stepOf,
  type Task,
} from "./state.ts";

function end(pool: Pool, task: Task, state: string, reason?: string) {
  Object.assign(task, { state, reason, endedAt: pool.now });
  pool.totals[state]!++;
}

function enqueue(pool: Pool, task: Task, since = pool.now) {
  Object.assign(task, { state: "queued", queuedAt: since, justQueued: true, awaitsKey: false });
}

export function moveOn(pool: Pool, task: Task, reason: string) {
  if (task.step === (task.request.fallbacks?.length ?? 0)) return end(pool, task, "expired", reason);
  if (isReusable(pool, task)) return end(pool, task, "succeeded", "reused");
  task.step++;
  enqueue(pool, task);
}

export function sendToFront(pool: Pool, task: Task, front: boolean | undefined) {
  if (front !== undefined) task.front = front ? ++pool.sequence : undefined;
}

export function submit(pool: Pool, requests: Request[], ids: string[]) {
  const created = requests.map((request, at): Task => ({
    id: ids[at]!,
    request,
    state: "blocked",
    priority: request.priority ?? 100,
    arrival: ++pool.sequence,
    arrivedAt: pool.now,
    step: 0,
    readyAt: pool.now + (request.delaySecs ?? 0) * 1000,
    attempts: [],
    dependencies: [],
  }));
  const earlierHolders = [...pool.holders];
  for (const task of created) {
    const { front, dependsOn = [], concurrency } = task.request;
    sendToFront(pool, task, front);
    task.dependencies = dependsOn.map(
      (name) =>
        created.find((other) => other.request.alias === name) ??
        pool.latest(pool.tasks.find(({ id }) => id === name)!),
    );
    if (!concurrency) continue;
    task.holder = created.find((other) => other.holder?.concurrency.key === concurrency.key)?.holder;
    if (!task.holder) pool.holders.push((task.holder = { concurrency, tasks: [] }));
    task.holder.tasks.push(task);
    if (concurrency.supersede !== "none") task.era = task.holder.tasks[0]!.arrival;
    for (const holder of earlierHolders.filter((earlier) => earlier.concurrency.key === concurrency.key)) {
      if (concurrency.supersede === "all" || (concurrency.supersede === "waiting" && !holder.started))
        for (const superseded of holder.tasks) cancel(pool, superseded, "superseded");
    }
  }
  pool.tasks.push(...created);
  return created;
}

export function cancel(pool: Pool, task: Task, reason: string, force = false) {
  if (task.state !== "running") return isFinal(task) ? undefined : end(pool, task, "canceled", reason);
  task.canceling ??= reason;
  if (!force) return;
  Object.assign(attemptOf(task), { outcome: "canceled", unreported: true });
  end(pool, task, "canceled", task.canceling);
}

export function erase(pool: Pool, task: Task) {
  cancel(pool, task, "requested", true);
  pool.tasks = pool.tasks.filter((other) => other !== task);
}

export const timesOutAt = (task: Task) =>
  attemptOf(task).startedAt + (task.request.timeoutSecs ?? 21_600) * 1000;

function stopFor(pool: Pool, task: Task) {
  if (task.canceling) return "canceled";
  if (attemptOf(task).preempting) return "preempted";
  return pool.now >= timesOutAt(task) ? "timeout" : null;
}

function conclude(pool: Pool, task: Task, outcome: string) {
  const { maxAttempts = 3, retryOn = ["bot_lost", "bot_error"], retryDelaySecs = 0 } = task.request;
  attemptOf(task).outcome = outcome;
  if (task.canceling) return end(pool, task, "canceled", task.canceling);
  if (outcome === "succeeded") return end(pool, task, "succeeded");
  if (!retryOn.includes(outcome) || task.attempts.length >= maxAttempts)
    return end(pool, task, "failed", outcome === "failed" ? undefined : outcome);
  if (task.state !== "running") return;
  task.state = "blocked";
  task.readyAt = pool.now + retryDelaySecs * 1000 * 2 ** (task.attempts.length - 1);
  const until = task.readyAt + pool.settings.botTimeoutSecs * 1000;
  task.avoid = { bot: attemptOf(task).bot.name, until };
}

export function lose(pool: Pool, task: Task, at = pool.now) {
  if (stopFor(pool, task) === "preempted") return giveBack(pool, task);
  attemptOf(task).unreported = true;
  conclude(pool, task, at >= timesOutAt(task) ? "timeout" : "bot_lost");
}

export function see(pool: Pool, bot: Bot) {
  Object.assign(bot, { live: true, seenAt: pool.now });
}

export const leasedTask = (pool: Pool, lease: string) =>
  pool.inState("running").find((task) => attemptOf(task).lease === lease);

/** Returns whether the report is accepted. */
export function finish(pool: Pool, lease: string, report: Report) {
  const task = pool.tasks.find(({ attempts }) => attempts.some((attempt) => attempt.lease === lease));
  const attempt = task?.attempts.find((other) => other.lease === lease);
  if (!task || !attempt) return pool.tasks.some(({ preemptedLease }) => preemptedLease === lease);
  if (attempt.outcome && !attempt.unreported) return true;
  if (isFinal(task) || attempt !== attemptOf(task)) return false;
  const isPreempted = task.state === "running" && stopFor(pool, task) === "preempted";
  if (isPreempted && (attempt.toldToStop || report !== "succeeded")) return (release(pool, task), true);
  attempt.unreported = false;
  const bot = pool.bot(attempt.bot.name);
  if (bot) {
    see(pool, bot);
    bot.errors = report === "bot_error" ? bot.errors + 1 : 0;
    if (bot.errors >= 3) bot.coolingUntil = pool.now + Math.min(10_000 * 2 ** (bot.errors - 3), 600_000);
  }
  const isCutShort = task.canceling && (attempt.toldToStop || report !== "succeeded");
  conclude(pool, task, pool.now >= timesOutAt(task) ? "timeout" : isCutShort ? "canceled" : report);
  if (bot && attempt.outcome === "failed") bot.failures++;
  if (bot && attempt.outcome === "succeeded") bot.failures = 0;
  return true;
}

export function heartbeat(pool: Pool, task: Task) {
  const attempt = attemptOf(task);
  const stop = stopFor(pool, task);
  see(pool, attempt.bot);
  if (!attempt.toldToStop) attempt.leaseUntil = pool.now + attempt.leaseSecs * 1000;
  attempt.toldToStop = stop !== null;
  return stop;
}

export function release(pool: Pool, task: Task) {
  see(pool, attemptOf(task).bot);
  giveBack(pool, task);
}

function giveBack(pool: Pool, task: Task) {
  const stop = stopFor(pool, task);
  if (stop === "preempted")
    Object.assign(task, { preemptions: (task.preemptions ?? 0) + 1, preemptedLease: attemptOf(task).lease });
  else if (stop) return conclude(pool, task, stop);
  enqueue(pool, task, task.queuedAt! + pool.now - task.attempts.pop()!.startedAt);
}

/** Whether a kept task really ran, and passed, with the needs and the payload of any of this one's steps. */
function isReusable(pool: Pool, { request, attempts }: Task) {
  const needs = [request, ...(request.fallbacks ?? [])].map(({ dimensions }) => dimensions);
  const isSameWork = (other: Task) =>
    other.request.reuse &&
    other.reason !== "reused" &&
    other.request.payload === request.payload &&
    needs.some((each) => isDeepStrictEqual(each, stepOf(other).dimensions));
  return request.reuse && attempts.length === 0 && pool.inState("succeeded").some(isSameWork);
}

/** Returns whether anything changed. */
function unblock(pool: Pool, task: Task) {
  const { dependencies, holder, request } = task;
  if (request.runIf !== "ended" && dependencies.some(hasFailed))
    end(pool, task, "canceled", "dependency_failed");
  else if (!dependencies.every(isFinal) || task.readyAt > pool.now) return false;
  else if (task.awaitsKey && !holder!.admitted) return false;
  else if (task.queuedAt === undefined && isReusable(pool, task)) end(pool, task, "succeeded", "reused");
  else if (!holder || holder.admitted) enqueue(pool, task);
  else task.awaitsKey = true;
  return true;
}

/** A key goes to its holders in the order that they came, whether or not they are ready. */
function passKeyOn(pool: Pool) {
  pool.holders = pool.holders.filter((holder) => !holder.tasks.every(isFinal));
  const next = pool.holders.find((holder) => {
    const rivals = pool.holders.filter((other) => other.concurrency.key === holder.concurrency.key);
    const isFirst = holder === rivals.find((other) => !other.admitted);
    return isFirst && rivals.filter((other) => other.admitted).length < holder.concurrency.limit;
  });
  if (next) next.admitted = true;
  return next !== undefined;
}

/** Follows every consequence for dependents and for concurrency keys. */
export function cascade(pool: Pool) {
  while (pool.inState("blocked").some((task) => unblock(pool, task)) || passKeyOn(pool));
  for (const task of pool.inState("queued")) {
    if (task.avoid && !hasOtherBot(pool, task)) task.avoid.aloneAt ??= pool.now;
  }
}

/** Moves on the tasks that wait for no bot and have none. Returns whether there were any. */
export function failFast(pool: Pool): boolean {
  cascade(pool);
  const entered = pool.inState("queued").filter((task) => task.justQueued);
  for (const task of entered) task.justQueued = false;
  const hopeless = entered.filter(
    (task) => !stepOf(task).waitForBot && matchingBots(pool, task).length === 0,
  );
  for (const task of hopeless) moveOn(pool, task, "no_matching_bot");
  if (hopeless.length > 0) failFast(pool);
  return hopeless.length > 0;
}
