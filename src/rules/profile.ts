import { type Dimensions, matches } from "./match.ts";

/** What bots that look alike have in common. */
export interface Profile {
  has: Dimensions;
  onlyFor: string[];
}

function asksFor(needs: Dimensions, key: string): boolean {
  return needs[key]?.some((need) => need.charAt(0) !== "!") === true;
}

/** Whether a bot is kept for other work than this. */
export function isKeptFrom(needs: Dimensions, profile: Profile): boolean {
  return profile.onlyFor.length > 0 && !profile.onlyFor.some((key) => asksFor(needs, key));
}

/** Whether a bot takes tasks with these needs. */
export function serves(needs: Dimensions, profile: Profile, name: string): boolean {
  return matches(needs, profile.has, name) && !isKeptFrom(needs, profile);
}
