import type { LeasedTask, Outcome } from "../protocol/index.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { MusterClient } from "./client.ts";
import { stringifyJson } from "./json.ts";
import { OutputUpload } from "./output-upload.ts";

/** `preempted`: the task will be queued again. `released`: the worker is stopping, and gives the task back. */
export type StopReason = "canceled" | "timeout" | "preempted" | "lease_lost" | "released";

export interface TaskContext {
  /** Aborted when the work is to stop, with a `StopReason` as its reason. */
  signal: AbortSignal;
  /** Adds to the task's live output. It copies the bytes and never waits. */
  write(output: Uint8Array | string): void;
}

export interface TaskReport {
  outcome: Outcome;
  result?: unknown;
  /** The hash of an uploaded manifest: the files that the attempt leaves. */
  files?: string;
}

/** Returning nothing is a success, and throwing is a failure. */
export type TaskHandler = (
  task: LeasedTask,
  context: TaskContext,
) => Promise<TaskReport | void> | TaskReport | void;

async function callHandler(
  handler: TaskHandler,
  task: LeasedTask,
  context: TaskContext,
): Promise<TaskReport> {
  try {
    const { outcome, result, files } = (await handler(task, context)) ?? { outcome: "succeeded" };
    if (!["succeeded", "failed", "bot_error"].includes(outcome)) {
      throw new Error("A handler returns nothing, or {outcome, result} with succeeded, failed or bot_error.");
    }
    // A result that cannot be sent must not take the outcome down with it.
    const bytes = new TextEncoder().encode(stringifyJson(result)).length;
    if (bytes <= LIMITS.payloadBytes) return { outcome, result, files };
    return {
      outcome,
      files,
      result: { error: `A result of ${bytes} bytes was dropped: the limit is ${LIMITS.payloadBytes}.` },
    };
  } catch (error) {
    return { outcome: "failed", result: { error: String(error).slice(0, 10_000) } };
  }
}

/** Each heartbeat waits at the server, so a stop arrives the moment that it is asked for. */
async function keepLease(
  client: MusterClient,
  task: LeasedTask,
  signal: AbortSignal,
): Promise<StopReason | undefined> {
  const waitSecs = Math.min(task.leaseSecs / 3, 25);
  try {
    for (;;) {
      const { stop } = await client.heartbeat(
        task.lease,
        { waitSecs },
        // A longer pause would cost the lease, whoever asks for it.
        { signal, retrySecs: Infinity, longestPauseSecs: waitSecs },
      );
      if (stop) return stop;
    }
  } catch {
    return signal.aborted ? undefined : "lease_lost";
  }
}

export interface AttemptEnd extends TaskReport {
  /** Why the handler was told to stop, if it was. */
  stopped?: StopReason;
}

/** One task in a handler's hands, with its heartbeats and its output. */
export class Attempt {
  readonly task: LeasedTask;
  /** Settles when the handler has returned. */
  handled: Promise<TaskReport> | undefined;
  readonly #stop = new AbortController();

  constructor(task: LeasedTask) {
    this.task = task;
  }

  stop(reason: StopReason): void {
    this.#stop.abort(reason);
  }

  /** `giveUp` ends the wait for a server that will not take the last of the output. */
  async run(
    client: MusterClient,
    handler: TaskHandler,
    giveUp: AbortSignal,
    warn: (text: string) => void,
  ): Promise<AttemptEnd> {
    const { task } = this;
    const { signal } = this.#stop;
    const ended = new AbortController();
    const output = new OutputUpload(client, task.lease, giveUp);
    void keepLease(client, task, ended.signal).then((reason) => reason && this.stop(reason));

    this.handled = callHandler(handler, task, { signal, write: (bytes) => output.write(bytes) });
    const report = await this.handled;
    const stopped = signal.reason as StopReason | undefined;
    const refusal = await output.close();
    if (refusal && !stopped) warn(`Some output of ${task.id} was not sent: ${refusal.message}`);
    ended.abort();
    return { ...report, stopped };
  }
}
