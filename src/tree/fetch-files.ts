import { closeSync, lstatSync, mkdirSync, mkdtempSync, openSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { ChunkCache } from "./chunk-cache.ts";
import { fetchContent, fetchEntries } from "./download.ts";
import { chunksOf, type Entry, type FileEntry, isFile, showPath } from "./entry.ts";
import { hashFile, readAt, scratch } from "./hashing.ts";
import { Pace } from "./pace.ts";
import { type Chunk, hashOf } from "./pack.ts";
import type { Transfer } from "./transfer.ts";
import { userCache } from "./user-cache.ts";
import { writeTree } from "./write-tree.ts";

/** The hashes of the file that is already at an entry's path, and whether that file needs no change. */
async function compare(
  root: string,
  file: FileEntry,
  pace: Pace,
): Promise<{ held: string[]; isSame: boolean }> {
  try {
    const stats = lstatSync(join(root, file.path));
    const held = (stats.isFile() && (await hashFile(join(root, file.path), stats.size, pace))) || [];
    const isAlike = stats.isFile() && ((stats.mode & 0o100) !== 0) === (file.executable ?? false);
    return { held, isSame: isAlike && stats.size === file.size && held.join() === file.chunks.join() };
  } catch {
    return { held: [], isSame: false };
  }
}

function readHeld(root: string, { hash, size }: Chunk, { path }: FileEntry, position: number): Buffer {
  const descriptor = openSync(join(root, path), "r");
  try {
    const bytes = readAt(descriptor, scratch.subarray(0, size), position);
    if (hashOf(bytes) === hash) return bytes;
    throw new Error(`${showPath(path)} changed while it was being fetched.`);
  } finally {
    closeSync(descriptor);
  }
}

/**
 * Writes a manifest's files under `root`, fetching only the chunks that differ from what is there, and
 * returns the entries that `wants` chose. What a broken-off call had fetched serves the next.
 */
export async function fetchFiles(
  manifest: string,
  root: string,
  transfer: Transfer,
  wants: (entry: Entry) => boolean = () => true,
): Promise<Entry[]> {
  const downloads = userCache("downloads") ?? mkdtempSync(join(tmpdir(), "muster-"));
  const folder = join(downloads, hashOf(`${manifest} ${resolve(root)}`));
  const cache = new ChunkCache(folder);
  const entries = (await fetchEntries(manifest, { ...transfer, cache })).filter(wants);

  const pace = new Pace(transfer.signal);
  const changed = new Map<FileEntry, string[]>();
  for (const file of entries.filter(isFile)) {
    const { held, isSame } = await compare(root, file, pace);
    if (!isSame) changed.set(file, held);
  }
  const needed = [...changed].flatMap(([file, held]) =>
    chunksOf(file).filter(({ hash }, at) => held[at] !== hash),
  );
  await fetchContent(manifest, needed, { ...transfer, cache });

  const fetched = new Set(needed.map(({ hash }) => hash));
  mkdirSync(root, { recursive: true });
  await writeTree(
    root,
    entries.filter((entry) => !isFile(entry) || changed.has(entry)),
    {
      ...transfer,
      replace: true,
      read: (chunk, file, position) =>
        fetched.has(chunk.hash) ? cache.read(chunk.hash) : readHeld(root, chunk, file, position),
    },
  ).finally(() => cache.close());
  rmSync(folder, { recursive: true, force: true });
  return entries;
}
