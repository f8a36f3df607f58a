// How the live bots that match a queue stand towards one of its tasks.
import { entryOf } from "../collections/multimap.ts";
import type { Obstacle } from "../policies/policy.ts";
import type { Pool } from "../pool.ts";
import type { Ask } from "../queues/lane.ts";
import type { Bot } from "./bot.ts";

export type Verdict = Obstacle | "ready";

/** The bots that serve a task's needs, by what stands in their way. */
export function survey(pool: Pool, ask: Ask): Map<Verdict, Bot[]> {
  const found = new Map<Verdict, Bot[]>();
  pool.fleet.find(ask.queue.needs, (bot) => {
    entryOf(found, pool.policies.obstacleTo(bot, ask) ?? "ready", newList).push(bot);
    return false;
  });
  return found;
}

const newList = (): Bot[] => [];

/** A live bot that could ever run such a task, and passes the test. The last one found is tried first. */
export function findMatchingBot(pool: Pool, ask: Ask, test?: (bot: Bot) => boolean): Bot | undefined {
  const { queue } = ask;
  const passes = (bot: Bot): boolean => !pool.policies.rulesOut(bot, ask) && (test?.(bot) ?? true);
  const last = queue.matchedBy;
  if (last?.live && passes(last) && queue.needs.areServedBy(last.profile, last.name)) return last;
  const bot = pool.fleet.find(queue.needs, passes);
  if (bot) queue.matchedBy = bot;
  return bot;
}

export function hasMatchingBot(pool: Pool, ask: Ask): boolean {
  const { queue, key } = ask;
  const fleetVersion = pool.fleet.version;
  if (queue.unmatched?.fleetVersion !== fleetVersion) queue.unmatched = undefined;
  if (queue.unmatched?.keys.has(key)) return false;
  if (findMatchingBot(pool, ask)) return true;
  if (!queue.unmatched || queue.unmatched.keys.size > 2 * queue.lanes.size)
    queue.unmatched = { fleetVersion, keys: new Set() };
  queue.unmatched.keys.add(key);
  return false;
}
