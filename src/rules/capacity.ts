import type { Ask, Policy, Standing } from "./policy.ts";

/** The capacity that a bot has left. A bot without a capacity counts tasks, not cost. */
export function roomOf(bot: Standing): number {
  if (bot.capacity === undefined) return bot.running === 0 ? 1 : 0;
  return bot.capacity - bot.used - bot.controlUsed;
}

/** What a task takes on its own bot: a bot that can control attempts also controls its own. */
export function costOn(policy: Policy, bot: Standing, ask: Ask): number {
  return bot.role === "execution" ? ask.cost : ask.cost + policy.controlCost;
}

export function isOversizeFor(policy: Policy, bot: Standing, ask: Ask): boolean {
  return bot.capacity !== undefined && costOn(policy, bot, ask) > bot.capacity;
}

/** Whether a limit could take this cost if nothing else ran under it. */
export function couldEverFit(policy: Policy, limit: number | undefined, cost: number): boolean {
  return limit === undefined || cost <= limit || (policy.runAlone && limit > 0);
}

/** Whether a cost that could ever fit does so now. An oversize one fits only where nothing runs. */
export function fitsNow(limit: number, used: number, cost: number): boolean {
  return used === 0 || used + cost <= limit;
}

export function hasRoomFor(policy: Policy, bot: Standing, ask: Ask): boolean {
  if (bot.capacity === undefined) return bot.running === 0;
  return fitsNow(bot.capacity, bot.used + bot.controlUsed, costOn(policy, bot, ask));
}
