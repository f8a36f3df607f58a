import { roomToControl } from "../../rules/control.ts";
import type { Standing } from "../../rules/policy.ts";
import { decodeBot, encodeBot } from "../layouts/bot.ts";
import { keyPrefix, now } from "../storage/call.ts";
import { defineTable, defineTexts, find, save } from "../storage/table.ts";
import { scoresOf } from "../storage/writes.ts";
import type { BotDetails } from "../wire/reads.ts";
import { CHANGE, logChange } from "./changes.ts";
import { pool, settings } from "./pool.ts";
import { setTimer, TIMER } from "./timers.ts";

export interface BotNotes {
  session?: string;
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
  /** Tells it from a removed bot of the same name. */
  since: number;
  lastSeenAt: number;
  parkedUntil: number;
  leasedUntil: number;
  /** When its timer is due. It is moved only if it would be late, so most polls leave it alone. */
  checkAt: number;
  groupsRevision: number;
  notes: BotNotes;
  /** Not stored: its load when the call began. */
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

export function heldKey(bot: string): string {
  return `${keyPrefix}held:${bot}`;
}

export function controllingKey(bot: string): string {
  return `${keyPrefix}controlling:${bot}`;
}

export function saveBot(bot: Bot): void {
  save(bots, bot.name, bot);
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
  save(bots, bot.name, bot);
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
  return Math.min(due, bot.notes.coolingUntil ?? due);
}

export function settleBots(): void {
  for (const name of bots.changed) {
    const bot = find(bots, name);
    if (bot !== undefined) {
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
