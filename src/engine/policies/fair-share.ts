// In a fair pool the best priority goes first; within it, the owner with the least running cost for its
// weight; then the one served longest ago.
import { priorityFloor } from "../../rules/queue-number.ts";
import { ownerNamed, owners } from "../records/owners.ts";
import { settings } from "../records/pool.ts";
import { prefetch } from "../storage/table.ts";

/** The rank of a place in a lane, as it was when this was made. */
export interface Rank {
  lane: string;
  priority: number;
  load: number;
  turn: number;
  number: number;
}

const ownerNames = new LuaMap<string, string>();

export function ownerNameOf(lane: string): string {
  let name = ownerNames.get(lane);
  if (name === undefined) {
    name = string.match(lane, ".*\t(.*)") ?? "";
    ownerNames.set(lane, name);
  }
  return name;
}

export function loadOwnersOf(lanes: string[]): void {
  const names: string[] = [];
  for (const lane of lanes) names.push(ownerNameOf(lane));
  prefetch(owners, names);
}

export function weightOf(owner: string): number {
  return settings.policy.weights[owner] ?? 1;
}

export function rankOf(lane: string, number: number): Rank {
  const name = ownerNameOf(lane);
  const { used, turn } = ownerNamed(name);
  return { lane, priority: priorityFloor(number), load: used / weightOf(name), turn, number };
}

export function ranksAbove(left: Rank, right: Rank): boolean {
  if (left.priority !== right.priority) return left.priority < right.priority;
  if (left.load !== right.load) return left.load < right.load;
  return left.turn === right.turn ? left.number < right.number : left.turn < right.turn;
}
