// Lanes that a claim's server could not list, because it has yet to hear of them. The engine matches those
// itself, so that a stale mirror cannot break the order.
import { queueOfLane } from "../../rules/lane.ts";
import { isLiteral } from "../../rules/match.ts";
import { type Profile, serves } from "../../rules/profile.ts";
import { parseProfile } from "../policies/groups.ts";
import { CHANGE, type ChangeKind, unseenCount, unseenPage } from "../records/changes.ts";
import { joinedLanes, loadHeads, storedHeadOf } from "../records/lanes.ts";
import { needsOf } from "../records/queue.ts";
import { spend } from "../storage/budget.ts";
import { call } from "../storage/call.ts";
import type { Claim } from "../wire/writes.ts";

const MOST_TO_MATCH = 300;

/** Lanes that have opened since the server last heard, and how many of `joinedLanes` have been considered. */
export const opened = {
  count: 0,
  checked: -1,
  /** Those that do not ask for a bot's name, those that ask for just one, and the rest. */
  shared: [] as string[],
  pinned: new LuaMap<string, string[]>(),
  personal: [] as string[],
};

export function profileOf(claim: Claim): Profile {
  const { digest, profile } = call.kinds[claim.kind]!;
  return parseProfile(digest, () => profile);
}

/** Those of some lanes that the bot matches. An empty one may yet be joined in this call. */
export function lanesServed(lanes: string[], claim: Claim): string[] {
  const profile = profileOf(claim);
  const byQueue = new LuaMap<string, boolean>();
  spend(lanes.length / 10);
  loadHeads(lanes);
  return lanes.filter((lane) => {
    const queue = queueOfLane(lane);
    if (byQueue.get(queue) === undefined) {
      const needs = needsOf(queue);
      byQueue.set(queue, needs !== undefined && serves(needs, profile, claim.bot));
    }
    return byQueue.get(queue);
  });
}

export function unseenLanes(kind: ChangeKind): string[] {
  const lanes: string[] = [];
  for (const entry of unseenPage()) if (string.sub(entry, 1, 1) === kind) lanes.push(string.sub(entry, 2));
  return lanes;
}

function noteOpened(lane: string): void {
  opened.count++;
  const needs = opened.count > MOST_TO_MATCH ? undefined : needsOf(queueOfLane(lane));
  if (needs === undefined) return;
  const name = needs["id"]?.[0];
  if (name === undefined) opened.shared.push(lane);
  else if (!isLiteral(name) || name.includes("|")) opened.personal.push(lane);
  else opened.pinned.set(name, [lane].concat(opened.pinned.get(name) ?? []));
}

/** Returns false if the server is too far behind for the engine to make up the difference. */
export function findOpenedLanes(): boolean {
  if (opened.checked < 0) {
    if (!call.known.whole || unseenPage().length !== unseenCount()) return false;
    for (const lane of unseenLanes(CHANGE.openedLane)) noteOpened(lane);
    opened.checked = 0;
  }
  if (opened.checked < joinedLanes.length) loadHeads(joinedLanes);
  for (; opened.checked < joinedLanes.length; opened.checked++) {
    if (storedHeadOf(joinedLanes[opened.checked]!) === undefined) noteOpened(joinedLanes[opened.checked]!);
  }
  return opened.count <= MOST_TO_MATCH;
}
