import type { BotDetails } from "../../engine/wire/reads.ts";
import {
  type Bot as BotReply,
  type BotPage,
  formatQueueId,
  formatTaskId,
  type ListBotsQuery,
  nearest,
  Problem,
} from "../../protocol/index.ts";
import { searchWords, type WordTest } from "../../protocol/search.ts";
import { queueOfLane } from "../../rules/lane.ts";
import { matches } from "../../rules/match.ts";
import { stateOf } from "../insight/fleet.ts";
import { readAll } from "../insight/read-all.ts";
import type { Bot, Kind } from "../mirror/types.ts";
import type { Pool } from "../pool.ts";
import type { Scheduler } from "../scheduler.ts";
import { toAmount, toTime, toTimeOrNull } from "../units.ts";
import { pageOfKeys } from "./cursor.ts";

function replyOf({ name: pool, mirror }: Pool, bot: Bot, details: BotDetails): BotReply {
  const { drain } = details;
  const idsOf = (tasks: string[]): string[] => tasks.sort().map((id) => formatTaskId(pool, id));
  const reservation = mirror.gates.reservations.find((each) => each.holdsBot && each.bot === bot.name);
  const dimensions = Object.entries({ ...bot.kind.profile.has, id: [bot.name] });
  return {
    bot: bot.name,
    pool,
    state: stateOf(bot),
    role: bot.role,
    dimensions: Object.fromEntries(dimensions.sort(([left], [right]) => (left < right ? -1 : 1))),
    onlyFor: bot.kind.profile.onlyFor,
    capacity: bot.capacity === undefined ? null : toAmount(bot.capacity),
    used: toAmount(bot.used + bot.controlUsed),
    running: bot.running,
    tasks: idsOf(details.tasks),
    controlling: idsOf(details.controlling),
    lastSeenAt: toTime(details.lastSeenAt),
    drain: drain ? { by: drain.by, at: toTime(drain.at), reason: drain.reason ?? null } : null,
    unhealthy: details.unhealthy ?? null,
    coolingUntil: toTimeOrNull(details.coolingUntil),
    reservedFor: reservation ? formatQueueId(pool, queueOfLane(reservation.lane)) : null,
  };
}

async function describe(pool: Pool, all: string[]): Promise<BotReply[]> {
  const details = await readAll(all, (names) => pool.channel.read("bots", { names }));
  await pool.follower.catchUp();
  return details.flatMap((each) => {
    const bot = pool.mirror.bots.get(each.name);
    return bot ? replyOf(pool, bot, each) : [];
  });
}

export function noSuchBot({ name: pool, mirror }: Pool, name: string): Problem {
  const [close] = nearest(name, mirror.bots.keys());
  const hint = close ? `did you mean ${JSON.stringify(close)}?` : "check the name and the pool.";
  return new Problem("not_found", `The pool "${pool}" has no bot ${JSON.stringify(name)}: ${hint}`);
}

/** Bots of a kind share their dimensions, so those are searched once, and each name only for what is left. */
function searchFor(typed: string | undefined): (bot: Bot) => boolean {
  const words = searchWords(typed);
  if (words.length === 0) return () => true;
  const leftByKind = new Map<Kind, WordTest[]>();
  return ({ name, kind }) => {
    if (!leftByKind.has(kind)) {
      const pairs = Object.entries(kind.profile.has).flatMap(([key, values]) =>
        values.map((value) => `${key}=${value}`),
      );
      const text = pairs.join(" ");
      leftByKind.set(
        kind,
        words.filter((isIn) => !isIn(text)),
      );
    }
    return leftByKind.get(kind)!.every((isIn) => isIn(name));
  };
}

function filterOf({ state, coolingOff, dimension = {}, search }: ListBotsQuery): (bot: Bot) => boolean {
  const isFound = searchFor(search);
  return (bot) =>
    (state === undefined || stateOf(bot) === state) &&
    (coolingOff === undefined || bot.coolingOff === coolingOff) &&
    matches(dimension, bot.kind.profile.has, bot.name) &&
    isFound(bot);
}

export async function listBots(scheduler: Scheduler, query: ListBotsQuery): Promise<BotPage> {
  const pool = await scheduler.syncedPool(query.pool);
  const wanted = [...pool.mirror.bots.values()].filter(filterOf(query));
  const { items, nextCursor } = pageOfKeys(
    wanted.map((bot) => bot.name),
    query,
  );
  return { items: await describe(pool, items), nextCursor };
}

export async function getBot(scheduler: Scheduler, poolName: string, name: string): Promise<BotReply> {
  const pool = scheduler.pool(poolName);
  const [bot] = await describe(pool, [name]);
  if (!bot) throw noSuchBot(pool, name);
  return bot;
}

export async function drainBot(
  scheduler: Scheduler,
  pool: string,
  bot: string,
  drain: { by: string; reason?: string },
): Promise<BotReply> {
  await scheduler.pool(pool).channel.write("drainBot", { bot, ...drain });
  return getBot(scheduler, pool, bot);
}

export async function resumeBot(scheduler: Scheduler, pool: string, bot: string): Promise<BotReply> {
  await scheduler.pool(pool).channel.write("resumeBot", { bot });
  return getBot(scheduler, pool, bot);
}

export async function removeBot(scheduler: Scheduler, pool: string, bot: string): Promise<void> {
  while ((await scheduler.pool(pool).channel.write("removeBot", { bot })).again);
}
