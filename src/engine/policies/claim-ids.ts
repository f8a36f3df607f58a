// A poll whose reply was lost is repeated with its claim id, and gets the leases that it was given.
import { lastAttempt, saveTask, tasks } from "../records/task.ts";
import { spend } from "../storage/budget.ts";
import { defineTable, find, prefetch, remove, save } from "../storage/table.ts";
import type { Claimed } from "../wire/writes.ts";

/** Kept for as long as any of its leases is live. */
export const claims = defineTable<{ tasks: string[]; live: number }>("claims");

export function claimKey(bot: string, claimId: string): string {
  return `${bot}\t${claimId}`;
}

export function rememberClaim(bot: string, claimId: string, granted: string[]): void {
  save(claims, claimKey(bot, claimId), { tasks: granted, live: granted.length });
}

export function countLeaseEnded(bot: string, claimId: string): void {
  const id = claimKey(bot, claimId);
  const claim = find(claims, id)!;
  claim.live--;
  if (claim.live === 0) remove(claims, id);
  else save(claims, id, claim);
}

export function replayClaim(bot: string, claimId: string): Claimed | undefined {
  const claim = find(claims, claimKey(bot, claimId));
  if (claim === undefined) return undefined;
  prefetch(tasks, claim.tasks);
  spend(claim.tasks.length / 2);
  const replayed = { granted: [] as string[], redelivered: [] as number[], secret: "" };
  for (const id of claim.tasks) {
    const task = find(tasks, id);
    const attempt = task?.state === "running" ? lastAttempt(task) : undefined;
    if (attempt?.bot === bot && attempt.notes.claimId === claimId) {
      // The server that delivered it first may be about to release it, and must now find it too late.
      attempt.delivery++;
      saveTask(task!);
      replayed.granted.push(id);
      replayed.redelivered.push(attempt.delivery);
      replayed.secret = attempt.secret;
    }
  }
  return replayed;
}
