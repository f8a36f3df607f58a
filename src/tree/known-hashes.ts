import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { FoundFile } from "./listing.ts";
import { hashOf } from "./pack.ts";
import { userCache } from "./user-cache.ts";

/** A file system's clock may be this coarse, so a file as new as this can change and keep its stamp. */
const SETTLED_AFTER_MS = 2000;
/** Reading this much again takes no longer than rewriting the list. Opening a file counts as some bytes. */
const WORTH_SAVING_BYTES = 2 ** 20;
const OPENING_BYTES = 8192;

function load(file: string): Map<string, string[]> {
  try {
    return new Map(JSON.parse(readFileSync(file, "utf8")) as [string, string[]][]);
  } catch {
    return new Map();
  }
}

/** The hashes that an earlier run found, for files whose size, inode and times are still the same. */
export class KnownHashes {
  readonly #file: string | undefined;
  readonly #earlier: Map<string, string[]>;
  readonly #present: [string, string[]][] = [];
  readonly #settledMs: number;
  #newBytes = 0;

  /** `name` tells one set of inputs from another. `listedMs` is from before the files were listed. */
  constructor(name: string, listedMs: number, trustEarlier: boolean) {
    const folder = userCache("hashes");
    this.#file = folder && join(folder, hashOf(name));
    this.#earlier = this.#file && trustEarlier ? load(this.#file) : new Map();
    this.#settledMs = listedMs - SETTLED_AFTER_MS;
  }

  find({ stamp, path }: FoundFile): string[] | undefined {
    const key = `${stamp} ${path}`;
    const hashes = this.#earlier.get(key);
    if (hashes) this.#present.push([key, hashes]);
    return hashes;
  }

  add({ stamp, path, size, changedMs }: FoundFile, hashes: string[]): void {
    if (changedMs > this.#settledMs) return;
    this.#present.push([`${stamp} ${path}`, hashes]);
    this.#newBytes += size + OPENING_BYTES;
  }

  save(): void {
    if (!this.#file || this.#newBytes < WORTH_SAVING_BYTES) return;
    const draft = `${this.#file}.${process.pid}`;
    try {
      writeFileSync(draft, JSON.stringify(this.#present));
      renameSync(draft, this.#file);
    } catch {
      // The next run reads the files again.
    }
  }
}
