// Reads the records that a call's writes name, with one command for each table.
import { claimKey, claims } from "./policies/claim-ids.ts";
import { bots } from "./records/bot.ts";
import { tasks } from "./records/task.ts";
import { call } from "./storage/call.ts";
import { prefetch } from "./storage/table.ts";
import { addReported } from "./transitions/poll.ts";
import type { LeaseKey, Poll } from "./wire/writes.ts";

export function readAhead(): void {
  const names: string[] = [];
  const ids: string[] = [];
  const claimKeys: string[] = [];
  for (const input of call.inputs as Partial<Poll & LeaseKey>[]) {
    if (input.bot !== undefined) names.push(input.bot);
    if (input.task !== undefined) ids.push(input.task);
    if (input.claimId !== undefined) claimKeys.push(claimKey(input.bot!, input.claimId));
    addReported(ids, input as Poll);
  }
  prefetch(bots, names);
  prefetch(tasks, ids);
  prefetch(claims, claimKeys);
}
