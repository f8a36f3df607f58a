import { roomToControl } from "../../rules/control.ts";
import type { Standing } from "../../rules/policy.ts";
import { decodeBot, encodeBot } from "../layouts/bot.ts";
import { keyPrefix, now } from "../storage/call.ts";
import { defineTable, defineTexts, noteChange } from "../storage/table.ts";
import { membersOf, scoresOf, someMembers } from "../storage/writes.ts";
import type { BotDetails } from "../wire/reads.ts";
import { CHANGE, logChange } from "./changes.ts";
import { pool, settings } from "./pool.ts";
import { setTimer, TIMER } from "./timers.ts";

export interface BotNotes {
  replacedSessions?: string[];
  drain?: BotDetails["drain"];
  unhealthy?: string;
  /** How many `bot_error` outcomes it has reported in a row. */
  errors?: number;
  coolingUntil?: number;
}

export interface Bot extends Standing {
  /** The digest of its profile. */
  kind: string;
  session?: string;
  /** One of its running tasks, or empty. The others are in a set, which a bot that runs one never needs. */
  held: string;
  /** Tells it from a removed bot of the same name. */
  since: number;
  lastSeenAt: number;
  parkedUntil: number;
  leasedUntil: number;
  /** The first deadline of the attempts that share its timer, or 0. */
  attemptsDueAt: number;
  /** When its timer is due. It is moved only if it would be late, so most polls leave it alone. */
  checkAt: number;
  groupsRevision: number;
  notes: BotNotes;
  /** Not stored: the changes to that set, and its load when the call began. */
  heldChanges?: LuaMap<string, boolean>;
  wasRunning?: number;
  wasUsed?: number;
  wasControlUsed?: number;
}

/** A parked poll ends with a call that takes a moment to arrive. */
const PARKED_GRACE_MS = 1000;
const DAY_MS = 86_400_000;

export const bots = defineTable("bots", encodeBot, decodeBot);
export const profiles = defineTexts("profiles");
/** Bots that can control attempts, by their room for it. */
export const controllersKey = `${keyPrefix}controllers`;

function heldKey(bot: string): string {
  return `${keyPrefix}held:${bot}`;
}

export function setHeld(bot: Bot, task: string, isHeld: boolean): void {
  if (bot.held === (isHeld ? "" : task)) bot.held = isHeld ? task : "";
  else {
    bot.heldChanges ??= membersOf(heldKey(bot.name));
    bot.heldChanges.set(task, isHeld);
  }
}

/** Some of its running tasks: all of them, if it has no more than `most`. */
export function heldBy({ name, held, running }: Bot, most: number): string[] {
  const own = held === "" ? [] : [held];
  return running === own.length ? own : own.concat(someMembers(heldKey(name), most)).slice(0, most);
}

export function controllingKey(bot: string): string {
  return `${keyPrefix}controlling:${bot}`;
}

export function saveBot(bot: Bot): void {
  noteChange(bots, bot.name, bot);
}

/** Saves a change to anything but a bot's load, and tells the mirrors. */
export function announceBot(bot: Bot): void {
  bot.draining = bot.notes.drain !== undefined || bot.notes.unhealthy !== undefined;
  bot.coolingOff = bot.notes.coolingUntil !== undefined;
  logChange(CHANGE.bot, bot.name);
  saveBot(bot);
}

export function setLive(bot: Bot, live: boolean): void {
  if (bot.live === live) return;
  bot.live = live;
  pool.liveBots += live ? 1 : -1;
  announceBot(bot);
}

export function markSeen(bot: Bot): void {
  bot.lastSeenAt = now;
  if (!bot.live) setLive(bot, true);
  saveBot(bot);
}

/** After an outage, a bot gets a whole timeout to show itself. */
export function offlineAt(bot: Bot): number {
  const silentAt = Math.max(bot.lastSeenAt, pool.resumedAt) + settings.policy.botTimeoutMs;
  return Math.max(silentAt, bot.parkedUntil + PARKED_GRACE_MS, bot.running > 0 ? bot.leasedUntil : 0);
}

export function forgetAt(bot: Bot): number {
  return bot.lastSeenAt + (bot.notes.drain === undefined ? 1 : 30) * DAY_MS;
}

function nextCheck(bot: Bot): number {
  // One that cannot be forgotten yet, since it still holds a task, is looked at again.
  const lapse = bot.live ? offlineAt(bot) : forgetAt(bot);
  const due = bot.live || lapse > now ? lapse : now + DAY_MS;
  return Math.min(
    bot.attemptsDueAt > 0 ? Math.min(due, bot.attemptsDueAt) : due,
    bot.notes.coolingUntil ?? due,
  );
}

export function settleBots(): void {
  for (const [name, bot] of bots.changed) {
    if (bot !== false) {
      if (
        bot.running !== bot.wasRunning ||
        bot.used !== bot.wasUsed ||
        bot.controlUsed !== bot.wasControlUsed
      ) {
        logChange(CHANGE.bot, name);
      }
      const due = nextCheck(bot);
      if (bot.checkAt === 0 || due < bot.checkAt) {
        bot.checkAt = due;
        setTimer(TIMER.bot, name, due);
      }
      if (bot.role !== "execution") scoresOf(controllersKey).set(name, roomToControl(bot));
    }
  }
}
