// Finds the lane whose turn it is. The first question about a list of lanes is answered by looking at those of
// the best priority. For further ones, the list is kept in order.
import type { Policy } from "../../rules/policy.ts";
import { PRIORITY_STEP, priorityFloor } from "../../rules/queue-number.ts";
import { heads, improvedLanes, lowestLane } from "../records/lanes.ts";
import { relievedOwners } from "../records/owners.ts";
import { settings } from "../records/pool.ts";
import { heapPop, heapPush, heapReplaceFirst } from "../storage/heap.ts";
import { loadOwnersOf, ownerNameOf, type Rank, rankOf, ranksAbove } from "./fair-share.ts";

/** A lane is ranked again at once when it may have risen, and otherwise only when it comes first. */
interface Turns {
  policy: Policy;
  heap: Rank[];
  latest: LuaMap<string, Rank>;
  /** Each owner's lanes, as a chain. */
  firstLane: LuaMap<string, string>;
  nextLane: LuaMap<string, string | false>;
  /** How much of the list, of `improvedLanes` and of `relievedOwners` it has taken in. */
  listed: number;
  improved: number;
  relieved: number;
}

const turnsByList = new LuaMap<string[], Turns | false>();

function fairestOfBestPriority(lanes: string[]): string | undefined {
  const lowest = lowestLane(lanes);
  if (lowest === undefined) return undefined;
  const nextPriority = priorityFloor(heads.get(lowest) as number) + PRIORITY_STEP;
  const contenders: string[] = [];
  for (const lane of lanes) {
    const number = heads.get(lane)!;
    if (number !== false && number < nextPriority) contenders.push(lane);
  }
  loadOwnersOf(contenders);
  let best: Rank | undefined;
  for (const lane of contenders) {
    const rank = rankOf(lane, heads.get(lane) as number);
    if (best === undefined || ranksAbove(rank, best)) best = rank;
  }
  return best!.lane;
}

function rankAgain({ heap, latest }: Turns, lane: string): void {
  const number = heads.get(lane)!;
  if (number === false) return;
  const rank = rankOf(lane, number);
  latest.set(lane, rank);
  heapPush(heap, rank, ranksAbove);
}

function catchUp(turns: Turns, lanes: string[]): void {
  const { firstLane, nextLane } = turns;
  for (const at of $range(turns.listed + 1, lanes.length)) {
    const lane = lanes[at - 1]!;
    if (nextLane.get(lane) === undefined) {
      const owner = ownerNameOf(lane);
      nextLane.set(lane, firstLane.get(owner) ?? false);
      firstLane.set(owner, lane);
      rankAgain(turns, lane);
    }
  }
  for (const at of $range(turns.improved + 1, improvedLanes.length)) {
    if (nextLane.get(improvedLanes[at - 1]!) !== undefined) rankAgain(turns, improvedLanes[at - 1]!);
  }
  for (const at of $range(turns.relieved + 1, relievedOwners.length)) {
    let lane = firstLane.get(relievedOwners[at - 1]!) ?? false;
    for (; lane !== false; lane = nextLane.get(lane as string)!) rankAgain(turns, lane as string);
  }
  turns.listed = lanes.length;
  turns.improved = improvedLanes.length;
  turns.relieved = relievedOwners.length;
}

function firstOf({ heap, latest }: Turns): string | undefined {
  for (let first = heap[0]; first !== undefined; first = heap[0]) {
    const { lane } = first;
    const number = heads.get(lane)!;
    if (number === false || latest.get(lane) !== first) heapPop(heap, ranksAbove);
    else {
      const rank = rankOf(lane, number);
      if (!ranksAbove(first, rank)) return lane;
      latest.set(lane, rank);
      heapReplaceFirst(heap, rank, ranksAbove);
    }
  }
  return undefined;
}

function startTurns(lanes: string[]): Turns {
  loadOwnersOf(lanes);
  return {
    policy: settings.policy,
    heap: [],
    latest: new LuaMap(),
    firstLane: new LuaMap(),
    nextLane: new LuaMap(),
    listed: 0,
    improved: improvedLanes.length,
    relieved: relievedOwners.length,
  };
}

/** Among lanes whose heads are known. The list may grow between questions. */
export function fairestLane(lanes: string[]): string | undefined {
  const known = turnsByList.get(lanes);
  if (known === undefined) {
    turnsByList.set(lanes, false);
    return fairestOfBestPriority(lanes);
  }
  const turns = known !== false && known.policy === settings.policy ? known : startTurns(lanes);
  turnsByList.set(lanes, turns);
  catchUp(turns, lanes);
  return firstOf(turns);
}
