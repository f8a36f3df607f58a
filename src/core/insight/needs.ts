// Holds each need of a task against the live bots, to show which one rules them out.
import { nearest, type NeedReport } from "../../protocol/index.ts";
import { dottedNumber, isLiteral, testOf } from "../../protocol/match.ts";
import type { Sliced } from "../collections/sliced.ts";
import type { Bot } from "../fleet/bot.ts";
import type { Fleet } from "../fleet/fleet.ts";
import { ANY_BOT, type Needs } from "../queues/needs.ts";
import { counted, listed, needText, quote } from "./words.ts";

/** Suggestions are looked for only for the first few needs that nobody meets, as each is a search of the fleet. */
const MOST_SUGGESTED = 5;

const liveBots = (fleet: Fleet): Bot[] => [...fleet.bots.values()].filter(({ live }) => live);
const valuesOf = (bot: Bot, key: string): string[] | undefined =>
  key === "id" ? [bot.name] : bot.profile.has[key];

function valuesInFleet(fleet: Fleet, key: string): string[] {
  if (key === "id") return liveBots(fleet).map(({ name }) => name);
  return [...new Set([...fleet.profilesWith(ANY_BOT)].flatMap(({ has }) => has[key] ?? []))];
}

function countMeeting(fleet: Fleet, key: string, need: string): number {
  const meets = testOf(need);
  let count = 0;
  if (key === "id") for (const { live, name } of fleet.bots.values()) count += Number(live && meets([name]));
  else
    for (const { has, liveBots } of fleet.profilesWith(ANY_BOT)) if (meets(has[key])) count += liveBots.size;
  return count;
}

function closeKeys(fleet: Fleet, key: string): string[] {
  const keys = new Set(["id"]);
  for (const { has } of fleet.profilesWith(ANY_BOT)) for (const each in has) keys.add(each);
  return nearest(key, keys);
}

/** A number is never a misspelling of another: it is written another way, or was meant as a least. */
function closeValues(term: string, values: string[]): string[] {
  const number = dottedNumber(term)?.join(".");
  if (number === undefined) return nearest(term, values);
  const [isAtLeast, isAtMost] = [testOf(`>=${number}`), testOf(`<=${number}`)];
  const atLeast = values.filter((value) => isAtLeast([value]));
  const same = atLeast.filter((value) => isAtMost([value]));
  if (same.length > 0) return same.sort().slice(0, 3);
  return atLeast.length > 0 ? [`>=${/[\d.]*\d/.exec(term)![0]}`] : [];
}

/** Close values for the key or, where no bot has the key at all, close keys. */
function closeSpellings(fleet: Fleet, key: string, need: string): string[] {
  const values = valuesInFleet(fleet, key);
  if (values.length === 0) return closeKeys(fleet, key);
  const terms = need.split("|").filter(isLiteral);
  return [...new Set(terms.flatMap((term) => closeValues(term, values)))];
}

export function* reportNeeds(fleet: Fleet, { dimensions }: Needs): Sliced<NeedReport[]> {
  const reports: NeedReport[] = [];
  let unmet = 0;
  for (const [key, values] of Object.entries(dimensions)) {
    for (const value of values) {
      const bots = countMeeting(fleet, key, value);
      const close = bots === 0 && unmet++ < MOST_SUGGESTED ? closeSpellings(fleet, key, value) : [];
      reports.push({ key, value, bots, nearest: close });
      yield;
    }
  }
  return reports;
}

function unmetSentence(fleet: Fleet, { key, value, nearest: [close] }: NeedReport): string {
  const values = valuesInFleet(fleet, key);
  if (values.length === 0) {
    const fix = close ? `did you mean ${quote(close)}?` : "start a bot that has it, or drop the need.";
    return `No live bot has the dimension ${quote(key)}: ${fix}`;
  }
  if (close) return `No live bot has ${needText(key, value)}: did you mean ${needText(key, close)}?`;
  const had = listed(values.slice(0, 100).sort(), values.length);
  return `No live bot has ${needText(key, value)} (they have ${had}): start one that does, or change the need.`;
}

/** The need that the most bots fail and no other, with how many they are. */
function soleObstacle(fleet: Fleet, reports: NeedReport[]): [NeedReport, number] | undefined {
  const tests = reports.map(({ key, value }) => ({ key, meets: testOf(value) }));
  const counts = new Map<NeedReport, number>();
  for (const bot of liveBots(fleet)) {
    const fails = ({ key, meets }: (typeof tests)[number]): boolean => !meets(valuesOf(bot, key));
    const report = reports[tests.findIndex(fails)];
    if (report && report === reports[tests.findLastIndex(fails)])
      counts.set(report, (counts.get(report) ?? 0) + 1);
  }
  return [...counts].sort((left, right) => right[1] - left[1])[0];
}

/** Why no live bot serves these needs, in a pool that has live bots. */
export function mismatchSentence(fleet: Fleet, needs: Needs, reports: NeedReport[]): string {
  const unmet = reports.find((report) => report.bots === 0);
  if (unmet) return unmetSentence(fleet, unmet);
  const kept = liveBots(fleet).find(({ profile, name }) => needs.isMetBy(profile.has, name));
  if (kept) {
    const keys = new Intl.ListFormat("en", { type: "disjunction" }).format(
      kept.profile.onlyFor.slice(0, 3).map(quote),
    );
    return `The live bots that meet its needs take only tasks that ask for ${keys}: add that need, or start a bot without onlyFor.`;
  }
  const best = soleObstacle(fleet, reports);
  const rarest = reports.reduce((left, right) => (right.bots < left.bots ? right : left));
  const fix = best
    ? `drop ${needText(best[0].key, best[0].value)} and ${counted(best[1], "bot")} would match`
    : `drop more than one, beginning with ${needText(rarest.key, rarest.value)}`;
  return `Some live bot meets each of its needs, but none meets them all: ${fix}, or start a bot that has them all.`;
}
