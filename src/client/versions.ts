// A task and its retries are versions of one step of a pipeline, and the latest one counts.
import type { Task } from "../protocol/index.ts";
import type { MusterClient } from "./client.ts";
import type { CallOptions } from "./connection.ts";
import { hasCode } from "./error.ts";

/** The task, or undefined if it is no longer kept. */
export const taskIfKept = (
  client: MusterClient,
  id: string,
  options?: CallOptions,
): Promise<Task | undefined> =>
  client.getTask(id, {}, options).catch((error: unknown) => {
    if (hasCode(error, "not_found")) return undefined;
    throw error;
  });

/** Follows `retriedAs` for as long as the retries are kept, as the server does. */
export async function latestVersion(client: MusterClient, task: Task, options?: CallOptions): Promise<Task> {
  for (let next; task.retriedAs && (next = await taskIfKept(client, task.retriedAs, options));) task = next;
  return task;
}
