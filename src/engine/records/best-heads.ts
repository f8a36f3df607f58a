// The lanes with the lowest heads in the whole pool, as the call found them. Its claims share one read.
import { list } from "../storage/redis.ts";
import { heads, headsKey, noteHead } from "./lanes.ts";

export interface BestHeads {
  lanes: string[];
  numbers: number[];
  /** Lanes that are not among them began the call with no lower number than this. */
  horizon: number;
}

const COUNT = 100;

let best: BestHeads | undefined;

export function bestHeads(): BestHeads {
  if (best !== undefined) return best;
  const pairs = list("ZRANGE", headsKey, 0, COUNT - 1, "WITHSCORES");
  best = { lanes: [], numbers: [], horizon: Infinity };
  for (const at of $range(1, pairs.length / 2)) {
    const lane = pairs[at * 2 - 2]!;
    const score = pairs[at * 2 - 1]!;
    best.lanes[at - 1] = lane;
    best.numbers[at - 1] = tonumber(score)!;
    if (heads.get(lane) === undefined) noteHead(lane, score);
  }
  best.horizon = best.numbers[COUNT - 1] ?? Infinity;
  return best;
}
