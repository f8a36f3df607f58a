// What a task needs of a bot, in the form that is quickest to test and to index.
import { type Dimensions, isLiteral, matcherOf, type Test, testOf } from "../../protocol/match.ts";
import type { Profile } from "../fleet/profile.ts";

/** One value of one key. Indexes go by these. */
export const pairOf = (key: string, value: string): string => `${key}\n${value}`;

/** Every bot has this pair. */
export const ANY_BOT = "";

/** A need that is one comparison. `direction` is 1 if higher numbers meet it. */
export interface Bound {
  key: string;
  direction: 1 | -1;
  isMetBy: Test;
}

export class Needs {
  readonly dimensions: Dimensions;
  /** For each need that only names values, the pairs of which a bot must have one. */
  readonly choices: string[][] = [];
  /** The only names that a bot can have, if it lists them. */
  readonly names: string[] | undefined;
  /** One of its needs that compare, if it has any. */
  readonly bound: Bound | undefined;
  readonly isMetBy: (has: Dimensions, name: string) => boolean;

  constructor(dimensions: Dimensions) {
    this.dimensions = dimensions;
    this.isMetBy = matcherOf(dimensions);
    for (const key in dimensions) {
      for (const need of dimensions[key]!) {
        const terms = need.split("|");
        if (terms.length === 1 && key !== "id" && /^[<>]/.test(need))
          this.bound = { key, direction: need[0] === ">" ? 1 : -1, isMetBy: testOf(need) };
        if (!terms.every(isLiteral)) continue;
        if (key === "id") this.names = terms;
        else this.choices.push(terms.map((value) => pairOf(key, value)));
      }
    }
  }

  /** Whether a bot is kept for other work than this. */
  areNotAmong({ onlyFor }: Profile): boolean {
    const asksFor = (key: string): boolean => this.dimensions[key]?.some((need) => need[0] !== "!") === true;
    return onlyFor.length > 0 && !onlyFor.some(asksFor);
  }

  areServedBy(profile: Profile, name: string): boolean {
    return this.isMetBy(profile.has, name) && !this.areNotAmong(profile);
  }

  /** The choice of pairs that has the least of something, such as bots. */
  rarest(countOf: (pair: string) => number): string[] {
    let rarest = [ANY_BOT];
    let fewest = Infinity;
    for (const pairs of this.choices) {
      const count = pairs.reduce((sum, pair) => sum + countOf(pair), 0);
      if (count < fewest) [rarest, fewest] = [pairs, count];
    }
    return rarest;
  }
}
