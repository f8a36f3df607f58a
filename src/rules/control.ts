import { roomOf } from "./capacity.ts";
import type { Ask, PoolRules, Reservation, Standing } from "./policy.ts";

const UNLIMITED = 1e15;

export function roleAllows(bot: Standing, ask: Ask): boolean {
  return bot.role === "hybrid" || (bot.role === "control") === ask.runsOnControl;
}

/** The room that a bot offers for controlling other bots' attempts. Without a capacity there is no limit. */
export function roomToControl(bot: Standing): number {
  if (bot.role === "execution" || !bot.live || bot.draining || bot.coolingOff) return 0;
  return bot.capacity === undefined ? UNLIMITED - bot.controlUsed : roomOf(bot);
}

/** A bot that is kept for a better task controls nothing for a worse one, or it would never have room. */
export function isHeldBy(outranking: Reservation[] | undefined, name: string): boolean {
  return outranking?.some((reservation) => reservation.holdsBot && reservation.bot === name) === true;
}

export function lacksController(pool: PoolRules, bot: Standing, outranking?: Reservation[]): boolean {
  const cost = pool.policy.controlCost;
  return cost > 0 && bot.role === "execution" && pool.controllerRoom(outranking) < cost;
}
