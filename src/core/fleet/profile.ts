import type { Dimensions } from "../../protocol/match.ts";
import { asPlainData, hashDimensions } from "../digest.ts";
import { ANY_BOT, pairOf } from "../queues/needs.ts";
import type { Bot } from "./bot.ts";

/** What a bot has and what it is kept for. Bots that look alike share one. */
export class Profile {
  /** The two as JSON. */
  readonly text: string;
  readonly has: Dimensions;
  readonly onlyFor: string[];
  /** Each of its values, for the indexes. */
  readonly pairs = [ANY_BOT];
  readonly liveBots = new Set<Bot>();
  /** How many bots have it, live or not. */
  bots = 0;

  constructor(text: string) {
    const { has, onlyFor } = JSON.parse(text) as Pick<Profile, "has" | "onlyFor">;
    this.text = text;
    this.has = asPlainData(has);
    this.onlyFor = onlyFor;
    for (const key in this.has) for (const value of this.has[key]!) this.pairs.push(pairOf(key, value));
  }
}

const plainTexts = new WeakMap<Dimensions, string>();

/** The same string for the same poll, so that comparing it with the bot's is quick. */
export function profileText(has: Dimensions, onlyFor: string[]): string {
  const known = onlyFor.length === 0 ? plainTexts.get(has) : undefined;
  const text = known ?? `{"has":${hashDimensions(has).text},"onlyFor":${JSON.stringify(onlyFor)}}`;
  if (!known && onlyFor.length === 0) plainTexts.set(has, text);
  return text;
}
