// A bot's record follows its latest poll, and what operators do to it.
import type { BotRole, Feature, PollRequest } from "../../protocol/index.ts";
import type { Pool } from "../pool.ts";
import { botReplaced, noSuchBot } from "../refusals.ts";
import { loseAttempt, releaseTask } from "../tasks/leases.ts";
import type { Task } from "../tasks/task.ts";
import { toUnits } from "../units.ts";
import { Bot, type BotRecord, type Drain } from "./bot.ts";
import {
  addBot,
  botStatusChanged,
  forgetBot,
  markSeen,
  saveBot,
  scheduleBot,
  setLive,
  subtractBot,
} from "./liveness.ts";
import { profileText } from "./profile.ts";

const SESSIONS_REMEMBERED = 8;
const NO_FEATURES: readonly Feature[] = [];

const isSameList = (left: readonly string[], right: readonly string[]): boolean =>
  left.length === right.length && left.every((item, at) => item === right[at]);

/** What a poll says of its bot. */
export interface Registration {
  bot: string;
  profile: string;
  role: BotRole;
  capacity?: number;
  unhealthy?: string;
  session?: string;
  version?: string;
  handles?: readonly Feature[];
  adminOnly?: boolean;
}

export function registrationOf(request: PollRequest): Registration {
  const { bot, role, unhealthy, session, version, handles, adminOnly } = request;
  const profile = profileText(request.dimensions, request.onlyFor, request.resources);
  const capacity = request.capacity === undefined ? undefined : toUnits(request.capacity);
  return { bot, profile, role, capacity, unhealthy, session, version, handles, adminOnly };
}

export function botOrRefuse(pool: Pool, name: string): Bot {
  const bot = pool.fleet.bots.get(name);
  if (!bot) throw noSuchBot(pool, name);
  return bot;
}

export function checkSession(pool: Pool, { bot, session }: Registration): void {
  if (session !== undefined && pool.fleet.bots.get(bot)?.replacedSessions?.includes(session))
    throw botReplaced();
}

/** Returns false if the slice was over before the bot had none left. */
function endEachAttempt(pool: Pool, bot: Bot, end: (task: Task) => void): boolean {
  for (const task of bot.tasks) {
    if (pool.isSliceOver) return false;
    end(task);
  }
  return true;
}

/** Returns false if it must be called again, to end more attempts of the session before. */
export function startSession(pool: Pool, { bot: name, session }: Registration): boolean {
  const bot = session === undefined ? undefined : pool.fleet.bots.get(name);
  if (!bot || bot.session === session) return true;
  if (bot.session !== undefined) {
    if (!endEachAttempt(pool, bot, (task) => loseAttempt(pool, task, pool.now))) return false;
    bot.replacedSessions = [bot.session, ...(bot.replacedSessions ?? [])].slice(0, SESSIONS_REMEMBERED);
    pool.parking.endPollsOf(bot, (poll) => poll.session !== undefined && poll.session !== session);
  }
  bot.session = session;
  saveBot(pool, bot);
  return true;
}

function changeProfile(pool: Pool, bot: Bot, text: string): void {
  subtractBot(pool, bot);
  bot.profile = pool.fleet.profileFor(text);
  addBot(pool, bot);
}

export function register(pool: Pool, said: Registration): Bot {
  const { profile, role, capacity, unhealthy, version, handles = NO_FEATURES, adminOnly = false } = said;
  let bot = pool.fleet.bots.get(said.bot);
  const isAsBefore =
    bot?.profile.text === profile &&
    bot.role === role &&
    bot.capacity === capacity &&
    bot.unhealthy === unhealthy &&
    bot.version === version &&
    bot.adminOnly === adminOnly &&
    isSameList(bot.handles, handles);
  if (!bot) {
    bot = new Bot(said.bot, pool.fleet.profileFor(profile));
    bot.number = ++pool.totals.botNumber;
    bot.firstSeenAt = pool.now;
    bot.session = said.session;
    addBot(pool, bot);
  } else if (bot.profile.text !== profile) changeProfile(pool, bot, profile);
  markSeen(pool, bot);
  if (!isAsBefore)
    botStatusChanged(pool, Object.assign(bot, { role, capacity, unhealthy, version, handles, adminOnly }));
  return bot;
}

export function restoreBot(pool: Pool, name: string, { profile, ...record }: BotRecord): void {
  const bot = Object.assign(new Bot(name, pool.fleet.profileFor(profile)), record);
  bot.savedSeenAt = bot.lastSeenAt;
  bot.firstSeenAt ||= pool.totals.createdAt;
  addBot(pool, bot);
  scheduleBot(pool, bot);
  for (const policy of pool.policies.with.statusChanged) policy.statusChanged(bot);
  pool.policies.botChanged(bot);
}

/**
 * Returns false if it must be called again. A bot that leaves gives its tasks back; a removed one loses them. One
 * that is drained only goes offline, or a reboot would put it back to work.
 */
export function dismissBot(pool: Pool, bot: Bot, how: "left" | "removed"): boolean {
  const end = (task: Task): void =>
    how === "left" ? releaseTask(pool, task) : loseAttempt(pool, task, pool.now);
  pool.parking.endPollsOf(bot, () => true);
  if (!endEachAttempt(pool, bot, end)) return false;
  if (bot.drain) setLive(pool, bot, false);
  else forgetBot(pool, bot);
  return true;
}

export function drainBot(pool: Pool, bot: Bot, drain: Omit<Drain, "at">): void {
  bot.drain = { ...drain, at: pool.now };
  botStatusChanged(pool, bot);
}

export function resumeBot(pool: Pool, bot: Bot): void {
  bot.drain = bot.errors = bot.coolingUntil = undefined;
  pool.policies.suspects.clear(bot);
  botStatusChanged(pool, bot);
}
