// The kept successes for each digest of needs and payload, latest first.
import { type Task, tasks } from "../records/task.ts";
import { first, join, leave, type Line, lineNamed } from "../storage/line.ts";
import { find } from "../storage/table.ts";

function successesOf(digest: string): Line {
  return lineNamed(`reusable:${digest}`);
}

export function findReusable(digest: string): Task | undefined {
  const latest = first(successesOf(digest));
  return latest === undefined ? undefined : find(tasks, latest);
}

export function offerForReuse(digest: string, task: Task): void {
  join(successesOf(digest), task.id, -task.endedAt!);
}

export function withdrawFromReuse(digest: string, task: Task): void {
  leave(successesOf(digest), task.id);
}
