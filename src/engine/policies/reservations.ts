// Room is kept for a large task, so that a stream of small ones cannot starve it.
import type { Ask, PoolRules, Reservation } from "../../rules/policy.ts";
import { reservationFor } from "../../rules/reservations.ts";
import type { Bot } from "../records/bot.ts";
import { CHANGE, logChange } from "../records/changes.ts";
import { changedLanes, headOf } from "../records/lanes.ts";
import { pool } from "../records/pool.ts";
import { outranks } from "./rank.ts";

const NONE: Reservation[] = [];

function dropWhere(isOver: (reservation: Reservation) => boolean): void {
  const { reservations } = pool.gates;
  if (!reservations.some((reservation) => isOver(reservation))) return;
  pool.gates.reservations = reservations.filter((reservation) => !isOver(reservation));
  logChange(CHANGE.gates, "");
}

/** The reservations for tasks that rank above this place. */
export function reservationsAbove(lane: string, number: number): Reservation[] {
  const { reservations } = pool.gates;
  if (reservations.length === 0) return NONE;
  return reservations.filter((reservation) => {
    const head = headOf(reservation.lane);
    return reservation.lane !== lane && head !== false && outranks(reservation.lane, head, lane, number);
  });
}

/** A bot is kept for one task: the best that it has found. */
export function reserve(rules: PoolRules, bot: Bot, ask: Ask, lane: string): void {
  const made = reservationFor(rules, bot, ask, lane);
  if (made === undefined) return;
  dropWhere((other) => other.lane === lane || (made.holdsBot && other.holdsBot && other.bot === bot.name));
  pool.gates.reservations.push(made);
  logChange(CHANGE.gates, "");
}

export function isReserved(bot: Bot): boolean {
  return pool.gates.reservations.some((reservation) => reservation.holdsBot && reservation.bot === bot.name);
}

export function dropReservationFor(lane: string): void {
  if (pool.gates.reservations.length > 0) dropWhere((reservation) => reservation.lane === lane);
}

/** For a bot that can no longer be counted on to start the task. */
export function dropReservationsOf(bot: Bot): void {
  if (pool.gates.reservations.length > 0) dropWhere((reservation) => reservation.bot === bot.name);
}

export function settleReservations(tasksEnded: boolean): void {
  if (pool.gates.reservations.length === 0) return;
  dropWhere((reservation) => headOf(reservation.lane) === false);
  // Ranks may have shifted, which mirrors cannot see: bots that were held back must ask again.
  if (tasksEnded || changedLanes.length > 0) logChange(CHANGE.gates, "");
}
