import { randomUUID } from "node:crypto";
import { lstatSync, mkdirSync, readdirSync, renameSync, statfsSync } from "node:fs";
import { join, resolve } from "node:path";
import { ChunkCache } from "../tree/chunk-cache.ts";
import { bytesIn, hashOf } from "../tree/pack.ts";
import { removeTaskDirectory } from "./remove-directory.ts";

const GIB = 2 ** 30;
const KEPT_FREE_SHARE = 0.1;
const MOST_KEPT_FREE_BYTES = 10 * GIB;
const MOST_FETCHED_BYTES = 20 * GIB;
/** A dimension has at most 256 values. */
const MOST_CACHES = 200;
const DISCARDED = "discarded-";

export interface StorageSetting {
  workDir: string;
  /** While the disk has less room than this, what was used longest ago goes. */
  keepFreeBytes?: number;
  /** The same, since the bot would otherwise refuse work for the sake of its caches. */
  minFreeBytes?: number;
}

interface Kept {
  usedMs: number;
  size: number;
  isCache: boolean;
  remove(): Promise<void> | void;
}

/** What a bot keeps between tasks: named caches, and the chunks that it has fetched. */
export class BotStorage {
  readonly #folder: string;
  readonly #setting: StorageSetting;
  #chunks: ChunkCache | undefined;
  /** When each task that still needs its chunks began to fetch. */
  readonly #fetchingSinceMs = new Set<{ ms: number }>();
  #trimming: Promise<void> = Promise.resolve();

  /** `identity` sets this bot apart from others with the same work directory. */
  constructor(identity: string, setting: StorageSetting) {
    const name = `muster-bot-${hashOf(`${process.getuid!()} ${identity}`).slice(0, 24)}`;
    this.#folder = join(resolve(setting.workDir), name);
    this.#setting = setting;
  }

  /** Those that no task has at present. */
  cacheNames(): string[] {
    return this.#isOurs() ? readdirSync(this.#open("caches")).slice(0, MOST_CACHES) : [];
  }

  /** Where a cache lies while no task has it. */
  placeOf(cache: string): string {
    return join(this.#open("caches"), cache);
  }

  /** Chunks that `use` asks for stay until it ends. */
  async withChunks<T>(use: (cache: ChunkCache) => Promise<T>): Promise<T> {
    const cache = this.#chunkCache();
    const since = { ms: Date.now() };
    this.#fetchingSinceMs.add(since);
    return use(cache).finally(() => (this.#fetchingSinceMs.delete(since), cache.close()));
  }

  /** Moved aside first, so that a half-removed cache is never taken for a whole one. */
  async discard(cache: string): Promise<void> {
    const aside = join(this.#folder, DISCARDED + randomUUID());
    if (!lstatSync(this.placeOf(cache), { throwIfNoEntry: false })) return;
    renameSync(this.placeOf(cache), aside);
    await removeTaskDirectory(aside);
  }

  /** Removes what was used longest ago, until the disk has room for `neededBytes` and its reserve. */
  trim(neededBytes = 0): Promise<void> {
    const trimmed = this.#trimming.then(() => this.#trim(neededBytes));
    // What cannot be removed shows as a full disk.
    return (this.#trimming = trimmed.catch(() => {}));
  }

  async #trim(neededBytes: number): Promise<void> {
    if (!this.#isOurs()) return;
    for (const name of readdirSync(this.#folder))
      if (name.startsWith(DISCARDED)) await removeTaskDirectory(join(this.#folder, name));
    const kept = this.#kept();
    let fetchedBytes = bytesIn(kept);
    let caches = kept.filter(({ isCache }) => isCache).length;
    let isShort = this.#isShort(neededBytes);
    for (const item of kept) {
      const isOverLimit = item.isCache ? caches > MOST_CACHES : fetchedBytes > MOST_FETCHED_BYTES;
      if (!isShort && !isOverLimit) continue;
      await item.remove();
      fetchedBytes -= item.size;
      caches -= Number(item.isCache);
      isShort = this.#isShort(neededBytes);
    }
  }

  #kept(): Kept[] {
    const chunks = this.#chunkCache();
    const isNeeded = (usedMs: number): boolean => [...this.#fetchingSinceMs].some(({ ms }) => usedMs >= ms);
    const packs = [...chunks.packs].map(([name, pack]) => ({
      usedMs: pack.usedMs,
      size: pack.bytes,
      isCache: false,
      remove: () => void (isNeeded(pack.usedMs) || chunks.remove(name)),
    }));
    const caches = readdirSync(this.#open("caches")).map((name) => ({
      usedMs: lstatSync(this.placeOf(name)).mtimeMs,
      size: 0,
      isCache: true,
      remove: () => this.discard(name),
    }));
    return [...packs, ...caches].sort((left, right) => left.usedMs - right.usedMs);
  }

  #isShort(neededBytes: number): boolean {
    const { bsize, blocks, bavail, files, ffree } = statfsSync(this.#folder);
    const { keepFreeBytes = Math.min(bsize * blocks * KEPT_FREE_SHARE, MOST_KEPT_FREE_BYTES) } =
      this.#setting;
    const reserve = Math.max(keepFreeBytes, this.#setting.minFreeBytes ?? 0);
    return bsize * bavail < reserve + neededBytes || ffree < (files * KEPT_FREE_SHARE) / 2;
  }

  #chunkCache(): ChunkCache {
    const folder = this.#open("chunks");
    return (this.#chunks ??= new ChunkCache(folder));
  }

  /** The name can be foreseen, and in /tmp anybody could have made it first. */
  #isOurs(): boolean {
    try {
      const stats = lstatSync(this.#folder, { throwIfNoEntry: false });
      return !!stats?.isDirectory() && stats.uid === process.getuid!() && (stats.mode & 0o022) === 0;
    } catch {
      return false;
    }
  }

  #open(name: string): string {
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    if (!this.#isOurs())
      throw new Error(`${this.#folder} is not this user's alone: remove it, or use another --work-dir.`);
    mkdirSync(join(this.#folder, name), { recursive: true });
    return join(this.#folder, name);
  }
}
