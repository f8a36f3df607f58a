import { LRUCache } from "lru-cache";
import type { Logger } from "pino";
import prettyBytes from "pretty-bytes";
import { FILE_LIMITS } from "../protocol/file-limits.ts";
import { showCount } from "../protocol/invalid.ts";
import { Problem } from "../protocol/problem.ts";
import type { FileCatalog, Usage } from "../store/file-catalog.ts";
import { BadTree, type Entry } from "../tree/entry.ts";
import { BadPack, bytesIn, inPacks, isIntact, readHeader } from "../tree/pack.ts";
import { Collection } from "./collector.ts";
import { hashesIn, Manifests, missingContent, type StoredManifest } from "./manifests.ts";
import type { ObjectStore } from "./object-store.ts";
import { PoolPacks, type Storage } from "./pool-packs.ts";
import { StoreIdentity } from "./store-identity.ts";

export interface FileSettings {
  objects: ObjectStore;
  /** The ceiling, for all pools together. */
  maxBytes?: number;
  /** No other server can share its Redis. */
  isOnlyServer?: boolean;
  /** How long after an upload its files last without a task that names them. */
  holdMs?: number;
}

interface FileStoreOptions extends FileSettings {
  catalog: FileCatalog;
  log: Logger;
  namedManifests(pool: string): Promise<Iterable<string>>;
}

const COLLECT_EVERY_MS = 5 * 60_000;
const COLLECT_WHEN_FULL_MS = 30_000;
/** This share of the store is only for pools that hold less than it, so that no pool locks out the others. */
const RESERVE = 0.1;
/** So that a reply stays under 4 MiB. */
const MISSING_PER_REPLY = 50_000;

export const filesMissing = (manifest: string): Problem =>
  new Problem("files_missing", `This pool does not have all the files of ${manifest}: upload them again.`);

/** Files by their content, apart for each pool. */
export class FileStore {
  readonly #options: Required<FileStoreOptions>;
  readonly #storage: Storage;
  readonly #identity: StoreIdentity;
  readonly #manifests = new Manifests();
  /** By store and pool. */
  readonly #pools = new LRUCache<string, PoolPacks>({ max: 2000 });
  /** Every hash that a manifest names, by pool and manifest. */
  readonly #members = new LRUCache<string, Set<string>>({
    maxSize: 500_000,
    sizeCalculation: (it) => it.size,
  });
  readonly #closing = new AbortController();
  readonly #timer = setInterval(() => this.#collectInTurn(0.9 * COLLECT_EVERY_MS), COLLECT_EVERY_MS).unref();
  #collecting: Promise<void> | undefined;
  #foundFullMs = -Infinity;

  constructor(options: FileStoreOptions) {
    const { maxBytes = FILE_LIMITS.storedBytes, isOnlyServer = false, holdMs = 10 * 60_000 } = options;
    this.#options = { ...options, maxBytes, isOnlyServer, holdMs };
    this.#storage = options;
    this.#identity = new StoreIdentity(options, isOnlyServer);
    // Logs at once if this store is the wrong one.
    this.#identity.find().catch(() => {});
  }

  /** Holds a manifest, and returns the hashes to upload next. With none it is whole. */
  missing(pool: string, manifest: string): Promise<string[]> {
    return this.#explaining(async () => {
      const { packs, usage } = await this.#hold(pool, manifest);
      await packs.sync();
      const stored = await this.#manifests.read(packs, manifest);
      if (stored.missingParts.length > 0) return stored.missingParts.slice(0, MISSING_PER_REPLY);
      const chunks = await missingContent(packs, stored);
      if (chunks.length > 0) await this.#checkRoom(packs, usage, bytesIn(chunks), chunks.length);
      return chunks.slice(0, MISSING_PER_REPLY).map(({ hash }) => hash);
    });
  }

  upload(pool: string, manifest: string, pack: Buffer): Promise<void> {
    return this.#explaining(async () => {
      const chunks = readHeader(pack);
      const damaged = chunks.find((chunk) => !isIntact(pack, chunk));
      if (damaged) throw new BadPack(`the chunk ${damaged.hash} does not match its hash`);
      if (new Set(chunks.map(({ hash }) => hash)).size < chunks.length)
        throw new BadPack("it has a chunk twice");
      const { packs, usage } = await this.#hold(pool, manifest);
      await packs.sync();
      if (chunks.every(({ hash }) => packs.index.find(hash))) return;
      await this.#checkRoom(packs, usage, pack.length, chunks.length);
      await packs.add(pack, chunks);
    });
  }

  /** A pack of as many of these chunks as fit, from the first on. `makeRoom` is told its size beforehand. */
  download(
    pool: string,
    manifest: string,
    { chunks, verify }: { chunks: string[]; verify: boolean },
    makeRoom: (bytes: number) => Promise<void>,
  ): Promise<Buffer> {
    return this.#explaining(async () => {
      const packs = await this.#packsWith(pool, manifest);
      const members = await this.#membersOf(packs, manifest);
      const wanted = [...new Set(chunks)];
      if (!wanted.every((hash) => members.has(hash)))
        throw new Problem("invalid_request", "chunks must all belong to the manifest.");
      const locations = wanted.flatMap((hash) => packs.index.find(hash) ?? []);
      if (locations.length < wanted.length) throw filesMissing(manifest);

      const [batch = []] = inPacks(locations);
      await makeRoom(bytesIn(batch));
      const pack = await packs.asPack(batch, verify);
      if (!pack) throw filesMissing(manifest);
      return pack;
    });
  }

  entries(pool: string, manifest: string): Promise<Entry[]> {
    return this.#explaining(async () => {
      const { pages } = await this.#readWhole(await this.#packsWith(pool, manifest), manifest);
      return [...pages.values()].flat();
    });
  }

  /** Frees what no task names. It runs by itself every few minutes, and when the store is full. */
  collect(): Promise<void> {
    return (this.#collecting ??= this.#collectAll().finally(() => (this.#collecting = undefined)));
  }

  async close(): Promise<void> {
    clearInterval(this.#timer);
    this.#closing.abort();
    this.#storage.objects.close();
    await this.#collecting?.catch(() => {});
  }

  async #collectAll(): Promise<void> {
    const storeId = await this.#identity.find();
    if (storeId === undefined) return;
    const { signal } = this.#closing;
    const setting = { ...this.#options, manifests: this.#manifests, signal };
    for (const pool of await this.#storage.catalog.pools()) {
      if (signal.aborted) return;
      await new Collection(this.#packsOf(storeId, pool), setting).run().catch(({ message: cause }: Error) => {
        if (!signal.aborted) this.#storage.log.warn({ pool, cause }, "unused files were not collected");
      });
    }
  }

  #collectInTurn(spanMs: number): void {
    // A server with the wrong store must not use up the turn. It has said so, as has one without Redis.
    void this.#identity
      .find()
      .then(async (id) => id && (await this.#storage.catalog.takeTurn(spanMs)) && this.collect())
      .catch(() => {});
  }

  #packsOf(storeId: string, pool: string): PoolPacks {
    const key = `${storeId} ${pool}`;
    if (!this.#pools.has(key)) this.#pools.set(key, new PoolPacks(this.#storage, storeId, pool));
    return this.#pools.get(key)!;
  }

  async #hold(pool: string, manifest: string): Promise<{ packs: PoolPacks; usage: Usage }> {
    for (;;) {
      const storeId = await this.#identity.claim();
      const usage = await this.#storage.catalog.hold(pool, storeId, manifest);
      if (usage) return { packs: this.#packsOf(storeId, pool), usage };
    }
  }

  async #packsWith(pool: string, manifest: string): Promise<PoolPacks> {
    const storeId = await this.#identity.find();
    const packs = storeId === undefined ? undefined : this.#packsOf(storeId, pool);
    await packs?.sync();
    if (!packs?.index.find(manifest)) throw filesMissing(manifest);
    return packs;
  }

  async #readWhole(packs: PoolPacks, manifest: string): Promise<StoredManifest> {
    const stored = await this.#manifests.read(packs, manifest);
    if (stored.missingParts.length > 0) throw filesMissing(manifest);
    return stored;
  }

  async #membersOf(packs: PoolPacks, manifest: string): Promise<Set<string>> {
    const key = `${packs.pool} ${manifest}`;
    let members = this.#members.get(key);
    if (!members) {
      const { parts, pages } = await this.#readWhole(packs, manifest);
      members = new Set([...parts, ...[...pages.values()].flatMap(hashesIn)]);
      this.#members.set(key, members);
    }
    return members;
  }

  async #checkRoom(packs: PoolPacks, usage: Usage, bytes: number, chunks: number): Promise<void> {
    const { maxBytes, objects } = this.#options;
    const size = (count: number): string => prettyBytes(count, { binary: true });
    const shareOf = (held: Usage): number =>
      Math.max((held.bytes + bytes) / maxBytes, (held.chunks + chunks) / FILE_LIMITS.storedChunks);
    let limit: string;
    if (usage.bytes + bytes > maxBytes) limit = `its ceiling of ${size(maxBytes)} (--files-max)`;
    else if (usage.chunks + chunks > FILE_LIMITS.storedChunks)
      limit = `its limit of ${showCount(FILE_LIMITS.storedChunks)} chunks`;
    else if (shareOf(usage) > 1 - RESERVE && shareOf(packs.usage) > RESERVE)
      limit = "nine tenths of its limits, and the rest is kept for pools that hold little";
    else if (bytes > (await objects.freeBytes())) limit = "the room on its disk";
    else return;
    if (performance.now() - this.#foundFullMs > COLLECT_WHEN_FULL_MS) {
      this.#foundFullMs = performance.now();
      this.collect().catch(() => {});
    }
    throw new Problem(
      "files_full",
      `The store of files holds ${size(usage.bytes)}, and ${size(bytes)} more would pass ${limit}. Send less, erase tasks, or keep them for less time.`,
    );
  }

  /** Turns every failure into a Problem. The store's own words go to the log alone. */
  async #explaining<T>(work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      if (error instanceof Problem) throw error;
      if (error instanceof BadTree) throw new Problem("invalid_request", error.message);
      if (error instanceof BadPack)
        throw new Problem("invalid_request", `The body is not a pack: ${error.message}.`);
      const { message, code } = error as NodeJS.ErrnoException;
      this.#storage.log.warn(
        { store: this.#storage.objects.label, cause: message || code },
        "the store of files failed",
      );
      if (code === "ENOSPC" || code === "EDQUOT")
        throw new Problem("files_full", "The disk of the store of files is full.");
      throw new Problem(
        "files_unavailable",
        "The store of files failed, and the server's log says why: try again.",
      );
    }
  }
}
