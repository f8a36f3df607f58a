// Holds each need of a task against the live bots, to show which one rules them out.
import { nearest, type NeedReport } from "../../protocol/index.ts";
import { type Dimensions, dottedNumber, isLiteral, matches, meetsNeed } from "../../rules/match.ts";
import { isKeptFrom } from "../../rules/profile.ts";
import { literalsOf } from "../mirror/matching.ts";
import type { Mirror } from "../mirror/mirror.ts";
import type { Family } from "../mirror/types.ts";
import { counted, listed, needText, quote } from "./words.ts";

/** Each family's bots meet each of these needs alike. */
function liveFamilies({ matching: { families } }: Mirror, needs: Dimensions): Family[] {
  families.tellApartBy(needs);
  return [...families.all()].filter((family) => family.liveBots > 0);
}

const liveNames = (family: Family): string[] =>
  [...family.cohorts.values()].flatMap((cohort) => [...cohort].map((bot) => bot.name));

function valuesInFleet({ bots }: Mirror, key: string): Set<string> {
  const values = new Set<string>();
  for (const { live, name, kind } of bots.values())
    if (live) for (const value of key === "id" ? [name] : (kind.profile.has[key] ?? [])) values.add(value);
  return values;
}

function countMeeting(mirror: Mirror, families: Family[], key: string, need: string): number {
  if (key !== "id")
    return families.reduce(
      (sum, { profile, liveBots }) => sum + (meetsNeed(need, profile.has[key]) ? liveBots : 0),
      0,
    );
  const names =
    literalsOf(need)?.filter((name) => mirror.bots.get(name)?.live) ?? families.flatMap(liveNames);
  return names.filter((name) => meetsNeed(need, [name])).length;
}

function closeKeys({ matching }: Mirror, key: string): string[] {
  const keys = new Set(["id"]);
  for (const { liveBots, profile } of matching.kinds.values())
    if (liveBots.size > 0) for (const each in profile.has) keys.add(each);
  return nearest(key, keys);
}

/** A number is never a misspelling of another: it is written another way, or was meant as a least. */
function closeValues(term: string, values: string[]): string[] {
  const number = dottedNumber(term)?.join(".");
  if (number === undefined) return nearest(term, values);
  const atLeast = values.filter((value) => meetsNeed(`>=${number}`, [value]));
  const same = atLeast.filter((value) => meetsNeed(`<=${number}`, [value]));
  if (same.length > 0) return same.sort().slice(0, 3);
  return atLeast.length > 0 ? [`>=${/[\d.]*\d/.exec(term)![0]}`] : [];
}

/** Close values for the key or, where no bot has the key at all, close keys. */
function closeSpellings(mirror: Mirror, key: string, need: string): string[] {
  const values = valuesInFleet(mirror, key);
  if (values.size === 0) return closeKeys(mirror, key);
  return [
    ...new Set(
      need
        .split("|")
        .filter(isLiteral)
        .flatMap((term) => closeValues(term, [...values])),
    ),
  ];
}

/** Suggestions are looked for only for the first few needs that nobody meets, as each is a search of the fleet. */
const MOST_SUGGESTED = 5;

export function reportNeeds(mirror: Mirror, needs: Dimensions): NeedReport[] {
  const families = liveFamilies(mirror, needs);
  let unmet = 0;
  return Object.entries(needs).flatMap(([key, values]) =>
    values.map((value) => {
      const bots = countMeeting(mirror, families, key, value);
      return {
        key,
        value,
        bots,
        nearest: bots === 0 && unmet++ < MOST_SUGGESTED ? closeSpellings(mirror, key, value) : [],
      };
    }),
  );
}

function unmetSentence(mirror: Mirror, { key, value, nearest: [close] }: NeedReport): string {
  const values = [...valuesInFleet(mirror, key)];
  if (values.length === 0) {
    const fix = close ? `did you mean ${quote(close)}?` : "start a bot that has it, or drop the need.";
    return `No live bot has the dimension ${quote(key)}: ${fix}`;
  }
  if (close) return `No live bot has ${needText(key, value)}: did you mean ${needText(key, close)}?`;
  const had = listed(values.slice(0, 100).sort(), values.length);
  return `No live bot has ${needText(key, value)} (they have ${had}): start one that does, or change the need.`;
}

/** For each need, how many bots fail that one alone. */
function botsShortOfOne(
  families: Family[],
  reports: NeedReport[],
  needs: Dimensions,
): Map<NeedReport, number> {
  const counts = new Map<NeedReport, number>();
  for (const family of families) {
    for (const name of needs.id ? liveNames(family) : [""]) {
      const failed = reports.filter(
        ({ key, value }) => !meetsNeed(value, key === "id" ? [name] : family.profile.has[key]),
      );
      if (failed.length === 1)
        counts.set(failed[0]!, (counts.get(failed[0]!) ?? 0) + (needs.id ? 1 : family.liveBots));
    }
  }
  return counts;
}

/** Why no live bot serves these needs, in a pool that has live bots. */
export function mismatchSentence(mirror: Mirror, needs: Dimensions, reports: NeedReport[]): string {
  const families = liveFamilies(mirror, needs);
  const unmet = reports.find((report) => report.bots === 0);
  if (unmet) return unmetSentence(mirror, unmet);
  const kept = families.find(
    (family) =>
      isKeptFrom(needs, family.profile) &&
      liveNames(family).some((name) => matches(needs, family.profile.has, name)),
  );
  if (kept) {
    const keys = new Intl.ListFormat("en", { type: "disjunction" }).format(
      kept.profile.onlyFor.slice(0, 3).map(quote),
    );
    return `The live bots that meet its needs take only tasks that ask for ${keys}: add that need, or start a bot without onlyFor.`;
  }
  const [best] = [...botsShortOfOne(families, reports, needs)].sort((left, right) => right[1] - left[1]);
  const rarest = reports.reduce((left, right) => (right.bots < left.bots ? right : left));
  const fix = best
    ? `drop ${needText(best[0].key, best[0].value)} and ${counted(best[1], "bot")} would match`
    : `drop more than one, beginning with ${needText(rarest.key, rarest.value)}`;
  return `Some live bot meets each of its needs, but none meets them all: ${fix}, or start a bot that has them all.`;
}
