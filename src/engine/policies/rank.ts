// Whose turn it is, by the pool's order.
import { heads } from "../records/lanes.ts";
import { settings } from "../records/pool.ts";
import { fairestLane, outranksFairly } from "./fair-share.ts";

export function outranks(lane: string, number: number, other: string, otherNumber: number): boolean {
  if (settings.policy.order === "fair") return outranksFairly(lane, number, other, otherNumber);
  return number < otherNumber;
}

/** The lane with the next task, among lanes whose heads are known. */
export function nextLane(lanes: string[]): string | undefined {
  let best: string | undefined;
  let lowest = Infinity;
  for (const at of $range(1, lanes.length)) {
    const number = heads.get(lanes[at - 1]!)!;
    if (number !== false && number < lowest) {
      best = lanes[at - 1];
      lowest = number;
    }
  }
  if (best === undefined || lanes.length === 1 || settings.policy.order !== "fair") return best;
  return fairestLane(lanes, lowest);
}
