// A manifest lists a tree. Its root names pages, and each page lists some entries. All are JSON, and are
// stored as chunks, so that an edit makes one new page and a new root.
import { crc32 } from "node:zlib";
import { FILE_LIMITS } from "../protocol/file-limits.ts";
import { isHash } from "../protocol/file-names.ts";
import { isRecord } from "../protocol/names.ts";
import { BadTree, checkLimits, checkPath, type Entry, isFile, showPath, staysInside } from "./entry.ts";
import { bytesIn, hashOf } from "./pack.ts";

const USUAL_PAGE_ENTRIES = 128;
const FULL_PAGE_CHARS = 128 * 1024;

export interface Root {
  files: number;
  bytes: number;
  pages: string[];
}

export interface EncodedManifest {
  hash: string;
  /** The root and the pages, by hash. */
  parts: Map<string, Buffer>;
}

export const byPath = (left: { path: string }, right: { path: string }): number =>
  left.path < right.path ? -1 : 1;

export function encodeManifest(entries: Entry[]): EncodedManifest {
  const parts = new Map<string, Buffer>();
  function addPart(value: unknown): string {
    const bytes = Buffer.from(JSON.stringify(value));
    const hash = hashOf(bytes);
    parts.set(hash, bytes);
    return hash;
  }

  const pages: string[] = [];
  let page: Entry[] = [];
  let chars = 0;
  for (const entry of entries.toSorted(byPath)) {
    page.push(entry);
    chars += entry.path.length + (isFile(entry) ? 64 * entry.chunks.length : 0);
    // The path decides where a page ends, so that a new file does not shift the pages after it.
    if (crc32(entry.path) % USUAL_PAGE_ENTRIES !== 0 && chars < FULL_PAGE_CHARS) continue;
    pages.push(addPart(page));
    [page, chars] = [[], 0];
  }
  if (page.length > 0) pages.push(addPart(page));
  const root: Root = { files: entries.length, bytes: bytesIn(entries.filter(isFile)), pages };
  return { hash: addPart(root), parts };
}

function parsePart(bytes: Buffer): unknown {
  try {
    return JSON.parse(bytes.toString());
  } catch {
    // The parser's own message would quote the content.
    throw new BadTree("A manifest's root and pages must be JSON.");
  }
}

const isCount = (value: unknown): value is number => Number.isSafeInteger(value) && (value as number) >= 0;
const areHashes = (value: unknown): value is string[] => Array.isArray(value) && value.every(isHash);

export function decodeRoot(part: Buffer): Root {
  const root = parsePart(part);
  const { files, bytes, pages } = isRecord(root) ? root : ({} as Record<string, unknown>);
  if (!isCount(files) || !isCount(bytes) || !areHashes(pages))
    throw new BadTree("A manifest's root must have the numbers `files` and `bytes`, and the hashes `pages`.");
  checkLimits(files, bytes);
  return { files, bytes, pages };
}

function readEntry(value: unknown): Entry {
  if (!isRecord(value) || typeof value.path !== "string")
    throw new BadTree("Each entry of a manifest must have a `path`.");
  const { path, link, size, chunks } = value;
  checkPath(path);
  if (value.directory === true) return { path, directory: true };
  if (typeof link === "string") {
    if (staysInside({ path, link })) return { path, link };
    throw new BadTree(`The link ${showPath(path)} leads out of the tree.`);
  }
  if (!isCount(size) || !areHashes(chunks) || chunks.length !== Math.ceil(size / FILE_LIMITS.chunkBytes))
    throw new BadTree(
      `${showPath(path)} must have a \`size\`, and in \`chunks\` a hash for each ${FILE_LIMITS.chunkBytes} bytes.`,
    );
  const file: Entry = { path, size, chunks };
  if (value.executable === true) file.executable = true;
  if (value.log === true) file.log = true;
  return file;
}

export function decodePage(part: Buffer): Entry[] {
  const page = parsePart(part);
  if (!Array.isArray(page) || page.length === 0)
    throw new BadTree("A manifest's page must be a list of entries.");
  return page.map(readEntry);
}

/** The limits were checked on the root's word, so its pages must bear it out. */
export function checkTotals(root: Root, files: number, bytes: number): void {
  if (files !== root.files || bytes !== root.bytes)
    throw new BadTree("A manifest's `files` and `bytes` must be the totals of its pages.");
}
