// The lanes with the lowest heads in the whole pool, as the call found them. Its claims share one read.
import { list } from "../storage/redis.ts";
import { headsKey, loadHeads, storedHeadOf } from "../records/lanes.ts";

export interface BestHeads {
  lanes: string[];
  /** Lanes that are not among them began the call with no lower number than this. */
  horizon: number;
}

const COUNT = 100;

let best: BestHeads | undefined;

export function bestHeads(): BestHeads {
  if (best !== undefined) return best;
  const lanes = list("ZRANGE", headsKey, 0, COUNT - 1);
  loadHeads(lanes);
  best = { lanes, horizon: lanes.length < COUNT ? Infinity : storedHeadOf(lanes[COUNT - 1]!)! };
  return best;
}
