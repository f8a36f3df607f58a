// Which of several bots that may run a task should get it.
import { isOversizeFor, roomOf } from "../../rules/capacity.ts";
import { type Dimensions, matches } from "../../rules/match.ts";
import { type Ask, COST_UNIT, type Standing } from "../../rules/policy.ts";
import type { Mirror } from "../mirror/mirror.ts";

/** Compared in order; lower is better. */
export type Rank = [oversize: number, wish: number, room: number, since: number];

export function rankOf(
  mirror: Mirror,
  bot: Standing,
  has: Dimensions,
  ask: Ask,
  wishes: Dimensions[],
  since: number,
): Rank {
  const met = wishes.findIndex((wish) => matches(wish, has, bot.name));
  const wish = met < 0 ? wishes.length : met;
  const room = bot.capacity === undefined ? COST_UNIT : roomOf(bot);
  // A task that fits no waiting bot goes to the largest.
  if (isOversizeFor(mirror.policy, bot, ask)) return [1, -room, wish, since];
  return [0, wish, mirror.settings.placement === "spread" ? -room : room, since];
}

export const compareRanks = (left: Rank, right: Rank): number =>
  left[0] - right[0] || left[1] - right[1] || left[2] - right[2] || left[3] - right[3];
