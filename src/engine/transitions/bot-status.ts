// Changes to a bot that come from operators, servers and time, not from its polls.
import { endCoolingIfOver } from "../policies/cooling.ts";
import { giveAttemptsOwnTimers } from "../policies/deadlines.ts";
import { dropReservationsOf } from "../policies/reservations.ts";
import { announceBot, type Bot, bots, forgetAt, offlineAt, saveBot, setLive } from "../records/bot.ts";
import { now } from "../storage/call.ts";
import { find } from "../storage/table.ts";
import type { Refusal, Writes } from "../wire/writes.ts";
import { forgetBot } from "./remove-bot.ts";

function withBot(name: string, change: (bot: Bot) => void): object | Refusal {
  const bot = find(bots, name);
  if (bot === undefined) return { refused: "no_bot" };
  change(bot);
  return {};
}

export function drainBot({ bot: name, by, reason }: Writes["drainBot"][0]): object | Refusal {
  return withBot(name, (bot) => {
    bot.notes.drain = { by, at: now, reason };
    dropReservationsOf(bot);
    announceBot(bot);
  });
}

export function resumeBot({ bot: name }: Writes["resumeBot"][0]): object | Refusal {
  return withBot(name, (bot) => {
    bot.notes.drain = undefined;
    bot.notes.errors = undefined;
    bot.notes.coolingUntil = undefined;
    announceBot(bot);
  });
}

/** The connection of a parked poll has closed, so the bot is no longer live by polling. */
export function hangUp({ bot: name }: Writes["hangUp"][0]): object | Refusal {
  return withBot(name, (bot) => {
    if (bot.live) bot.lastSeenAt = now;
    bot.parkedUntil = 0;
    saveBot(bot);
  });
}

export function checkBot(name: string): void {
  withBot(name, (bot) => {
    bot.checkAt = 0;
    saveBot(bot);
    if (bot.attemptsDueAt > 0 && bot.attemptsDueAt <= now) giveAttemptsOwnTimers(bot);
    endCoolingIfOver(bot);
    if (bot.live && offlineAt(bot) <= now) {
      setLive(bot, false);
      dropReservationsOf(bot);
    }
    if (!bot.live && bot.running === 0 && forgetAt(bot) <= now) forgetBot(bot);
  });
}
