import type { Offers } from "../../protocol/index.ts";
import type { Dimensions } from "../../protocol/match.ts";
import { asPlainData, hashDimensions } from "../digest.ts";
import { versatilityOf } from "../policies/scarcity.ts";
import { ANY_BOT, pairOf } from "../queues/needs.ts";
import { COST_UNIT, toUnits } from "../units.ts";
import type { Bot } from "./bot.ts";

export interface Offer {
  total: number;
  units: string[] | undefined;
}

/** What a bot has, what it offers and what it is kept for. Bots that look alike share one. */
export class Profile {
  /** The three as JSON. */
  readonly text: string;
  readonly has: Dimensions;
  /** By resource, in the order of their names. */
  readonly offers = new Map<string, Offer>();
  readonly onlyFor: string[];
  readonly versatility: number;
  /** Each of its values, for the indexes. */
  readonly pairs = [ANY_BOT];
  readonly liveBots = new Set<Bot>();
  /** How many bots have it, live or not. */
  bots = 0;

  constructor(text: string) {
    const {
      has,
      onlyFor,
      offers = {},
    } = JSON.parse(text) as Pick<Profile, "has" | "onlyFor"> & { offers?: Offers };
    this.text = text;
    this.has = asPlainData(has);
    this.onlyFor = onlyFor;
    for (const key in this.has) for (const value of this.has[key]!) this.pairs.push(pairOf(key, value));
    for (const [name, offer] of Object.entries(offers)) {
      const isList = Array.isArray(offer);
      this.offers.set(name, {
        total: isList ? offer.length * COST_UNIT : toUnits(offer),
        units: isList ? offer : undefined,
      });
    }
    this.versatility = versatilityOf(this);
  }
}

const plainTexts = new WeakMap<Dimensions, string>();

/** The same string for the same poll, so that comparing it with the bot's is quick. */
export function profileText(has: Dimensions, onlyFor: string[], offers?: Offers): string {
  if (offers) return `${profileText(has, onlyFor).slice(0, -1)},"offers":${JSON.stringify(offers)}}`;
  const known = onlyFor.length === 0 ? plainTexts.get(has) : undefined;
  const text = known ?? `{"has":${hashDimensions(has).text},"onlyFor":${JSON.stringify(onlyFor)}}`;
  if (!known && onlyFor.length === 0) plainTexts.set(has, text);
  return text;
}
