import pMap from "p-map";
import { FILE_LIMITS } from "../protocol/file-limits.ts";
import type { ChunkCache } from "./chunk-cache.ts";
import { checkShape, chunksOf, type Entry, isFile } from "./entry.ts";
import { checkTotals, decodePage, decodeRoot } from "./manifest.ts";
import { Pace } from "./pace.ts";
import { PackBuffers } from "./pack-buffers.ts";
import { bytesIn, type Chunk, inPacks, isIntact, type PackedChunk, readHeader } from "./pack.ts";
import { PACKS_AT_ONCE, progressOf, type Transfer } from "./transfer.ts";

export interface Download extends Transfer {
  cache: ChunkCache;
  /** Called before fetching, with the bytes that are about to be cached. */
  makeRoom?(bytes: number): Promise<void>;
}

function listedIn(pack: Buffer): PackedChunk[] {
  try {
    return readHeader(pack);
  } catch {
    return [];
  }
}

/** Fetches chunks of a manifest into the cache. A reply holds as many as fit in one pack. */
async function fetchChunks(
  manifest: string,
  hashes: string[],
  download: Download,
  into?: Buffer,
): Promise<void> {
  const { client, pool, signal, retrySecs, cache } = download;
  let verify = false;
  for (let left = hashes; left.length > 0;) {
    const request = { chunks: left.slice(0, FILE_LIMITS.packChunks), verify };
    const bytes = await client.downloadChunks(manifest, request, { pool }, { signal, retrySecs, into });
    const pack = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    const chunks = listedIn(pack);
    if (chunks.length > 0 && chunks.every((chunk, at) => chunk.hash === left[at] && isIntact(pack, chunk))) {
      await cache.add(pack, chunks);
      left = left.slice(chunks.length);
    } else if (verify) throw new Error("Files keep arriving damaged: they do not match their hashes.");
    // The server then checks its own copy, and drops it if that is the damaged one.
    else verify = true;
  }
}

async function fetchParts<Part>(
  manifest: string,
  hashes: string[],
  download: Download,
  decode: (part: Buffer) => Part,
): Promise<Part[]> {
  const { cache } = download;
  const pace = new Pace(download.signal);
  const lacking = await cache.lacking(
    hashes.map((hash) => ({ hash })),
    pace,
  );
  await fetchChunks(
    manifest,
    lacking.map(({ hash }) => hash),
    download,
  );
  const parts: Part[] = [];
  try {
    for (const hash of hashes) {
      if (pace.isDue) await pace.rest();
      parts.push(decode(cache.read(hash)));
    }
    return parts;
  } finally {
    cache.close();
  }
}

/** A manifest's entries, checked here whatever the server has checked. */
export async function fetchEntries(manifest: string, download: Download): Promise<Entry[]> {
  const [root] = await fetchParts(manifest, [manifest], download, decodeRoot);
  const entries = (await fetchParts(manifest, root!.pages, download, decodePage)).flat();
  checkTotals(root!, entries.length, bytesIn(entries.filter(isFile)));
  checkShape(entries);
  return entries;
}

/** Brings into the cache what it lacks of these chunks of a manifest. */
export async function fetchContent(manifest: string, chunks: Chunk[], download: Download): Promise<void> {
  const lacking = await download.cache.lacking(chunks, new Pace(download.signal));
  await download.makeRoom?.(bytesIn(lacking));
  const advance = progressOf(download, "fetching", bytesIn(lacking));
  const buffers = new PackBuffers();
  async function fetchPack(pack: Chunk[]): Promise<void> {
    const hashes = pack.map(({ hash }) => hash);
    await buffers.lend((buffer) => fetchChunks(manifest, hashes, download, buffer));
    advance(bytesIn(pack));
  }
  await pMap(inPacks(lacking), fetchPack, { concurrency: PACKS_AT_ONCE });
}

export const contentOf = (entries: Entry[]): Chunk[] => entries.filter(isFile).flatMap(chunksOf);
