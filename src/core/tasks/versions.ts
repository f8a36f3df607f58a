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

/** The archive must have the task and its earlier versions. */
export function firstVersion(pool: Pool, id: string): Task | undefined {
  let first = pool.find(id);
  for (let earlier; first?.options.retryOf !== undefined && (earlier = pool.find(first.options.retryOf));)
    first = earlier;
  return first;
}

/** Whether it has ended in a way that cancels its dependents. */
export const hasFailed = ({ state, options }: Task): boolean =>
  state === "canceled" || ((state === "failed" || state === "expired") && !options.allowFailure);
