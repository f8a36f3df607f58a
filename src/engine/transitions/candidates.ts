// The lanes that a claim must consider. Its server lists those that it knows the bot to match; the engine
// adds any that have opened since, so that a stale mirror cannot break the order.
import { type Profile, serves } from "../../rules/profile.ts";
import { parseProfile } from "../policies/groups.ts";
import { CHANGE, unseenCount, unseenPage } from "../records/changes.ts";
import { changedLanes, heads, headsKey, loadHeads, noteHead, traitsOf, wasEmpty } from "../records/lanes.ts";
import { needsOf } from "../records/queue.ts";
import { spend } from "../storage/budget.ts";
import { call } from "../storage/call.ts";
import { list } from "../storage/redis.ts";
import type { Claim } from "../wire/writes.ts";

export interface Candidates {
  lanes: string[];
  /** Lanes that were left out may have tasks from this number on. */
  horizon: number;
}

const MOST_TO_MATCH = 300;
const BEST_HEADS = 200;

let unseenLanes: string[] | undefined;
/** How many of the lanes that this call changed have been considered for that list. */
let lanesChecked = 0;
let best: Candidates | undefined;

export function profileOf(claim: Claim): Profile {
  const { digest, profile } = call.kinds[claim.kind]!;
  return parseProfile(digest, () => profile);
}

/** Undefined if the server is too far behind for the engine to make up the difference. */
function lanesNewToServer(): string[] | undefined {
  if (unseenLanes === undefined) {
    if (!call.known.whole || unseenPage().length !== unseenCount()) return undefined;
    unseenLanes = unseenPage()
      .filter((entry) => entry.startsWith(CHANGE.lane))
      .map((entry) => entry.substring(1));
  }
  if (lanesChecked < changedLanes.length) loadHeads(changedLanes);
  for (; lanesChecked < changedLanes.length; lanesChecked++) {
    if (wasEmpty(changedLanes[lanesChecked]!)) unseenLanes.push(changedLanes[lanesChecked]!);
  }
  return unseenLanes;
}

/** For a bot that matches too many lanes to list: its next task is very likely among the pool's best. */
function bestLanes(): Candidates {
  if (best !== undefined) return best;
  const pairs = list("ZRANGE", headsKey, 0, BEST_HEADS - 1, "WITHSCORES");
  best = {
    lanes: [],
    horizon: pairs.length < BEST_HEADS * 2 ? Infinity : tonumber(pairs[pairs.length - 1])!,
  };
  for (const at of $range(1, pairs.length, 2)) {
    const lane = pairs[at - 1]!;
    best.lanes.push(lane);
    if (heads.get(lane) === undefined) noteHead(lane, pairs[at]!);
  }
  return best;
}

export function candidatesFor(claim: Claim): Candidates | undefined {
  const listed = call.kinds[claim.kind]!.lanes;
  const unmatched = listed === undefined ? bestLanes().lanes.concat(changedLanes) : lanesNewToServer();
  if (unmatched === undefined || (listed !== undefined && unmatched.length > MOST_TO_MATCH)) return undefined;

  let lanes = listed ?? [];
  if (claim.ownLanes !== undefined) lanes = lanes.concat(claim.ownLanes);
  if (unmatched.length > 0) {
    const profile = profileOf(claim);
    lanes = lanes.concat(
      unmatched.filter(
        (lane) => heads.get(lane) !== false && serves(needsOf(traitsOf(lane).queue), profile, claim.bot),
      ),
    );
  }
  if (claim.queue !== undefined) lanes = lanes.filter((lane) => lane.startsWith(claim.queue!));
  loadHeads(lanes);
  spend((lanes.length + unmatched.length * 4) / 40);
  return { lanes, horizon: listed === undefined ? bestLanes().horizon : Infinity };
}
