// Whose turn it is, by the pool's order.
import { lowestLane } from "../records/lanes.ts";
import { settings } from "../records/pool.ts";
import { rankOf, ranksAbove } from "./fair-share.ts";
import { fairestLane } from "./fair-turns.ts";

export function outranks(lane: string, number: number, other: string, otherNumber: number): boolean {
  if (settings.policy.order === "fair") return ranksAbove(rankOf(lane, number), rankOf(other, otherNumber));
  return number < otherNumber;
}

/** The lane with the next task, among lanes whose heads are known. */
export function nextLane(lanes: string[]): string | undefined {
  return settings.policy.order === "fair" ? fairestLane(lanes) : lowestLane(lanes);
}
