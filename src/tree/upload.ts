import { closeSync, openSync } from "node:fs";
import pMap from "p-map";
import type { MusterError } from "../client/error.ts";
import { FILE_LIMITS } from "../protocol/file-limits.ts";
import { BadTree, checkShape, chunksOf, type Entry, type FileEntry, isFile, showPath } from "./entry.ts";
import { hashFile, readAt } from "./hashing.ts";
import type { KnownHashes } from "./known-hashes.ts";
import type { Listing } from "./listing.ts";
import { byPath, encodeManifest } from "./manifest.ts";
import { Pace } from "./pace.ts";
import { PackBuffers } from "./pack-buffers.ts";
import { bytesIn, type Chunk, inPacks, isIntact, layOutPack } from "./pack.ts";
import { PACKS_AT_ONCE, progressOf, type Transfer } from "./transfer.ts";

/** One chunk and some room: under the 1 MB that nginx accepts by default. */
const SMALL_PACK_BYTES = 768 * 1024;
/** A link that takes this long for a small pack would not get a full one through in time. */
const SLOW_PACK_MS = 2000;
/** Rounds in which the server asks again for what it was just sent. */
const FRUITLESS_ROUNDS = 3;

export class ChangedMeanwhile extends BadTree {
  constructor(path: string) {
    super(`${showPath(path)} changed while it was being sent.`);
  }
}

/** A chunk of a file, or with `bytes` a part of the manifest. */
interface Piece extends Chunk {
  path: string;
  position: number;
  bytes?: Buffer;
}

function noticeRemoval(path: string, error: unknown): never {
  throw (error as NodeJS.ErrnoException).code === "ENOENT" ? new ChangedMeanwhile(path) : error;
}

async function entriesOf(listing: Listing, transfer: Transfer, known?: KnownHashes): Promise<Entry[]> {
  const pace = new Pace(transfer.signal);
  const advance = progressOf(transfer, "reading", listing.bytes);
  const entries: Entry[] = [...listing.others.values()];
  for (const file of listing.files.values()) {
    const { path, source, size } = file;
    let chunks = known?.find(file);
    if (chunks) advance(size);
    else {
      chunks = await hashFile(source, size, pace, advance).catch((error) => noticeRemoval(path, error));
      if (!chunks) throw new ChangedMeanwhile(path);
      known?.add(file, chunks);
    }
    const entry: FileEntry = { path, size, chunks };
    if (file.executable) entry.executable = true;
    if (file.log) entry.log = true;
    entries.push(entry);
  }
  known?.save();
  return entries;
}

class Upload {
  readonly #transfer: Transfer;
  readonly #listing: Listing;
  readonly #manifest: string;
  readonly #buffers = new PackBuffers();
  /** The first packs try the link. Full ones follow if it is quick, and until one is refused as too large. */
  #packBytes = SMALL_PACK_BYTES;
  #mayGrow = true;

  constructor(transfer: Transfer, listing: Listing, manifest: string) {
    this.#transfer = transfer;
    this.#listing = listing;
    this.#manifest = manifest;
  }

  async send(pieces: Piece[]): Promise<void> {
    const advance = progressOf(this.#transfer, "sending", bytesIn(pieces));
    // Grouped as a download groups them, so that the server can mostly hand its packs on as they are.
    const sendGroup = async (group: Piece[]): Promise<void> => {
      for (const pack of inPacks(group, this.#packBytes)) {
        await this.#buffers.lend((buffer) => this.#sendPack(pack, buffer));
        advance(bytesIn(pack));
      }
    };
    await pMap(inPacks(pieces), sendGroup, { concurrency: PACKS_AT_ONCE });
  }

  async #sendPack(pieces: Piece[], buffer?: Buffer): Promise<void> {
    const { client, pool, signal, retrySecs } = this.#transfer;
    const { pack, offsets } = layOutPack(pieces, buffer);
    pieces.forEach((piece, at) => this.#read(piece, pack.subarray(offsets[at], offsets[at]! + piece.size)));
    const startedMs = performance.now();
    try {
      await client.uploadChunks(this.#manifest, pack, { pool }, { signal, retrySecs });
      const isQuick = (performance.now() - startedMs) * SMALL_PACK_BYTES < SLOW_PACK_MS * pack.length;
      this.#packBytes = this.#mayGrow && isQuick ? FILE_LIMITS.packBytes : SMALL_PACK_BYTES;
    } catch (error) {
      // The server checks every hash, so they are worked out again here only to name the file.
      const changed = pieces.find((piece, at) => !isIntact(pack, { ...piece, offset: offsets[at]! }));
      if (changed) throw new ChangedMeanwhile(changed.path);
      const smaller = [...inPacks(pieces, SMALL_PACK_BYTES)];
      if ((error as MusterError).status !== 413 || smaller.length === 1) throw error;
      [this.#packBytes, this.#mayGrow] = [SMALL_PACK_BYTES, false];
      for (const part of smaller) await this.#sendPack(part);
    }
  }

  #read({ path, position, bytes }: Piece, into: Buffer): void {
    if (bytes) return void bytes.copy(into);
    let descriptor: number | undefined;
    try {
      descriptor = openSync(this.#listing.files.get(path)!.source, "r");
      if (readAt(descriptor, into, position).length < into.length) throw new ChangedMeanwhile(path);
    } catch (error) {
      noticeRemoval(path, error);
    } finally {
      if (descriptor !== undefined) closeSync(descriptor);
    }
  }
}

/** In the order of the manifest, so that neighbours share a pack. */
function piecesFor(missing: Set<string>, parts: Map<string, Buffer>, entries: Entry[]): Piece[] {
  const pieces: Piece[] = [];
  for (const [hash, bytes] of parts)
    if (missing.delete(hash)) pieces.push({ hash, size: bytes.length, path: "", position: 0, bytes });
  for (const entry of entries) {
    if (!isFile(entry) || !entry.chunks.some((hash) => missing.has(hash))) continue;
    chunksOf(entry).forEach(({ hash, size }, at) => {
      if (missing.delete(hash))
        pieces.push({ hash, size, path: entry.path, position: at * FILE_LIMITS.chunkBytes });
    });
  }
  return pieces;
}

/** Sends what the server lacks of these files, and returns the hash of their manifest. */
export async function uploadTree(listing: Listing, transfer: Transfer, known?: KnownHashes): Promise<string> {
  const { client, pool, signal, retrySecs } = transfer;
  const entries = (await entriesOf(listing, transfer, known)).sort(byPath);
  checkShape(entries);
  const { hash, parts } = encodeManifest(entries);
  const upload = new Upload(transfer, listing, hash);
  const sent = new Set<string>();
  // The server can name the pages once it has the root, and the chunks once it has the pages.
  for (let fruitless = 0; fruitless <= FRUITLESS_ROUNDS;) {
    const { missing } = await client.checkManifest(hash, { pool }, { signal, retrySecs });
    if (missing.length === 0) return hash;
    if (missing.every((each) => sent.has(each))) fruitless++;
    for (const each of missing) sent.add(each);
    await upload.send(piecesFor(new Set(missing), parts, entries));
  }
  throw new Error("The server keeps losing the files that it is sent: its log may say why.");
}
