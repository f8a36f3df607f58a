import { accessSync, constants, mkdirSync, statfsSync } from "node:fs";
import { Masker, Secrets, secretValues } from "./masker.ts";
import { type CommandSetting, runCommand } from "./run-command.ts";

const MIB = 2 ** 20;
const FULL_BELOW_BYTES = 100 * MIB;
const FULL_BELOW_FILES = 100;
/** A small disk, such as a container's tmpfs, is not full until less than this share is free. */
const FULL_BELOW_SHARE = 0.05;

const COMMAND_TIMEOUT_SECS = 30;
/** Spares a second run between a poll and the task that it gets at once. */
const VERDICT_LASTS_MS = 1000;
const REASON_CHARS = 300;

/** Why tasks cannot work in this directory, if they cannot. */
export function diskFault(workDir: string, minFreeBytes?: number): string | undefined {
  try {
    mkdirSync(workDir, { recursive: true });
    accessSync(workDir, constants.W_OK);
    const { bsize, blocks, bavail, files, ffree } = statfsSync(workDir);
    const least = minFreeBytes ?? Math.min(FULL_BELOW_BYTES, bsize * blocks * FULL_BELOW_SHARE);
    if (bsize * bavail < least)
      return `the disk of ${workDir} is full: under ${Math.ceil(least / MIB)} MiB are free`;
    if (ffree < Math.min(FULL_BELOW_FILES, files * FULL_BELOW_SHARE))
      return `the disk of ${workDir} is full: it has no room for more files`;
    return undefined;
  } catch (error) {
    return `cannot write in the work directory (${(error as Error).message})`;
  }
}

/** Its last line of output says why it failed. */
async function commandFault(command: string, setting: HealthSetting): Promise<string | undefined> {
  const timeout = AbortSignal.timeout(COMMAND_TIMEOUT_SECS * 1000);
  let tail = Buffer.alloc(0);
  const masker = new Masker(new Secrets(secretValues(process.env)), (bytes) => {
    tail = Buffer.concat([tail, bytes]).subarray(-REASON_CHARS);
  });
  const { exitCode, signal } = await runCommand(
    { command, cwd: process.cwd() },
    {
      ...setting,
      directory: setting.workDir,
      graceSecs: 1,
      signal: AbortSignal.any([setting.signal, timeout]),
      write: masker.write,
    },
  );
  masker.end();
  if (setting.signal.aborted) return "shutting down";
  if (timeout.aborted) return `the health command took over ${COMMAND_TIMEOUT_SECS} s`;
  if (exitCode === 0) return undefined;
  const lastLine = tail.toString().trim().split("\n").at(-1);
  return `the health command failed: ${lastLine || signal || `exit code ${exitCode}`}`;
}

export interface HealthSetting extends Pick<CommandSetting, "env" | "guard" | "signal"> {
  workDir: string;
  minFreeBytes?: number;
  healthCommand?: string;
}

/** Whether this machine is fit for a task. */
export class Health {
  readonly #setting: HealthSetting;
  #verdict: Promise<string | undefined> | undefined;
  #verdictEndsAt = 0;

  constructor(setting: HealthSetting) {
    this.#setting = setting;
  }

  /** Why it is not, if it is not. */
  check = async (): Promise<string | undefined> => {
    const { workDir, minFreeBytes, healthCommand } = this.#setting;
    return diskFault(workDir, minFreeBytes) ?? (healthCommand ? this.#askCommand(healthCommand) : undefined);
  };

  /** A task may have broken the machine. */
  forgetVerdict(): void {
    this.#verdict = undefined;
  }

  #askCommand(command: string): Promise<string | undefined> {
    if (this.#verdict && performance.now() < this.#verdictEndsAt) return this.#verdict;
    this.#verdictEndsAt = Infinity;
    return (this.#verdict = commandFault(command, this.#setting)
      .catch((error: Error) => `the health command could not run (${error.message})`)
      .finally(() => (this.#verdictEndsAt = performance.now() + VERDICT_LASTS_MS)));
  }
}
