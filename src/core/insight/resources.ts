// Resources as users see them: a task's, a bot's, and the sums for a pool.
import type { BotResources, PoolStats, Resources } from "../../protocol/index.ts";
import { addTo } from "../collections/amounts.ts";
import { compareText } from "../collections/sorted-list.ts";
import type { Bot } from "../fleet/bot.ts";
import type { Pool } from "../pool.ts";
import { toAmount } from "../units.ts";

export const describeAmounts = (amounts: Iterable<readonly [string, number]> = []): Resources =>
  Object.fromEntries(Array.from(amounts, ([name, amount]) => [name, toAmount(amount)]));

export function resourcesOf(bot: Bot): BotResources {
  return Object.fromEntries(
    Array.from(bot.profile.offers, ([name, { total, units }]) => [
      name,
      { total: toAmount(total), used: toAmount(bot.usedOf(name)), units: units ?? null },
    ]),
  );
}

/** Each that a live bot offers or that a task takes. */
export function poolResources({ fleet }: Pool, demand: Map<string, number>): PoolStats["resources"] {
  const [totals, used] = [new Map<string, number>(), new Map<string, number>()];
  for (const { offers, liveBots } of fleet.profiles.values()) {
    if (offers.size === 0) continue;
    addTo(
      totals,
      Array.from(offers, ([name, { total }]) => [name, total]),
      liveBots.size,
    );
    for (const { resourcesUsed } of liveBots) if (resourcesUsed) addTo(used, [...resourcesUsed], 1);
  }
  const names = [...new Set([...totals.keys(), ...demand.keys()])].sort(compareText);
  return Object.fromEntries(
    names.map((name) => {
      const amountIn = (sums: Map<string, number>): number => toAmount(sums.get(name) ?? 0);
      return [name, { total: amountIn(totals), used: amountIn(used), demand: amountIn(demand) }];
    }),
  );
}
