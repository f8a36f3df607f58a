// In a fair pool the best priority goes first; within it, the owner with the least running cost for its
// weight; then the one served longest ago.
import { PRIORITY_STEP, priorityFloor } from "../../rules/queue-number.ts";
import { heads, joins, lowestLane } from "../records/lanes.ts";
import { type Owner, pool, settings } from "../records/pool.ts";
import { setTimer, TIMER } from "../records/timers.ts";
import { now } from "../storage/call.ts";
import { defineTable, find, prefetch, remove, save } from "../storage/table.ts";

/** An owner that has run nothing for this long is as good as new. */
const FORGET_AFTER_MS = 3_600_000;

export const owners = defineTable<Owner>(
  "owners",
  ({ used, turn, servedAt }) => struct.pack("<ddd", used, turn, servedAt),
  (packed) => {
    const [used, turn, servedAt] = struct.unpack<[number, number, number]>("<ddd", packed);
    return { used, turn, servedAt };
  },
);

export interface Share {
  owner: Owner;
  weight: number;
}

const sharesByLane = new LuaMap<string, Share>();

export function ownerNameOf(lane: string): string {
  return string.match(lane, ".*\t(.*)") ?? "";
}

function ownerNamed(name: string): Owner {
  if (name === "") return pool.anonymous;
  let owner = find(owners, name);
  if (owner === undefined) {
    owner = { used: 0, turn: 0, servedAt: 0 };
    owners.records.set(name, owner);
  }
  return owner;
}

function loadShares(lanes: string[]): void {
  const missing = lanes.filter((lane) => sharesByLane.get(lane) === undefined);
  const names = missing.map((lane) => ownerNameOf(lane));
  prefetch(owners, names);
  const { weights } = settings.policy;
  for (const at of $range(1, missing.length)) {
    const name = names[at - 1]!;
    sharesByLane.set(missing[at - 1]!, { owner: ownerNamed(name), weight: weights[name] ?? 1 });
  }
}

export function shareOf(lane: string): Share {
  if (sharesByLane.get(lane) === undefined) loadShares([lane]);
  return sharesByLane.get(lane)!;
}

function goesFirst(left: Share, leftNumber: number, right: Share, rightNumber: number): boolean {
  const lead = right.owner.used / right.weight - left.owner.used / left.weight;
  if (lead !== 0) return lead > 0;
  return left.owner.turn === right.owner.turn ? leftNumber < rightNumber : left.owner.turn < right.owner.turn;
}

export function outranksFairly(lane: string, number: number, other: string, otherNumber: number): boolean {
  if (priorityFloor(number) !== priorityFloor(otherNumber)) return number < otherNumber;
  return goesFirst(shareOf(lane), number, shareOf(other), otherNumber);
}

/** The lanes of a list whose heads had its best priority. That holds until a task joins a lane. */
interface Contenders {
  lanes: string[];
  shares: Share[];
  nextPriority: number;
  joins: number;
}

const contendersByList = new LuaMap<string[], Contenders>();

function contendersAmong(all: string[], lowest: number): Contenders {
  const nextPriority = priorityFloor(lowest) + PRIORITY_STEP;
  const lanes = all.filter((lane) => heads.get(lane) !== false && (heads.get(lane) as number) < nextPriority);
  loadShares(lanes);
  return { lanes, shares: lanes.map((lane) => sharesByLane.get(lane)!), nextPriority, joins: joins.count };
}

function fairestOf({ lanes, shares, nextPriority }: Contenders): string | undefined {
  let best: string | undefined;
  let bestShare: Share | undefined;
  let bestNumber = 0;
  let bestLoad = Infinity;
  let bestTurn = Infinity;
  for (const at of $range(1, lanes.length)) {
    const share = shares[at - 1]!;
    const owner = share.owner;
    const load = owner.used / share.weight;
    // Most are ruled out here, without a call.
    if (load < bestLoad || (load === bestLoad && owner.turn <= bestTurn)) {
      const number = heads.get(lanes[at - 1]!)!;
      if (
        number !== false &&
        number < nextPriority &&
        (bestShare === undefined || goesFirst(share, number, bestShare, bestNumber))
      ) {
        best = lanes[at - 1];
        bestShare = share;
        bestNumber = number;
        bestLoad = load;
        bestTurn = owner.turn;
      }
    }
  }
  return best;
}

/** The lane whose turn it is, among those whose heads are known. */
export function fairestLane(lanes: string[]): string | undefined {
  const known = contendersByList.get(lanes);
  const next = known?.joins === joins.count ? fairestOf(known) : undefined;
  if (next !== undefined) return next;
  const lowest = lowestLane(lanes);
  if (lowest === undefined) return undefined;
  const contenders = contendersAmong(lanes, heads.get(lowest) as number);
  contendersByList.set(lanes, contenders);
  return fairestOf(contenders);
}

/** Running cost is counted in every pool, so that it is right at once when a pool turns fair. */
export function chargeOwner(name: string | undefined, cost: number): void {
  const owner = name === undefined ? pool.anonymous : ownerNamed(name);
  if (name !== undefined) {
    if (owner.servedAt === 0) setTimer(TIMER.owner, name, now + FORGET_AFTER_MS);
    save(owners, name, owner);
  }
  owner.used += cost;
  owner.servedAt = now;
  if (cost > 0) owner.turn = pool.placements;
}

export function forgetOwnerIfIdle(name: string): void {
  const owner = find(owners, name);
  if (owner === undefined) return;
  if (owner.used > 0 || owner.servedAt + FORGET_AFTER_MS > now)
    setTimer(TIMER.owner, name, now + FORGET_AFTER_MS);
  else remove(owners, name);
}
