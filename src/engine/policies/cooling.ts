// A bot that keeps failing for its own reasons would otherwise eat a whole queue's attempts.
import { announceBot, type Bot, saveBot } from "../records/bot.ts";
import { now } from "../storage/call.ts";
import type { Report } from "../wire/tasks.ts";
import { dropReservationsOf } from "./reservations.ts";

const ERRORS_TOLERATED = 2;
const FIRST_MS = 10_000;
const LONGEST_MS = 600_000;

export function countReport(bot: Bot, report: Report): void {
  const { notes } = bot;
  saveBot(bot);
  notes.errors = report === "bot_error" ? (notes.errors ?? 0) + 1 : undefined;
  if (notes.errors === undefined || notes.errors <= ERRORS_TOLERATED) return;
  notes.coolingUntil = now + Math.min(FIRST_MS * 2 ** (notes.errors - ERRORS_TOLERATED - 1), LONGEST_MS);
  dropReservationsOf(bot);
  announceBot(bot);
}

export function endCoolingIfOver(bot: Bot): void {
  const { coolingUntil } = bot.notes;
  if (coolingUntil === undefined || coolingUntil > now) return;
  bot.notes.coolingUntil = undefined;
  announceBot(bot);
}
