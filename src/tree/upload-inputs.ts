import { KnownHashes } from "./known-hashes.ts";
import { listInputs } from "./list-inputs.ts";
import type { Transfer } from "./transfer.ts";
import { ChangedMeanwhile, uploadTree } from "./upload.ts";

const TRIES = 3;

export interface InputOptions extends Transfer {
  /** What the paths start from, and so what the task's directory stands for. Default: the current one. */
  directory?: string;
}

/** Sends files and folders as they stand, and returns the hash for a task's `inputs`. */
export async function uploadInputs(paths: string[], options: InputOptions): Promise<string> {
  for (let tries = 1; ; tries++) {
    const listedMs = Date.now();
    const listing = listInputs(options.directory ?? ".", paths);
    const known = new KnownHashes(JSON.stringify([listing.root, paths]), listedMs, tries === 1);
    try {
      return await uploadTree(listing, options, known);
    } catch (error) {
      if (!(error instanceof ChangedMeanwhile) || tries === TRIES) throw error;
    }
  }
}
