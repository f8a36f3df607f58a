import type { ReadOutputInput, Task, TaskState } from "../protocol/index.ts";
import type { CallOptions } from "./connection.ts";
import { type HttpReply, readBytes } from "./transport.ts";

export interface OutputChunk {
  bytes: Uint8Array;
  attempt: number;
  offset: number;
  nextOffset: number;
  /** The attempt has ended, and this is the last of its output. */
  complete: boolean;
}

export const isFinal = (state: TaskState): boolean => !["blocked", "queued", "running"].includes(state);

export async function readOutputChunk(reply: HttpReply): Promise<OutputChunk> {
  return {
    bytes: await readBytes(reply),
    attempt: Number(reply.header("muster-attempt")),
    offset: Number(reply.header("muster-offset")),
    nextOffset: Number(reply.header("muster-next-offset")),
    complete: reply.header("muster-complete") === "true",
  };
}

export interface FollowOptions extends CallOptions {
  /** The attempt to start with; the latest by default. */
  attempt?: number;
  /** Called when an attempt's output is complete and another attempt is to come. */
  onRetry?(task: Task, endedAttempt: number): void;
  /** Called with the final task, after the last of its output. */
  onEnd?(task: Task): void;
}

interface TaskReader {
  readOutput(id: string, query: ReadOutputInput, options: CallOptions): Promise<OutputChunk>;
  getTask(id: string, query: object, options: CallOptions): Promise<Task>;
}

export async function* followOutput(
  client: TaskReader,
  id: string,
  options: FollowOptions,
): AsyncGenerator<OutputChunk> {
  let { attempt } = options;
  let offset = 0;
  for (;;) {
    const chunk = await client.readOutput(id, { attempt, offset, waitSecs: 25 }, options);
    attempt = Math.max(chunk.attempt, attempt ?? 1);
    offset = chunk.nextOffset;
    if (chunk.bytes.length > 0) yield chunk;
    if (!chunk.complete) continue;

    const task = await client.getTask(id, {}, options);
    if (isFinal(task.state) && task.attempts.length <= attempt) return options.onEnd?.(task);
    options.onRetry?.(task, attempt);
    attempt++;
    offset = 0;
  }
}
