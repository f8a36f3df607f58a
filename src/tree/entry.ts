import { FILE_LIMITS } from "../protocol/file-limits.ts";
import { show, showCount } from "../protocol/invalid.ts";
import type { Chunk } from "./pack.ts";

export interface FileEntry {
  path: string;
  size: number;
  /** The hash of each `chunkBytes` of it. An empty file has none. */
  chunks: string[];
  executable?: true;
  /** The whole log of an attempt, which dependents do not get. */
  log?: true;
}

export interface LinkEntry {
  path: string;
  link: string;
}

/** Only an empty directory needs an entry. */
export interface DirectoryEntry {
  path: string;
  directory: true;
}

export type Entry = FileEntry | LinkEntry | DirectoryEntry;

/** The fault lies with the files, so another try or another machine would do no better. */
export class BadTree extends Error {}

export const isFile = (entry: Entry): entry is FileEntry => "chunks" in entry;
export const isLog = (entry: Entry): boolean => "log" in entry;

/** Unlike `show`, it keeps the end of a long path. */
export const showPath = (path: string): string => JSON.stringify(path);

export const parentOf = (path: string): string => path.slice(0, Math.max(path.lastIndexOf("/"), 0));

export const isWithin = (path: string, folder: string): boolean =>
  folder === "." || path === folder || path.startsWith(`${folder}/`);

export const chunksOf = ({ chunks, size }: FileEntry): Chunk[] =>
  chunks.map((hash, at) => ({
    hash,
    size: Math.min(FILE_LIMITS.chunkBytes, size - at * FILE_LIMITS.chunkBytes),
  }));

const NOT_PLAIN = /(?:^|\/)\.{0,2}(?:\/|$)|[\0\p{Cs}]/u;
// There a backslash or a colon leads elsewhere.
const NOT_PLAIN_HERE = process.platform === "win32" ? /[\\:]/ : undefined;

const isPlain = (path: string): boolean => !NOT_PLAIN.test(path) && !NOT_PLAIN_HERE?.test(path);

export function checkPath(path: string): void {
  if (!isPlain(path)) throw new BadTree(`The path ${show(path)} must be relative, with no "." or "..".`);
  if (Buffer.byteLength(path) > FILE_LIMITS.pathBytes)
    throw new BadTree(
      `The path ${show(path)} is over the limit of ${showCount(FILE_LIMITS.pathBytes)} bytes.`,
    );
}

/**
 * Whether a link goes up no further than the top, and from there only down. A `..` later on could
 * follow another link, and so climb from somewhere else than it seems to.
 */
export function staysInside({ path, link }: LinkEntry): boolean {
  if (link === "" || link.startsWith("/") || Buffer.byteLength(link) > FILE_LIMITS.pathBytes) return false;
  const parts = link.split("/").filter((part) => part !== "" && part !== ".");
  const ups = parts.filter((part) => part === "..").length;
  return ups < path.split("/").length && parts.slice(ups).every(isPlain);
}

export function checkLimits(files: number, bytes: number): void {
  if (files > FILE_LIMITS.files)
    throw new BadTree(`There are over ${showCount(FILE_LIMITS.files)} files, which is the limit for a task.`);
  if (bytes > FILE_LIMITS.bytes)
    throw new BadTree(
      `The files have over ${FILE_LIMITS.bytes / 2 ** 30} GiB, which is the limit for a task.`,
    );
}

/** Refuses two entries of one path, and an entry under a file or a link. */
export function checkShape(entries: Entry[]): void {
  const byPath = new Map<string, Entry>();
  for (const entry of entries) {
    if (byPath.has(entry.path)) throw new BadTree(`The path ${showPath(entry.path)} is there twice.`);
    byPath.set(entry.path, entry);
  }
  const checked = new Set([""]);
  for (const { path } of entries) {
    for (let parent = parentOf(path); !checked.has(parent); parent = parentOf(parent)) {
      const entry = byPath.get(parent);
      if (entry && !("directory" in entry))
        throw new BadTree(`${showPath(path)} lies under ${showPath(parent)}, which is not a directory.`);
      checked.add(parent);
    }
  }
}
