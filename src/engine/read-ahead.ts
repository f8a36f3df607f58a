// One command for the bots that a call names and one for its tasks cost far less than one for each.
import { bots } from "./records/bot.ts";
import { tasks } from "./records/task.ts";
import { call } from "./storage/call.ts";
import { prefetch } from "./storage/table.ts";
import { addReported } from "./transitions/poll.ts";
import type { LeaseKey, Poll } from "./wire/writes.ts";

export function readAhead(): void {
  const names: string[] = [];
  const ids: string[] = [];
  for (const input of call.inputs as Partial<Poll & LeaseKey>[]) {
    if (input.bot !== undefined) names.push(input.bot);
    if (input.task !== undefined) ids.push(input.task);
    addReported(ids, input as Poll);
  }
  prefetch(bots, names);
  prefetch(tasks, ids);
}
