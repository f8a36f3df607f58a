import { spawn } from "node:child_process";
import { basename } from "node:path";
import type { Writable } from "node:stream";
import { fileURLToPath } from "node:url";

/** Each line lists what the bot would leave behind. The input ends when the bot does. */
const SCRIPT = `
  while read -r line; do leftovers=$line; done
  [ -z "$leftovers" ] || exec "$@" $leftovers`;

const CLEAN_UP = fileURLToPath(new URL("clean-up.js", import.meta.url));

/** A bot that is killed cannot clean up, so a shell waits to have it done. */
export class Guard {
  readonly pid: number | undefined;
  readonly #leftovers = new Set<string>();
  readonly #input: Writable;

  /** `env` lets a later bot find this guard. */
  constructor(workDir: string, env: NodeJS.ProcessEnv = {}) {
    const shell = spawn("/bin/sh", ["-c", SCRIPT, "muster-guard", process.execPath, CLEAN_UP, workDir], {
      detached: true,
      env: { PATH: process.env.PATH, ...env },
      stdio: ["pipe", "ignore", "ignore"],
    });
    // The bot works on without its guard.
    shell.on("error", () => {}).unref();
    this.pid = shell.pid;
    this.#input = shell.stdin.on("error", () => {});
  }

  /** Returns the function that lets go. */
  watchProcesses(root: number, marker: string): () => void {
    return this.#watch(`${root}:${marker}`);
  }

  /** The same for a directory in the work directory. */
  watchDirectory(path: string): () => void {
    return this.#watch(basename(path));
  }

  close(): void {
    this.#input.end();
  }

  #watch(entry: string): () => void {
    this.#leftovers.add(entry);
    this.#tell();
    return () => {
      this.#leftovers.delete(entry);
      this.#tell();
    };
  }

  #tell(): void {
    this.#input.write(`${[...this.#leftovers].join(" ")}\n`);
  }
}
