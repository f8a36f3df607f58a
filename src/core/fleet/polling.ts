// A poll reports results, registers its bot and claims, in that order.
import type { Pool } from "../pool.ts";
import { judgeTasks, runChores } from "../settle.ts";
import { releaseUndelivered, type Report, takeReport } from "../tasks/leases.ts";
import { lastAttempt, type Task } from "../tasks/task.ts";
import { claim, Poll, replay, type Wanted } from "./claim.ts";
import { dismissBot, register, type Registration, startSession } from "./registration.ts";

export interface PollInput extends Registration, Wanted {
  reports: Report[];
  leave: boolean;
}

/** Returns the places of those whose leases were lost. */
export function takeReports(pool: Pool, reports: Report[]): number[] {
  const lost: number[] = [];
  for (let at = 0; at < reports.length; at++) if (!takeReport(pool, reports[at]!)) lost.push(at);
  return lost;
}

/**
 * "again" says that there is more to do first, in another slice. `isRepeat` says that an earlier leader may have
 * given this very poll some tasks.
 */
export function askForTasks(pool: Pool, input: PollInput, isRepeat: boolean): Poll | "left" | "again" {
  if (!startSession(pool, input)) return "again";
  if (input.leave) {
    const bot = pool.fleet.bots.get(input.bot);
    return !bot || dismissBot(pool, bot, "left") ? "left" : "again";
  }
  const bot = register(pool, input);
  pool.policies.cooling.endIfOver(bot);
  runChores(pool);
  const { maxTasks, secret, leaseMs, claimId, session, queue, task } = input;
  const poll = new Poll(bot, { maxTasks, secret, leaseMs, claimId, session, queue, task });
  if (maxTasks === 0 || replay(poll, isRepeat)) return poll;
  if (!claim(pool, poll)) return "again";
  if (poll.granted.length > 0 || pool.chores.last.isEmpty) return poll;
  // A task that no bot matches may be about to move to a fallback that this one does.
  judgeTasks(pool);
  return claim(pool, poll) ? poll : "again";
}

/** Those of its tasks whose attempts have not ended since it got them. */
export function stillGranted({ bot, granted, wanted }: Poll): Task[] {
  return granted.filter((task) => {
    if (!bot.tasks.has(task)) return false;
    const { secret, notes } = lastAttempt(task)!;
    return secret === wanted.secret || (wanted.claimId !== undefined && notes.claimId === wanted.claimId);
  });
}

/** For a poll whose reply never left. */
export function undoPoll(pool: Pool, { granted, wanted: { secret } }: Poll): void {
  for (const { id } of granted) releaseUndelivered(pool, { id, secret });
}
