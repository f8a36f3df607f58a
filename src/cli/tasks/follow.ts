import { once } from "node:events";
import type { MusterClient } from "../../client/client.ts";
import { sleep } from "../../client/retry.ts";
import type { Task } from "../../protocol/index.ts";
import { formatSecs } from "../printing/format.ts";
import { openPatientClient } from "../connecting/server-address.ts";
import { StatusLine } from "../printing/status-line.ts";
import { printNotice } from "../printing/terminal.ts";

/** Most tasks start sooner than this, and need no explanation. */
const FIRST_EXPLAIN_MS = 500;
const SLOWEST_EXPLAIN_MS = 5000;

async function showWhyItWaits(
  client: MusterClient,
  id: string,
  status: StatusLine,
  signal: AbortSignal,
): Promise<void> {
  for (let pause = FIRST_EXPLAIN_MS; !signal.aborted; pause = Math.min(pause * 1.5, SLOWEST_EXPLAIN_MS)) {
    await sleep(pause, signal);
    const why = await client.explainTask(id, { signal, retrySecs: 0 }).catch(() => undefined);
    if (!why || signal.aborted) continue;
    if (why.reason === "not_waiting") return status.clear();
    const estimate = why.estimatedWaitSecs ? ` About ${formatSecs(why.estimatedWaitSecs)} to go.` : "";
    status.show((elapsed) => `${id} has waited ${elapsed}: ${why.message}${estimate}`, why.reason);
  }
}

/** Copies a task's output to standard output, and says why while the task waits. */
export class TaskFollower {
  readonly client = openPatientClient((text) => this.notice(text));
  readonly #quiet: boolean;
  #status = new StatusLine();
  #explaining = new AbortController();

  constructor(quiet = false) {
    this.#quiet = quiet;
  }

  notice(text: string): void {
    this.#status.clear();
    if (!this.#quiet) printNotice(text);
  }

  /** Returns the final task. */
  async follow(id: string, attempt?: number): Promise<Task> {
    let final: Task | undefined;
    const onRetry = ({ attempts }: Task, ended: number): void => {
      const { bot, outcome } = attempts[ended - 1] ?? {};
      this.notice(`Attempt ${ended} on ${bot} ended as ${outcome}; another follows.`);
      this.#startExplaining(id);
    };
    this.#startExplaining(id);
    try {
      for await (const { bytes } of this.client.followOutput(id, {
        attempt,
        onRetry,
        onEnd: (task) => (final = task),
      })) {
        this.#stopExplaining();
        if (process.stdout.errored || process.stdout.write(bytes)) continue;
        await once(process.stdout, "drain").catch(() => {});
      }
    } finally {
      this.#stopExplaining();
    }
    return final!;
  }

  #startExplaining(id: string): void {
    this.#stopExplaining();
    if (this.#quiet) return;
    this.#explaining = new AbortController();
    this.#status = new StatusLine();
    void showWhyItWaits(this.client, id, this.#status, this.#explaining.signal);
  }

  #stopExplaining(): void {
    this.#explaining.abort();
    this.#status.clear();
  }
}
