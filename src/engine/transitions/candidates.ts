// The lanes that a claim must consider. Its server lists those that it knows the bot to match; the engine
// adds any that have opened since, so that a stale mirror cannot break the order.
import { type Profile, serves } from "../../rules/profile.ts";
import { parseProfile } from "../policies/groups.ts";
import { bestHeads } from "../records/best-heads.ts";
import { CHANGE, unseenCount, unseenPage } from "../records/changes.ts";
import { heads, joinedLanes, loadHeads, traitsOf, wasEmpty } from "../records/lanes.ts";
import { settings } from "../records/pool.ts";
import { needsOf } from "../records/queue.ts";
import { spend } from "../storage/budget.ts";
import { call } from "../storage/call.ts";
import type { Claim } from "../wire/writes.ts";

export interface Candidates {
  lanes: string[];
  /** Lanes that were left out may have tasks from this number on. */
  horizon: number;
}

const MOST_TO_MATCH = 300;
/** In characters: about 20 lanes. */
const LONG_LIST = 340;
const FEW_TASKS = 4;

let unseenLanes: string[] | undefined;
/** How many of the lanes that this call added to have been considered for that list. */
let lanesChecked = 0;
const parsedLists = new LuaMap<string, string[]>();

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
  if (lanesChecked < joinedLanes.length) loadHeads(joinedLanes);
  for (; lanesChecked < joinedLanes.length; lanesChecked++) {
    if (wasEmpty(joinedLanes[lanesChecked]!)) unseenLanes.push(joinedLanes[lanesChecked]!);
  }
  return unseenLanes;
}

function lanesServed(lanes: string[], claim: Claim): string[] {
  spend(lanes.length / 10);
  const profile = profileOf(claim);
  return lanes.filter(
    (lane) => heads.get(lane) !== false && serves(needsOf(traitsOf(lane).queue), profile, claim.bot),
  );
}

function allListed(listed: string): Candidates {
  let lanes = parsedLists.get(listed);
  if (lanes === undefined) {
    lanes = [];
    for (const lane of string.gmatch(listed, "[^\n]+")) lanes.push(lane);
    spend(lanes.length / 20);
    loadHeads(lanes);
    parsedLists.set(listed, lanes);
  }
  return { lanes, horizon: Infinity };
}

/** The first of the listed lanes among the pool's best, which spares reading the head of every one. */
function bestListed(listed: string, wanted: number): Candidates {
  const best = bestHeads();
  // The first search is the quick one, and nearly always the only one.
  const isListed = (lane: string): boolean =>
    string.find(listed, lane, 1, true) !== undefined &&
    string.find(listed, `\n${lane}\n`, 1, true) !== undefined;
  const lanes = joinedLanes.filter((lane) => isListed(lane));
  loadHeads(lanes);
  let untouched = 0;
  for (const at of $range(1, best.lanes.length)) {
    const lane = best.lanes[at - 1]!;
    if (isListed(lane)) {
      const number = best.numbers[at - 1]!;
      lanes.push(lane);
      if (heads.get(lane) === number) untouched++;
      if (untouched === wanted) return { lanes, horizon: number };
    }
  }
  return { lanes, horizon: best.horizon };
}

/** Unless `thorough`, it may leave out lanes that are unlikely to hold the next task. */
export function candidatesFor(claim: Claim, thorough: boolean): Candidates | undefined {
  const { lanes: listed, horizon } = call.kinds[claim.kind]!;
  let candidates: Candidates;
  if (listed === undefined) {
    loadHeads(joinedLanes);
    candidates = {
      lanes: lanesServed(bestHeads().lanes.concat(joinedLanes), claim),
      horizon: bestHeads().horizon,
    };
  } else {
    const fresh = lanesNewToServer();
    if (fresh === undefined || fresh.length > MOST_TO_MATCH) return undefined;
    // Reading the pool's best pays when several kinds, each with many lanes, share it.
    const isWorthIt = call.kinds.length > 2 && listed.length > LONG_LIST && claim.maxTasks <= FEW_TASKS;
    const mayGuess = !thorough && isWorthIt && settings.policy.order !== "fair";
    candidates = mayGuess ? bestListed(listed, claim.maxTasks) : allListed(listed);
    if (fresh.length > 0) {
      loadHeads(fresh);
      candidates.lanes = candidates.lanes.concat(lanesServed(fresh, claim));
    }
    if (horizon !== undefined) {
      // This call may have given a better head to a lane that was left out.
      candidates.lanes = candidates.lanes.concat(lanesServed(joinedLanes, claim));
      candidates.horizon = Math.min(candidates.horizon, horizon);
    }
  }
  const { ownLanes, queue } = claim;
  if (ownLanes !== undefined) {
    loadHeads(ownLanes);
    candidates.lanes = candidates.lanes.concat(ownLanes);
  }
  if (queue !== undefined) candidates.lanes = candidates.lanes.filter((lane) => lane.startsWith(queue));
  return candidates;
}
