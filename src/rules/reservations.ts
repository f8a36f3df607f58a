import { hasRoomFor } from "./capacity.ts";
import { lacksController } from "./control.ts";
import { findGroup, isAtMaxRunning, isShortOfBudget } from "./groups.ts";
import type { Ask, PoolRules, Reservation, Standing } from "./policy.ts";

/** A lane that finds them all taken reserves when one of these has started, so it is only delayed. */
export const MAX_RESERVATIONS = 100;

/** The reservation that keeps a task from a bot, among those for tasks that outrank it. */
export function heldBackBy(outranking: Reservation[], bot: Standing, ask: Ask): Reservation | undefined {
  for (const reservation of outranking) {
    if (reservation.holdsBot && reservation.bot === bot.name) return reservation;
    for (const group of reservation.groups) {
      if (bot.groups.includes(group) || ask.groups.includes(group)) return reservation;
    }
  }
  return undefined;
}

/**
 * What a bot would newly reserve for a lane whose next task it cannot start for want of room or budget.
 * A lane has one reservation, and only the bot that made it adds to it.
 */
export function reservationFor(
  pool: PoolRules,
  bot: Standing,
  ask: Ask,
  lane: string,
): Reservation | undefined {
  const { reservations } = pool.gates;
  const standing = reservations.find((reservation) => reservation.lane === lane);
  if (standing === undefined ? reservations.length >= MAX_RESERVATIONS : standing.bot !== bot.name)
    return undefined;
  if (findGroup(pool, bot, ask, isAtMaxRunning) !== undefined || lacksController(pool, bot)) return undefined;

  const held = standing?.groups ?? [];
  const short = bot.groups
    .concat(ask.groups)
    .filter((group) => isShortOfBudget(pool, group, ask.cost) && !held.includes(group));
  const heldBot = standing?.holdsBot === true;
  const holdsBot = heldBot || !hasRoomFor(pool.policy, bot, ask);
  if (short.length === 0 && holdsBot === heldBot) return undefined;
  return { lane, bot: bot.name, holdsBot, groups: held.concat(short) };
}
