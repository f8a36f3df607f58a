// The latest success for each digest of needs and payload.
import { type Task, tasks } from "../records/task.ts";
import { defineTexts, find, remove, save } from "../storage/table.ts";

export const reusable = defineTexts("reusable");

export function findReusable(digest: string): Task | undefined {
  const id = find(reusable, digest);
  return id === undefined ? undefined : find(tasks, id);
}

export function offerForReuse(digest: string, task: Task): void {
  save(reusable, digest, task.id);
}

export function withdrawFromReuse(digest: string, task: Task): void {
  if (find(reusable, digest) === task.id) remove(reusable, digest);
}
