import { randomUUID } from "node:crypto";
import { closeSync, fstatSync, openSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { HEAD_BYTES, OutputBuffer, TAIL_BYTES } from "../client/output-buffer.ts";
import { type FoundFile, foundFile } from "../tree/listing.ts";
import type { Guard } from "./guard.ts";
import { diskFault } from "./health.ts";
import { removeTaskDirectory } from "./remove-directory.ts";

const MOST_BYTES = 2 ** 30;
const CHECK_DISK_EVERY_BYTES = 16 * 2 ** 20;

/** An attempt's output, which goes to a file once it is more than the server keeps. */
export class WholeLog {
  /** Why the file does not have all of it, if it does not. */
  fault: string | undefined;
  readonly #workDir: string;
  readonly #guard: Guard;
  readonly #name = `muster-log-${randomUUID()}`;
  readonly #held = new OutputBuffer();
  #size = 0;
  #checkDiskAt = 0;
  #descriptor: number | undefined;
  #dismissGuard: (() => void) | undefined;

  constructor(workDir: string, guard: Guard) {
    this.#workDir = workDir;
    this.#guard = guard;
  }

  get isLong(): boolean {
    return this.#size > HEAD_BYTES + TAIL_BYTES;
  }

  write(bytes: Uint8Array): void {
    if (this.fault) return;
    this.#size += bytes.length;
    if (!this.isLong) return this.#held.write(bytes);
    try {
      if (this.#size > MOST_BYTES) throw new Error("it is over the limit of 1 GiB");
      if (this.#size > this.#checkDiskAt) this.#checkDisk();
      writeFileSync((this.#descriptor ??= this.#start()), bytes);
    } catch (error) {
      this.fault = (error as Error).message;
    }
  }

  /** The file as it stands, to be sent under `path`. Undefined if the server has all of the output. */
  asFile(path: string): FoundFile | undefined {
    if (this.#descriptor === undefined) return undefined;
    return { ...foundFile(path, join(this.#workDir, this.#name), fstatSync(this.#descriptor)), log: true };
  }

  async remove(): Promise<void> {
    this.fault ??= "it has ended";
    if (!this.#dismissGuard) return;
    if (this.#descriptor !== undefined) closeSync(this.#descriptor);
    await removeTaskDirectory(join(this.#workDir, this.#name)).then(this.#dismissGuard, () => {});
  }

  /** A talkative command must not fail because its log has filled the disk. */
  #checkDisk(): void {
    this.#checkDiskAt = this.#size + CHECK_DISK_EVERY_BYTES;
    const fault = diskFault(this.#workDir);
    if (fault) throw new Error(fault);
  }

  #start(): number {
    this.#dismissGuard = this.#guard.watchDirectory(this.#name);
    const descriptor = (this.#descriptor = openSync(join(this.#workDir, this.#name), "wx", 0o600));
    for (let at = 0; at < this.#held.length; at += HEAD_BYTES)
      writeFileSync(descriptor, this.#held.read(at, HEAD_BYTES).bytes);
    return descriptor;
  }
}
