// Bots as users see them.
import {
  type Bot as BotReply,
  formatQueueId,
  formatTaskId,
  type ListBotsQuery,
} from "../../protocol/index.ts";
import { searchWords, type WordTest } from "../../protocol/search.ts";
import { entryOf } from "../collections/multimap.ts";
import { compareText } from "../collections/sorted-list.ts";
import { asPlainData } from "../digest.ts";
import type { Bot } from "../fleet/bot.ts";
import { recentFailures, recentOutcomes } from "../fleet/outcomes.ts";
import type { Profile } from "../fleet/profile.ts";
import type { Pool } from "../pool.ts";
import { Needs } from "../queues/needs.ts";
import type { Task } from "../tasks/task.ts";
import { toAmount, toTime, toTimeOrNull } from "../units.ts";
import { resourcesOf } from "./resources.ts";

const MOST_TASKS_NAMED = 1000;

function idsOf(pool: Pool, tasks: Iterable<Task> = []): string[] {
  const ids: string[] = [];
  for (const { id } of tasks) if (ids.push(formatTaskId(pool.name, id)) === MOST_TASKS_NAMED) break;
  return ids.sort();
}

/** Until when a bot is held back for its errors or failures, and why. */
export function coolingOf({ policies }: Pool, bot: Bot): { until: number; reason: string } | undefined {
  if (bot.coolingUntil === undefined) return policies.suspects.holdOn(bot);
  return { until: bot.coolingUntil, reason: "It has reported several bot errors in a row." };
}

export function describeBot(pool: Pool, bot: Bot): BotReply {
  const { name, profile, drain } = bot;
  const reservation = pool.policies.reservations.holding(bot);
  const cooling = coolingOf(pool, bot);
  const dimensions = Object.entries({ ...profile.has, id: [name] });
  return {
    bot: name,
    pool: pool.name,
    state: bot.state,
    role: bot.role,
    dimensions: Object.fromEntries(dimensions.sort(([left], [right]) => compareText(left, right))),
    onlyFor: profile.onlyFor,
    capacity: bot.capacity === undefined ? null : toAmount(bot.capacity),
    used: toAmount(bot.used + bot.controlUsed),
    resources: resourcesOf(bot),
    running: bot.tasks.size,
    tasks: idsOf(pool, bot.tasks),
    controlling: idsOf(pool, bot.controlled),
    firstSeenAt: toTime(bot.firstSeenAt),
    lastSeenAt: toTime(pool.parking.pollsOf(name).size > 0 ? pool.now : bot.lastSeenAt),
    drain: drain ? { by: drain.by, at: toTime(drain.at), reason: drain.reason ?? null } : null,
    unhealthy: bot.unhealthy ?? null,
    coolingUntil: toTimeOrNull(cooling?.until),
    coolingReason: cooling?.reason ?? null,
    version: bot.version ?? null,
    handles: [...bot.handles],
    adminOnly: bot.adminOnly,
    recentOutcomes: recentOutcomes(bot),
    recentFailures: recentFailures(bot),
    reservedFor: reservation ? formatQueueId(pool.name, reservation.lane.queue.hash) : null,
  };
}

/** Bots share their dimensions, so those are searched once, and each name only for what is left. */
function searchFor(typed: string | undefined): (bot: Bot) => boolean {
  const words = searchWords(typed);
  if (words.length === 0) return () => true;
  const leftOver = new Map<Profile, WordTest[]>();
  return ({ name, profile }) =>
    entryOf(leftOver, profile, () => {
      const text = profile.pairs.join(" ").replaceAll("\n", "=");
      return words.filter((isIn) => !isIn(text));
    }).every((isIn) => isIn(name));
}

export function botFilter(
  pool: Pool,
  { state, coolingOff, dimension = {}, search }: ListBotsQuery,
): (bot: Bot) => boolean {
  const isFound = searchFor(search);
  const needs = new Needs(asPlainData(dimension));
  return (bot) =>
    (state === undefined || bot.state === state) &&
    (coolingOff === undefined || (coolingOf(pool, bot) !== undefined) === coolingOff) &&
    needs.isMetBy(bot.profile.has, bot.name) &&
    isFound(bot);
}
