// Which tasks may be preempted, and when one must be. Which of several it is, the model learns from the server.
import { fail } from "node:assert";
import { hasRoom, hasRoomBeside, matches, takesWork } from "./eligibility.ts";
import { timesOutAt } from "./life-cycle.ts";
import { attemptOf, type Pool, type Task } from "./state.ts";

export const ripeAt = (pool: Pool, task: Task) =>
  attemptOf(task).startedAt + pool.settings.preemption.minRunSecs * 1000;

export const preemptibles = (pool: Pool) =>
  pool.inState("running").filter(({ request }) => request.preemptible);

const outranks = (pool: Pool, urgent: Task, victim: Task) =>
  !urgent.preemptions && urgent.priority + pool.settings.preemption.priorityGap <= victim.priority;

function mayPreempt(pool: Pool, urgent: Task, victim: Task) {
  const { bot } = attemptOf(victim);
  return (
    outranks(pool, urgent, victim) &&
    (victim.preemptions ?? 0) < pool.settings.preemption.maxTimes &&
    ripeAt(pool, victim) <= pool.now &&
    !pool.settings.paused &&
    takesWork(pool, bot) &&
    matches(pool, bot, urgent)
  );
}

/** The queued tasks for which room may be held, since they are or were urgent to a task that ran. */
export function urgentTasks(pool: Pool) {
  const queued = pool.inState("queued");
  for (const task of queued)
    task.wasUrgent ||= preemptibles(pool).some((victim) => outranks(pool, task, victim));
  return queued.filter((task) => task.wasUrgent);
}

/** The plainest case: one task waits, no bot has room for it, and stopping one task would make some. */
function isOwedRoom(pool: Pool) {
  const [urgent, ...others] = pool.inState("queued");
  const { groups, controlCost } = pool.settings;
  if (!urgent || others.length > 0 || urgent.avoid || controlCost > 0 || Object.values(groups).some(Boolean))
    return false;
  if (pool.inState("running").some((task) => task.canceling || timesOutAt(task) <= pool.now)) return false;
  if (
    pool.bots.some(
      (bot) => bot.failures >= 5 || (bot.live && matches(pool, bot, urgent) && hasRoom(pool, bot, urgent)),
    )
  )
    return false;
  return preemptibles(pool).some((victim) => {
    const { bot, leaseUntil } = attemptOf(victim);
    const rest = pool.heldBy(bot).filter((other) => other !== victim);
    return (
      leaseUntil > pool.now && mayPreempt(pool, urgent, victim) && hasRoomBeside(pool, bot, urgent, rest)
    );
  });
}

/** Fails unless these are tasks that may be stopping now. */
export function acceptStopping(pool: Pool, stopping: Task[]) {
  urgentTasks(pool);
  for (const task of preemptibles(pool)) {
    const attempt = attemptOf(task);
    const isTold = attempt.preempting && attempt.toldToStop;
    // A cancel hides whether it was also to be preempted.
    if (task.canceling) continue;
    attempt.preempting = stopping.includes(task);
    if (isTold && !attempt.preempting) fail(`${task.id} was told to stop, and is preempted no more`);
    if (
      attempt.preempting &&
      !isTold &&
      !pool.inState("queued").some((urgent) => mayPreempt(pool, urgent, task))
    )
      fail(`${task.id} may not be preempted`);
  }
  if (stopping.length === 0 && isOwedRoom(pool))
    fail(`nothing is preempted for ${pool.inState("queued")[0]!.id}`);
}
