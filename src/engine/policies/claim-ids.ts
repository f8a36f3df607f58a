// A poll whose reply was lost is repeated with its claim id, and gets the leases that it was given.
import { lastAttempt, saveTask, tasks } from "../records/task.ts";
import { spend } from "../storage/budget.ts";
import { defineTable, find, prefetch, remove, save } from "../storage/table.ts";
import type { Grant } from "../wire/tasks.ts";

/** Kept for as long as any of its leases is live. */
export const claims = defineTable<{ tasks: string[]; live: number }>("claims");

export function rememberClaim(bot: string, claimId: string, grants: Grant[]): void {
  save(claims, `${bot}\t${claimId}`, { tasks: grants.map((grant) => grant[0]), live: grants.length });
}

export function countLeaseEnded(bot: string, claimId: string): void {
  const id = `${bot}\t${claimId}`;
  const claim = find(claims, id)!;
  claim.live--;
  if (claim.live === 0) remove(claims, id);
  else save(claims, id, claim);
}

export function replayClaim(bot: string, claimId: string): Grant[] | undefined {
  const claim = find(claims, `${bot}\t${claimId}`);
  if (claim === undefined) return undefined;
  prefetch(tasks, claim.tasks);
  spend(claim.tasks.length / 2);
  const grants: Grant[] = [];
  for (const id of claim.tasks) {
    const task = find(tasks, id);
    const attempt = task?.state === "running" ? lastAttempt(task) : undefined;
    if (attempt?.bot === bot && attempt.notes.claimId === claimId) {
      // The server that delivered it first may be about to release it, and must now find it too late.
      attempt.delivery++;
      saveTask(task!);
      grants.push([id, attempt.secret, attempt.delivery]);
    }
  }
  return grants;
}
