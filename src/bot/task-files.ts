import type { MusterClient } from "../client/client.ts";
import { hasCode } from "../client/error.ts";
import type { LeasedTask } from "../protocol/index.ts";
import { parseTaskId } from "../protocol/ids.ts";
import { BadTree } from "../tree/entry.ts";
import type { Transfer } from "../tree/transfer.ts";
import { takeBackCaches } from "./caches.ts";
import { CannotRun } from "./payload.ts";
import type { CommandResult } from "./run-command.ts";
import type { BotStorage } from "./storage.ts";
import { prepareDirectory } from "./task-inputs.ts";
import { keepOutputs } from "./task-outputs.ts";
import type { WholeLog } from "./whole-log.ts";

/** Above this, a shell says that a signal ended its command. */
const HIGHEST_OWN_EXIT_CODE = 128;

export interface FileSetting {
  client: MusterClient;
  storage: BotStorage;
  log: WholeLog;
  signal: AbortSignal;
  write(text: string): void;
}

/** What another bot would run into as well is the task's fault. */
function blame(what: string, error: unknown): never {
  if (!(error instanceof Error)) throw error;
  const isOfTask =
    error instanceof BadTree || hasCode(error, "files_missing", "files_full", "invalid_request");
  throw new (isOfTask ? CannotRun : Error)(`${what}. ${error.message}`, { cause: error });
}

/** After a cancel or a timeout the lease runs out, so the files get only a part of it. */
function uploadSignal(stop: AbortSignal, { leaseSecs }: LeasedTask): AbortSignal {
  const upload = new AbortController();
  function giveUp(): void {
    if (stop.reason !== "canceled" && stop.reason !== "timeout") return upload.abort(stop.reason);
    setTimeout(() => upload.abort(new Error("The lease was running out.")), (leaseSecs * 1000) / 3).unref();
  }
  if (stop.aborted) giveUp();
  else stop.addEventListener("abort", giveUp, { once: true });
  return upload.signal;
}

/** The files and caches of one attempt. */
export class TaskFiles {
  readonly #task: LeasedTask;
  readonly #directory: string;
  readonly #setting: FileSetting;

  constructor(task: LeasedTask, directory: string, setting: FileSetting) {
    this.#task = task;
    this.#directory = directory;
    this.#setting = setting;
  }

  async prepare(): Promise<void> {
    const { storage, signal } = this.#setting;
    await prepareDirectory(this.#task, this.#directory, storage, this.#transfer(signal)).catch((error) =>
      blame("Its files could not be put in place", error),
    );
  }

  /** Returns the manifest of what was uploaded, if anything was. */
  async keep({ exitCode, error }: CommandResult): Promise<string | undefined> {
    const { storage, log, signal, write } = this.#setting;
    const { outputs, caches } = this.#task;
    const endedByItself = !signal.aborted && !error && exitCode !== null && exitCode <= HIGHEST_OWN_EXIT_CODE;
    try {
      if (!outputs && !log.isLong) return undefined;
      const tell = (text: string): void => write(`muster: ${text}\n`);
      const transfer = this.#transfer(uploadSignal(signal, this.#task));
      return await keepOutputs(outputs, this.#directory, { ...transfer, log, tell });
    } catch (error) {
      const isLocked = (error as NodeJS.ErrnoException).code === "EACCES";
      return blame("Its outputs were not kept", isLocked ? new BadTree((error as Error).message) : error);
    } finally {
      if (caches && endedByItself) await takeBackCaches(storage, caches, this.#directory);
    }
  }

  #transfer(signal: AbortSignal): Transfer {
    return {
      client: this.#setting.client,
      pool: parseTaskId(this.#task.id)?.pool,
      signal,
      retrySecs: Infinity,
    };
  }
}
