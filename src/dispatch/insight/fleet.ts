// Counts over a pool's bots.
import type { BotState } from "../../protocol/index.ts";
import { COST_UNIT } from "../../rules/policy.ts";
import type { Mirror } from "../mirror/mirror.ts";
import type { Bot } from "../mirror/types.ts";

export function stateOf(bot: Bot): BotState {
  if (!bot.live) return "offline";
  if (bot.draining) return "draining";
  return bot.running > 0 || bot.controlUsed > 0 ? "busy" : "idle";
}

/** One live bot for each group of those that look alike, with how many it stands for. */
export function* liveCohorts(mirror: Mirror): Generator<[sample: Bot, count: number]> {
  for (const family of mirror.matching.families.all()) {
    for (const cohort of family.cohorts.values()) yield [cohort.values().next().value!, cohort.size];
  }
}

/** A bot that runs one task at a time counts as a capacity of 1. */
export const capacityOf = (bot: Bot): number => bot.capacity ?? COST_UNIT;

export function fleetCapacity(mirror: Mirror): { total: number; used: number } {
  const capacity = { total: 0, used: 0 };
  for (const [bot, count] of liveCohorts(mirror)) {
    capacity.total += capacityOf(bot) * count;
    capacity.used +=
      (bot.capacity === undefined ? Math.min(bot.running, 1) * COST_UNIT : bot.used + bot.controlUsed) *
      count;
  }
  return capacity;
}

export function countBots(mirror: Mirror): Record<BotState | "coolingOff", number> {
  const counts = {
    idle: 0,
    busy: 0,
    draining: 0,
    offline: mirror.bots.size - mirror.liveBots,
    coolingOff: 0,
  };
  for (const [bot, count] of liveCohorts(mirror)) {
    counts[stateOf(bot)] += count;
    if (bot.coolingOff) counts.coolingOff += count;
  }
  return counts;
}
