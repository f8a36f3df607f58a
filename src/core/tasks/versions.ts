// A task and its retries are versions of one step of a pipeline. Everything judges a step by its latest version.
import type { Pool } from "../pool.ts";
import type { Task } from "./task.ts";

/** The archive must have the task and its retries. Undefined if it is no longer kept. */
export function latestVersion(pool: Pool, id: string): Task | undefined {
  let latest = pool.find(id);
  for (let next; latest?.notes.retriedAs !== undefined && (next = pool.find(latest.notes.retriedAs));)
    latest = next;
  return latest;
}

export const hasFailed = (task: Task): boolean => task.endedAt !== undefined && task.state !== "succeeded";
