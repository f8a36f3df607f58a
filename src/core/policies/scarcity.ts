// Of bots that suit a task equally, the one that can do the least else gets it, so that a rare one stays free. This
// goes by what a bot has and not by what is queued, so a waiting poll keeps its place.
import type { Profile } from "../fleet/profile.ts";

/**
 * A bot that is kept for some work comes first; then the one with the fewest dimensions and resources; then the one
 * with the fewest further values. Every machine has an `os`, whether or not it says which.
 */
export function versatilityOf({ onlyFor, has, offers, pairs }: Profile): number {
  const keys = Object.keys(has);
  const abilities =
    keys.length - Number("os" in has) + [...offers.values()].filter(({ total }) => total > 0).length;
  return (onlyFor.length > 0 ? 0 : 2 ** 28) + abilities * 2 ** 16 + pairs.length - keys.length;
}
