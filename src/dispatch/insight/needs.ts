// Holds each need of a task against the live bots, to show which one rules them out.
import { nearest, type NeedReport } from "../../protocol/index.ts";
import { type Dimensions, isLiteral, matches, meetsNeed } from "../../rules/match.ts";
import { isKeptFrom } from "../../rules/profile.ts";
import { literalsOf } from "../mirror/matching.ts";
import type { Mirror } from "../mirror/mirror.ts";
import type { Kind } from "../mirror/types.ts";
import { counted, listed, needText, quote } from "./words.ts";

const liveKinds = (mirror: Mirror): Kind[] =>
  [...mirror.matching.kinds.values()].filter((kind) => kind.liveBots > 0);
const liveNames = (kind: Kind): string[] =>
  [...kind.cohorts.values()].flatMap((cohort) => [...cohort].map((bot) => bot.name));

function valuesInFleet(kinds: Kind[], key: string): Set<string> {
  return new Set(kinds.flatMap((kind) => (key === "id" ? liveNames(kind) : (kind.profile.has[key] ?? []))));
}

function countMeeting(mirror: Mirror, kinds: Kind[], key: string, need: string): number {
  if (key !== "id")
    return kinds.reduce((sum, kind) => sum + (meetsNeed(need, kind.profile.has[key]) ? kind.liveBots : 0), 0);
  const names = literalsOf(need)?.filter((name) => mirror.bots.get(name)?.live) ?? kinds.flatMap(liveNames);
  return names.filter((name) => meetsNeed(need, [name])).length;
}

function closeKeys(kinds: Kind[], key: string): string[] {
  const keys = new Set(["id"]);
  for (const kind of kinds) for (const each in kind.profile.has) keys.add(each);
  return nearest(key, keys);
}

/** Close values for the key or, where no bot has the key at all, close keys. */
function closeSpellings(kinds: Kind[], key: string, need: string): string[] {
  const values = valuesInFleet(kinds, key);
  if (values.size === 0) return closeKeys(kinds, key);
  return [
    ...new Set(
      need
        .split("|")
        .filter(isLiteral)
        .flatMap((term) => nearest(term, values)),
    ),
  ];
}

/** Suggestions are looked for only for the first few needs that nobody meets, as each is a search of the fleet. */
const MOST_SUGGESTED = 5;

export function reportNeeds(mirror: Mirror, needs: Dimensions): NeedReport[] {
  const kinds = liveKinds(mirror);
  let unmet = 0;
  return Object.entries(needs).flatMap(([key, values]) =>
    values.map((value) => {
      const bots = countMeeting(mirror, kinds, key, value);
      return {
        key,
        value,
        bots,
        nearest: bots === 0 && unmet++ < MOST_SUGGESTED ? closeSpellings(kinds, key, value) : [],
      };
    }),
  );
}

function unmetSentence(kinds: Kind[], { key, value, nearest: [close] }: NeedReport): string {
  const values = [...valuesInFleet(kinds, key)];
  if (values.length === 0) {
    const fix = close ? `did you mean ${quote(close)}?` : "start a bot that has it, or drop the need.";
    return `No live bot has the dimension ${quote(key)}: ${fix}`;
  }
  if (close) return `No live bot has ${needText(key, value)}: did you mean ${needText(key, close)}?`;
  const had = listed(values.slice(0, 100).sort(), values.length);
  return `No live bot has ${needText(key, value)} (they have ${had}): start one that does, or change the need.`;
}

/** For each need, how many bots fail that one alone. */
function botsShortOfOne(kinds: Kind[], reports: NeedReport[], needs: Dimensions): Map<NeedReport, number> {
  const counts = new Map<NeedReport, number>();
  for (const kind of kinds) {
    for (const name of needs.id ? liveNames(kind) : [""]) {
      const failed = reports.filter(
        ({ key, value }) => !meetsNeed(value, key === "id" ? [name] : kind.profile.has[key]),
      );
      if (failed.length === 1)
        counts.set(failed[0]!, (counts.get(failed[0]!) ?? 0) + (needs.id ? 1 : kind.liveBots));
    }
  }
  return counts;
}

/** Why no live bot serves these needs, in a pool that has live bots. */
export function mismatchSentence(mirror: Mirror, needs: Dimensions, reports: NeedReport[]): string {
  const kinds = liveKinds(mirror);
  const unmet = reports.find((report) => report.bots === 0);
  if (unmet) return unmetSentence(kinds, unmet);
  const kept = kinds.find(
    (kind) =>
      isKeptFrom(needs, kind.profile) &&
      liveNames(kind).some((name) => matches(needs, kind.profile.has, name)),
  );
  if (kept) {
    const keys = new Intl.ListFormat("en", { type: "disjunction" }).format(
      kept.profile.onlyFor.slice(0, 3).map(quote),
    );
    return `The live bots that meet its needs take only tasks that ask for ${keys}: add that need, or start a bot without onlyFor.`;
  }
  const [best] = [...botsShortOfOne(kinds, reports, needs)].sort((left, right) => right[1] - left[1]);
  const rarest = reports.reduce((left, right) => (right.bots < left.bots ? right : left));
  const fix = best
    ? `drop ${needText(best[0].key, best[0].value)} and ${counted(best[1], "bot")} would match`
    : `drop more than one, beginning with ${needText(rarest.key, rarest.value)}`;
  return `Some live bot meets each of its needs, but none meets them all: ${fix}, or start a bot that has them all.`;
}
