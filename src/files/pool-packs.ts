import { randomBytes } from "node:crypto";
import pMap from "p-map";
import type { Logger } from "pino";
import type { FileCatalog, Usage } from "../store/file-catalog.ts";
import { ChunkIndex, type Location } from "../tree/chunk-index.ts";
import { Pace } from "../tree/pace.ts";
import { bytesIn, hashOf, headerBytes, layOutPack, type PackedChunk, readHeader } from "../tree/pack.ts";
import type { ObjectStore } from "./object-store.ts";

export const READS_AT_ONCE = 8;
export const PACK_NAME = /^(\d+)-(\d+)-[0-9a-f]{32}$/;

export interface Storage {
  objects: ObjectStore;
  catalog: FileCatalog;
  log: Logger;
}

function byPack(locations: Location[]): Location[][] {
  const groups = new Map<string, Location[]>();
  for (const location of locations) {
    if (!groups.has(location.pack)) groups.set(location.pack, []);
    groups.get(location.pack)!.push(location);
  }
  return [...groups.values()];
}

/** One pool's packs, and this server's index of the chunks in them. */
export class PoolPacks {
  readonly pool: string;
  readonly folder: string;
  readonly index = new ChunkIndex();
  readonly storage: Storage;
  /** The headers of packs that this server has just written. */
  readonly #written = new Map<string, PackedChunk[]>();
  #last = "0";
  #syncing: Promise<unknown> = Promise.resolve();
  #nextSync: Promise<void> | undefined;

  constructor(storage: Storage, storeId: string, pool: string) {
    this.storage = storage;
    this.pool = pool;
    this.folder = `${storeId}/pools/${pool}`;
  }

  get usage(): Usage {
    const usage = { bytes: 0, chunks: 0 };
    for (const name of this.index.packs.keys()) {
      const [, chunks, bytes] = PACK_NAME.exec(name)!;
      usage.chunks += Number(chunks);
      usage.bytes += Number(bytes);
    }
    return usage;
  }

  /** Brings the index up to how the catalog stood at some moment after this call. */
  sync(): Promise<void> {
    if (!this.#nextSync) {
      this.#nextSync = this.#syncing.then(() => ((this.#nextSync = undefined), this.#catchUp()));
      this.#syncing = this.#nextSync.catch(() => {});
    }
    return this.#nextSync;
  }

  /** The chunks must have been checked. They count once the catalog lists the pack, which is whole by then. */
  async add(pack: Buffer, chunks: PackedChunk[]): Promise<void> {
    const name = `${chunks.length}-${pack.length}-${randomBytes(16).toString("hex")}`;
    await this.storage.objects.put(`${this.folder}/${name}`, pack);
    this.#written.set(name, chunks);
    try {
      await this.storage.catalog.add(this.pool, name);
      await this.sync();
    } finally {
      this.#written.delete(name);
    }
  }

  /**
   * Calls `take` for each of these chunks that the pool has. With `verify`, a damaged one is
   * taken out of the store, so that the next upload brings it again.
   */
  async read(hashes: string[], verify: boolean, take: (hash: string, bytes: Buffer) => void): Promise<void> {
    const left = new Set(hashes);
    // The collector may move a chunk at any time.
    for (let tries = 0; left.size > 0 && tries < 3; tries++) {
      if (tries > 0) await this.sync();
      const locations = [...left].flatMap((hash) => this.index.find(hash) ?? []);
      if (tries > 0 && locations.length === 0) return;
      const readPack = async (wanted: Location[]): Promise<void> => {
        const found = await this.#readFromOnePack(wanted, verify);
        for (const [hash, bytes] of found ?? []) if (left.delete(hash)) take(hash, bytes);
        if (found?.size !== wanted.length) await this.#mend(wanted[0]!.pack, found !== undefined);
      };
      await pMap(byPack(locations), readPack, { concurrency: READS_AT_ONCE });
    }
  }

  /** These chunks as one pack. Undefined if some have gone. */
  async asPack(locations: Location[], verify: boolean): Promise<Buffer | undefined> {
    const name = locations[0]!.pack;
    const stored = this.index.packs.get(name);
    if (!verify && stored?.length === locations.length && stored.every((it, at) => it === locations[at])) {
      const length = headerBytes(stored.length) + bytesIn(stored);
      const whole = await this.storage.objects.get(`${this.folder}/${name}`, 0, length);
      if (whole?.length === length) return whole;
    }
    const { pack, offsets } = layOutPack(locations);
    const unfilled = new Map(locations.map(({ hash }, at) => [hash, offsets[at]!]));
    await this.read([...unfilled.keys()], verify, (hash, bytes) => {
      bytes.copy(pack, unfilled.get(hash));
      unfilled.delete(hash);
    });
    return unfilled.size === 0 ? pack : undefined;
  }

  /** Writes those of a pack's chunks that are intact to a new pack. */
  async copy(locations: Location[]): Promise<void> {
    const found = [...((await this.#readFromOnePack(locations, true)) ?? [])];
    if (found.length === 0) return;
    const { pack, offsets } = layOutPack(found.map(([hash, bytes]) => ({ hash, size: bytes.length })));
    found.forEach(([, bytes], at) => bytes.copy(pack, offsets[at]));
    await this.add(pack, readHeader(pack));
  }

  /** Takes out of the catalog the packs that the store no longer has, and returns the store's list. */
  async dropLost(): Promise<Map<string, number>> {
    await this.sync();
    const expected = [...this.index.packs.keys()];
    const objects = await this.storage.objects.list(this.folder);
    const modifiedMs = new Map(objects.map(({ name, modifiedMs }) => [name, modifiedMs]));
    await this.sync();
    const lost = expected.filter((name) => !modifiedMs.has(name) && this.index.packs.has(name));
    for (const name of lost) await this.#drop(name, "is not in the store");
    await this.sync();
    return modifiedMs;
  }

  async #readFromOnePack(wanted: Location[], verify: boolean): Promise<Map<string, Buffer> | undefined> {
    const start = wanted.reduce((least, { offset }) => Math.min(least, offset), Infinity);
    const end = wanted.reduce((most, { offset, size }) => Math.max(most, offset + size), 0);
    const span = await this.storage.objects.get(`${this.folder}/${wanted[0]!.pack}`, start, end - start);
    if (!span) return undefined;
    const found = new Map<string, Buffer>();
    for (const { hash, offset, size } of wanted) {
      const bytes = span.subarray(offset - start, offset - start + size);
      if (bytes.length === size && (!verify || hashOf(bytes) === hash)) found.set(hash, bytes);
    }
    return found;
  }

  async #mend(pack: string, exists: boolean): Promise<void> {
    await this.sync();
    const locations = this.index.packs.get(pack);
    if (!locations) return;
    if (!exists) return void (await this.dropLost());
    await this.copy(locations);
    await this.#drop(pack, "was damaged");
    await this.storage.objects.delete(`${this.folder}/${pack}`);
  }

  async #drop(pack: string, fault: string): Promise<void> {
    const { log, catalog, objects } = this.storage;
    log.warn({ store: objects.label, pool: this.pool, pack }, `a pack of files ${fault}`);
    await catalog.drop(this.pool, pack);
  }

  async #catchUp(): Promise<void> {
    const { catalog } = this.storage;
    const news = await catalog.packsAfter(this.pool, this.#last);
    await this.#load(news.added);
    this.#last = news.last;
    // If the index has all that the catalog has, then with the same count it has no more.
    const hasAll = news.added.every((name) => this.index.packs.has(name));
    if (hasAll && this.index.packs.size === news.count) return;
    const all = await catalog.packsAfter(this.pool, "0");
    const listed = new Set(all.added);
    const pace = new Pace();
    for (const name of this.index.packs.keys()) {
      if (!listed.has(name)) this.index.remove(name);
      if (pace.isDue) await pace.rest();
    }
    await this.#load(all.added);
    this.#last = all.last;
  }

  async #load(names: string[]): Promise<void> {
    const unknown = names.filter((name) => !this.index.packs.has(name));
    const load = async (name: string): Promise<void> => {
      const chunks = this.#written.get(name) ?? (await this.#readHeader(name));
      if (chunks) this.index.add(name, chunks);
      else await this.#drop(name, "cannot be read");
    };
    await pMap(unknown, load, { concurrency: 2 * READS_AT_ONCE });
  }

  /** Undefined for a pack that is gone or unreadable. It is not deleted: the fault may lie with a mount. */
  async #readHeader(name: string): Promise<PackedChunk[] | undefined> {
    const [, chunks, bytes] = PACK_NAME.exec(name)!.map(Number);
    const header = await this.storage.objects.get(`${this.folder}/${name}`, 0, headerBytes(chunks!));
    try {
      return header && readHeader(header, bytes);
    } catch {
      return undefined;
    }
  }
}
