// A key is remembered for as long as any task of its request is kept.
import { type Task, tasks } from "../records/task.ts";
import { defineTable, find, remove, save } from "../storage/table.ts";
import type { TaskState } from "../wire/tasks.ts";

export interface Remembered {
  fingerprint: string;
  ids: string[];
  kept: number;
  /** How the tasks of a batch that are no longer kept had ended. */
  erased: LuaMap<string, TaskState>;
}

export const requests = defineTable<Remembered>("idempotency");

/** `kept` counts the tasks that the request made, and that will report their erasure. */
export function rememberRequest(key: string, fingerprint: string, ids: string[], kept: number): void {
  save(requests, key, { fingerprint, ids, kept, erased: new LuaMap<string, TaskState>() });
}

export function statesOf(request: Remembered): TaskState[] {
  return request.ids.map((id) => find(tasks, id)?.state ?? request.erased.get(id) ?? "canceled");
}

export function forgetRequest(key: string | undefined, task: Task): void {
  if (key === undefined) return;
  const request = find(requests, key)!;
  request.kept--;
  request.erased.set(task.id, task.state);
  if (request.kept === 0) remove(requests, key);
  else save(requests, key, request);
}
