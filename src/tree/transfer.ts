import type { MusterClient } from "../client/client.ts";

export type Stage = "reading" | "sending" | "fetching" | "writing";

/** What every step of moving a tree to or from a server is given. */
export interface Transfer {
  client: MusterClient;
  pool?: string;
  signal?: AbortSignal;
  /** How long to ride out an outage. */
  retrySecs?: number;
  onProgress?(stage: Stage, doneBytes: number, allBytes: number): void;
}

/** Enough to keep both ends at work. It also bounds the memory that a transfer takes. */
export const PACKS_AT_ONCE = 3;

/** Returns the function that tells of some more bytes done. */
export function progressOf(
  { onProgress }: Pick<Transfer, "onProgress">,
  stage: Stage,
  allBytes: number,
): (bytes: number) => void {
  let doneBytes = 0;
  return (bytes) => onProgress?.(stage, (doneBytes += bytes), allBytes);
}
