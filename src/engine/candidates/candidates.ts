// The lanes that a claim must consider: those that its server lists, and those that it could not.
import { bestHeads } from "./best-heads.ts";
import { CHANGE } from "../records/changes.ts";
import { heads, joinedLanes, loadHeads, storedHeadOf } from "../records/lanes.ts";
import { settings } from "../records/pool.ts";
import { spend } from "../storage/budget.ts";
import { call } from "../storage/call.ts";
import type { Claim } from "../wire/writes.ts";
import { findOpenedLanes, lanesServed, opened, unseenLanes } from "./unlisted.ts";

export interface Candidates {
  lanes: string[];
  /** Lanes that were left out may have tasks from this number on. */
  horizon: number;
}

/** In characters: about 100 lanes. */
const LONG_LIST = 1700;
const FEW_TASKS = 4;

const parsedLists = new LuaMap<string, string[]>();
/** For each kind, its lanes with those of `opened.shared` that have been matched so far. */
const byKind = new LuaMap<number, { lanes: string[]; matched: number }>();

function parseList(listed: string): string[] {
  const lanes: string[] = [];
  for (const lane of string.gmatch(listed, "[^\n]+")) lanes.push(lane);
  spend(lanes.length / 20);
  loadHeads(lanes);
  parsedLists.set(listed, lanes);
  return lanes;
}

/** Claims of a kind get the same list, which a fair pool keeps in order for them. */
function allOfKind(listed: string, claim: Claim): string[] {
  const parsed = parsedLists.get(listed) ?? parseList(listed);
  if (opened.shared.length === 0) return parsed;
  const known = byKind.get(claim.kind) ?? { lanes: parsed, matched: 0 };
  byKind.set(claim.kind, known);
  if (known.matched < opened.shared.length) {
    for (const lane of lanesServed(opened.shared.slice(known.matched), claim)) {
      if (known.lanes === parsed) known.lanes = parsed.slice();
      known.lanes.push(lane);
    }
    known.matched = opened.shared.length;
  }
  return known.lanes;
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
  for (const lane of best.lanes) {
    if (isListed(lane)) {
      const number = storedHeadOf(lane)!;
      lanes.push(lane);
      if (heads.get(lane) === number) untouched++;
      if (untouched === wanted) return { lanes, horizon: number };
    }
  }
  return { lanes, horizon: best.horizon };
}

function addServed(candidates: Candidates, lanes: string[] | undefined, claim: Claim): void {
  const served = lanes === undefined || lanes.length === 0 ? undefined : lanesServed(lanes, claim);
  if (served !== undefined && served.length > 0) candidates.lanes = candidates.lanes.concat(served);
}

function listedAndOpened(listed: string, claim: Claim, thorough: boolean): Candidates {
  // Reading the pool's best pays when several kinds, each with many lanes, share it.
  const isWorthIt = listed.length > LONG_LIST && call.kinds.length > 2 && claim.maxTasks <= FEW_TASKS;
  const guesses = isWorthIt && !thorough && settings.policy.order !== "fair";
  const candidates = guesses
    ? bestListed(listed, claim.maxTasks)
    : { lanes: allOfKind(listed, claim), horizon: Infinity };
  if (opened.count > 0) {
    if (guesses) addServed(candidates, opened.shared, claim);
    addServed(candidates, opened.personal, claim);
    addServed(candidates, opened.pinned.get(claim.bot), claim);
  }
  return candidates;
}

/** Unless `thorough`, it may leave out lanes that are unlikely to hold the next task. */
export function candidatesFor(claim: Claim, thorough: boolean): Candidates | undefined {
  const { lanes: listed, horizon } = call.kinds[claim.kind]!;
  let candidates: Candidates;
  if (listed === undefined) {
    // Its server has yet to hear that the pool is fair.
    if (settings.policy.order === "fair") return undefined;
    const best = bestHeads();
    candidates = { lanes: lanesServed(best.lanes.concat(joinedLanes), claim), horizon: best.horizon };
  } else if (findOpenedLanes()) candidates = listedAndOpened(listed, claim, thorough);
  else return undefined;
  if (horizon !== undefined) {
    // A lane that was left out may have been given a better head since.
    addServed(candidates, unseenLanes(CHANGE.lane).concat(joinedLanes), claim);
    candidates.horizon = Math.min(candidates.horizon, horizon);
  }
  const { ownLanes, queue } = claim;
  if (ownLanes !== undefined) {
    loadHeads(ownLanes);
    candidates.lanes = candidates.lanes.concat(ownLanes);
  }
  if (queue !== undefined) candidates.lanes = candidates.lanes.filter((lane) => lane.startsWith(queue));
  return candidates;
}
