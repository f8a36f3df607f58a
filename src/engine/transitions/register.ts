// A bot's record follows its latest poll.
import { regroupBot } from "../policies/groups.ts";
import { dropReservationsOf } from "../policies/reservations.ts";
import { announceBot, type Bot, bots, controllersKey, profiles } from "../records/bot.ts";
import { CHANGE, logChange } from "../records/changes.ts";
import { pool } from "../records/pool.ts";
import { call, now } from "../storage/call.ts";
import { save } from "../storage/table.ts";
import { scoresOf } from "../storage/writes.ts";
import type { Poll } from "../wire/writes.ts";
import { loseAttempt } from "./lease.ts";
import { endEachAttempt } from "./remove-bot.ts";

const SESSIONS_REMEMBERED = 8;

function newBot({ bot: name, role, session }: Poll): Bot {
  return {
    name,
    role,
    kind: "",
    session,
    held: "",
    running: 0,
    used: 0,
    controlUsed: 0,
    live: false,
    draining: false,
    coolingOff: false,
    since: pool.version,
    lastSeenAt: now,
    parkedUntil: 0,
    leasedUntil: 0,
    attemptsDueAt: 0,
    checkAt: 0,
    groupsRevision: pool.groupsRevision,
    groups: [],
    notes: {},
  };
}

export function wasReplaced(bot: Bot, session: string | undefined): boolean {
  return session !== undefined && bot.notes.replacedSessions?.includes(session) === true;
}

/** Returns false if the last session's attempts could not all be ended in this call. */
export function startSession(bot: Bot, session: string | undefined): boolean {
  const { notes } = bot;
  if (session === undefined || session === bot.session) return true;
  if (bot.session !== undefined) {
    if (!endEachAttempt(bot, (task) => loseAttempt(task, now))) return false;
    notes.replacedSessions = [bot.session].concat(notes.replacedSessions ?? []).slice(0, SESSIONS_REMEMBERED);
  }
  bot.session = session;
  announceBot(bot);
  return true;
}

export function register(known: Bot | undefined, input: Poll): Bot {
  const bot = known ?? newBot(input);
  const { role, capacity, unhealthy } = input;
  const { digest, profile } = call.kinds[input.kind]!;
  if (
    bot.kind === digest &&
    bot.role === role &&
    bot.capacity === capacity &&
    bot.notes.unhealthy === unhealthy
  ) {
    return bot;
  }
  save(bots, bot.name, bot);
  if (bot.role !== role) scoresOf(controllersKey).set(bot.name, false);
  bot.role = role;
  bot.capacity = capacity;
  bot.notes.unhealthy = unhealthy;
  if (bot.kind !== digest) {
    bot.kind = digest;
    save(profiles, bot.name, profile);
    logChange(CHANGE.botAndProfile, bot.name);
    regroupBot(bot);
  }
  dropReservationsOf(bot);
  announceBot(bot);
  return bot;
}
