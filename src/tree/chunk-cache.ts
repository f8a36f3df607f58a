import { randomUUID } from "node:crypto";
import { closeSync, fstatSync, openSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { mkdir, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { ChunkIndex } from "./chunk-index.ts";
import { readAt, scratch } from "./hashing.ts";
import type { Pace } from "./pace.ts";
import { headerBytes, isIntact, type PackedChunk, readHeader } from "./pack.ts";

const DRAFT = ".draft";
const OPEN_PACKS = 32;

interface CachedPack {
  bytes: number;
  usedMs: number;
  /** The file's change time when its hashes were last found right. No write can keep that. */
  checkedAt?: number;
}

/** Packs that were fetched, in a folder of this machine. Nothing in it is trusted until its hash is checked. */
export class ChunkCache {
  readonly packs = new Map<string, CachedPack>();
  readonly #folder: string;
  readonly #index = new ChunkIndex();
  readonly #open = new Map<string, number>();

  constructor(folder: string) {
    this.#folder = folder;
    const names = statSync(folder, { throwIfNoEntry: false }) ? readdirSync(folder) : [];
    for (const name of names) {
      try {
        if (name.endsWith(DRAFT)) throw new Error("It was cut short.");
        const descriptor = this.#descriptorOf(name);
        const { size, mtimeMs } = fstatSync(descriptor);
        // The count of chunks is in the name, so that only the header is read.
        const header = readAt(descriptor, scratch.subarray(0, headerBytes(parseInt(name))), 0);
        this.#index.add(name, readHeader(header, size));
        this.packs.set(name, { bytes: size, usedMs: mtimeMs });
      } catch {
        this.remove(name);
      }
    }
    this.close();
  }

  /** The chunks must have been checked. */
  async add(pack: Buffer, chunks: PackedChunk[]): Promise<void> {
    const name = `${chunks.length}-${randomUUID()}`;
    const path = join(this.#folder, name);
    await mkdir(this.#folder, { recursive: true, mode: 0o700 });
    await writeFile(path + DRAFT, pack).catch((error: unknown) => {
      rmSync(path + DRAFT, { force: true });
      throw error;
    });
    await rename(path + DRAFT, path);
    this.#index.add(name, chunks);
    this.packs.set(name, { bytes: pack.length, usedMs: Date.now(), checkedAt: statSync(path).ctimeMs });
  }

  /** Those of the chunks that are not here and intact, each once. The rest count as just used. */
  async lacking<C extends { hash: string }>(chunks: C[], pace: Pace): Promise<C[]> {
    const sound = new Set<string>();
    const lacking = new Map<string, C>();
    for (const chunk of chunks) {
      let found = this.#index.find(chunk.hash);
      while (found && !sound.has(found.pack)) {
        if (this.#isSound(found.pack)) sound.add(found.pack);
        else this.remove(found.pack);
        if (pace.isDue) await pace.rest();
        found = this.#index.find(chunk.hash);
      }
      if (!found) lacking.set(chunk.hash, chunk);
    }
    return [...lacking.values()];
  }

  /** A file's chunk is good only until the next read. Call `close` after the last. */
  read(hash: string): Buffer {
    const found = this.#index.find(hash);
    if (found) {
      const into =
        found.size > scratch.length ? Buffer.allocUnsafe(found.size) : scratch.subarray(0, found.size);
      const bytes = readAt(this.#descriptorOf(found.pack), into, found.offset);
      if (bytes.length === found.size) return bytes;
    }
    throw new Error(`Fetched files have gone from ${this.#folder}.`);
  }

  remove(name: string): void {
    this.close();
    this.#index.remove(name);
    this.packs.delete(name);
    rmSync(join(this.#folder, name), { force: true, recursive: true });
  }

  /** Lets go of open files. The cache can still be used. */
  close(): void {
    for (const descriptor of this.#open.values()) closeSync(descriptor);
    this.#open.clear();
  }

  #isSound(name: string): boolean {
    const path = join(this.#folder, name);
    const cached = this.packs.get(name)!;
    const changedAt = statSync(path, { throwIfNoEntry: false })?.ctimeMs;
    if (changedAt === undefined) return false;
    if (changedAt !== cached.checkedAt) {
      const pack = readFileSync(path);
      if (!this.#index.packs.get(name)!.every((chunk) => isIntact(pack, chunk))) return false;
    }
    Object.assign(cached, { checkedAt: changedAt, usedMs: Date.now() });
    return true;
  }

  #descriptorOf(name: string): number {
    if (!this.#open.has(name)) {
      if (this.#open.size === OPEN_PACKS) this.close();
      this.#open.set(name, openSync(join(this.#folder, name), "r"));
    }
    return this.#open.get(name)!;
  }
}
