import { closeSync, openSync, readSync } from "node:fs";
import { FILE_LIMITS } from "../protocol/file-limits.ts";
import type { Pace } from "./pace.ts";
import { hashOf } from "./pack.ts";

/** Shared by all, so it must be used before the next `await`. */
export const scratch = Buffer.allocUnsafe(FILE_LIMITS.chunkBytes);

/** Fills `into` unless the file ends first, and returns the part that was filled. */
export function readAt(descriptor: number, into: Buffer, position: number): Buffer {
  let filled = 0;
  for (let got = -1; got !== 0 && filled < into.length; filled += got)
    got = readSync(descriptor, into, filled, into.length - filled, position + filled);
  return into.subarray(0, filled);
}

/** The hashes of a file's chunks. Undefined if it has shrunk below `size`. */
export async function hashFile(
  source: string,
  size: number,
  pace: Pace,
  onBytes?: (bytes: number) => void,
): Promise<string[] | undefined> {
  const hashes: string[] = [];
  const descriptor = openSync(source, "r");
  try {
    for (let at = 0; at < size; at += scratch.length) {
      if (pace.isDue) await pace.rest();
      const wanted = Math.min(scratch.length, size - at);
      const bytes = readAt(descriptor, scratch.subarray(0, wanted), at);
      if (bytes.length < wanted) return undefined;
      hashes.push(hashOf(bytes));
      onBytes?.(wanted);
    }
    return hashes;
  } finally {
    closeSync(descriptor);
  }
}
