import { existsSync, openSync, readFileSync, renameSync, statSync } from "node:fs";

const LONGEST_BYTES = 2 ** 20;
/** Redis starts a line with its process, role and time, and marks a warning with #. */
const LINE_START = /^\d+:\w .*? [#*.-] /;

/** The private Redis's log, which is kept across its restarts. */
export class RedisLog {
  readonly file: string;
  #latestRunFrom = 0;

  constructor(file: string) {
    this.file = file;
  }

  /** A descriptor for a new run to write to. */
  open(): number {
    if (this.#size() > LONGEST_BYTES) renameSync(this.file, `${this.file}.old`);
    this.#latestRunFrom = this.#size();
    return openSync(this.file, "a", 0o600);
  }

  /** Why the latest run ended. After a failed write, the last line only says that Redis gives up. */
  lastWords(): string {
    const text = this.#size() > 0 ? readFileSync(this.file).subarray(this.#latestRunFrom).toString() : "";
    const lines = text.trim().split("\n");
    const told = lines.slice(lines.at(-1)!.includes("Can't recover") ? -2 : -1);
    return told.map((line) => line.replace(LINE_START, "")).join(". ") || "it logged nothing";
  }

  #size(): number {
    return existsSync(this.file) ? statSync(this.file).size : 0;
  }
}
