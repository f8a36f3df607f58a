// A bot is live while it has a poll open or a lease that is not overdue, and for a while after it was heard.
import type { Pool } from "../pool.ts";
import { bytesOfBot, countBot } from "../sizes.ts";
import { lastAttempt } from "../tasks/task.ts";
import { Timer } from "../timers.ts";
import { DAY_MS, MINUTE_MS } from "../units.ts";
import type { Bot } from "./bot.ts";

export function saveBot(pool: Pool, bot: Bot): void {
  bot.savedSeenAt = bot.lastSeenAt;
  pool.changes.save("bot", bot.name, bot);
  pool.changes.bytes += bytesOfBot(bot);
}

/** Call it after a change to anything but a bot's load that bears on what it may start. */
export function botStatusChanged(pool: Pool, bot: Bot): void {
  saveBot(pool, bot);
  scheduleBot(pool, bot);
  pool.fleet.version++;
  for (const policy of pool.policies.with.statusChanged) policy.statusChanged(bot);
  pool.policies.botChanged(bot);
}

export function addBot(pool: Pool, bot: Bot): void {
  bot.timer ??= new Timer(`bot ${bot.name}`, () => checkBot(pool, bot));
  pool.fleet.add(bot);
  countBot(pool, bot, 1);
}

export function subtractBot(pool: Pool, bot: Bot): void {
  countBot(pool, bot, -1);
  pool.fleet.remove(bot);
}

export function setLive(pool: Pool, bot: Bot, live: boolean): void {
  if (bot.live === live) return;
  pool.fleet.setLive(bot, live);
  botStatusChanged(pool, bot);
}

/** The time is stored only now and then, since every new leader gives each live bot a whole timeout. */
export function markSeen(pool: Pool, bot: Bot): void {
  bot.lastSeenAt = pool.now;
  setLive(pool, bot, true);
  if (pool.now - bot.savedSeenAt >= MINUTE_MS) saveBot(pool, bot);
}

/** It must hold no task. */
export function forgetBot(pool: Pool, bot: Bot): void {
  setLive(pool, bot, false);
  subtractBot(pool, bot);
  pool.timers.clear(bot.timer);
  pool.changes.delete("bot", bot.name);
}

/** Forgets offline bots early, in the order that they came, while there is need. A drain is never forgotten so. */
export function forgetOfflineBots(pool: Pool, isNeeded: () => boolean): number {
  let count = 0;
  for (const bot of pool.fleet.bots.values()) {
    if (bot.live || bot.drain || bot.tasks.size > 0) continue;
    if (!isNeeded() || count === 1000) break;
    forgetBot(pool, bot);
    count++;
  }
  return count;
}

const silentAt = (pool: Pool, bot: Bot): number =>
  Math.max(bot.lastSeenAt, pool.resumedAt) + pool.rules.botTimeoutMs;

const forgottenAt = (bot: Bot): number =>
  bot.drain ? Math.max(bot.lastSeenAt, bot.drain.at) + 30 * DAY_MS : bot.lastSeenAt + DAY_MS;

export function scheduleBot(pool: Pool, bot: Bot): void {
  const lapse = bot.live ? silentAt(pool, bot) : forgottenAt(bot);
  pool.timers.fireBy(bot.timer, Math.min(lapse, bot.coolingUntil ?? lapse));
}

function offlineAt(pool: Pool, bot: Bot): number {
  let at = silentAt(pool, bot);
  for (const task of bot.tasks) at = Math.max(at, lastAttempt(task)!.leaseUntil);
  return at;
}

function checkBot(pool: Pool, bot: Bot): void {
  const { now } = pool;
  pool.policies.cooling.endIfOver(bot);
  if (pool.parking.pollsOf(bot.name).size > 0) markSeen(pool, bot);
  const silent = bot.live ? offlineAt(pool, bot) : now;
  if (silent <= now) setLive(pool, bot, false);
  // One that still holds a task is looked at again when that ends.
  const next = bot.live ? silent : bot.tasks.size > 0 ? Infinity : forgottenAt(bot);
  if (next <= now) return forgetBot(pool, bot);
  pool.timers.clear(bot.timer);
  pool.timers.fireBy(bot.timer, Math.min(next, bot.coolingUntil ?? next));
}
