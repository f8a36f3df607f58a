import { spawn } from "node:child_process";
import { basename } from "node:path";
import type { Writable } from "node:stream";

/** Each line lists the running commands as `GROUP:DIRECTORY`. The input ends when the bot does. */
const SCRIPT = `
  while read -r line; do running=$line; done
  for task in $running; do kill -s KILL -- "-\${task%%:*}"; done
  for task in $running; do rm -rf -- "$1/\${task#*:}"; done`;

/** A bot that is killed cannot clean up, so a shell waits to do it. */
export class Guard {
  readonly #running = new Set<string>();
  readonly #input: Writable;

  constructor(workDir: string) {
    const shell = spawn("/bin/sh", ["-c", SCRIPT, "muster-guard", workDir], {
      detached: true,
      env: { PATH: process.env.PATH },
      stdio: ["pipe", "ignore", "ignore"],
    });
    // The bot works on without its guard.
    shell.on("error", () => {}).unref();
    this.#input = shell.stdin.on("error", () => {});
  }

  /** Watches a process group and its directory in the work directory. Returns the function that lets go. */
  watch(group: number, directory: string): () => void {
    const entry = `${group}:${basename(directory)}`;
    this.#running.add(entry);
    this.#tell();
    return () => {
      this.#running.delete(entry);
      this.#tell();
    };
  }

  close(): void {
    this.#input.end();
  }

  #tell(): void {
    this.#input.write(`${[...this.#running].join(" ")}\n`);
  }
}
