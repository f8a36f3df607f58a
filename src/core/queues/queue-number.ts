// A task's place in line is one number, exact in a double, that packs its priority and its time.
import type { Pool } from "../pool.ts";

/** Tickets to a millisecond. 45 bits of them last 69 years. */
const TICKETS_PER_MS = 16;
/** The distance between two strict priorities. 256 of them fill a double's 53 bits exactly. */
export const PRIORITY_STEP = 2 ** 45;
/** The low end of each priority is kept for tasks sent to the front. */
const FRONT_BAND = 2 ** 32;

/** Later than all before it, and no earlier than the pool's age. */
export function nextTicket({ totals, now }: Pool): number {
  return Math.max(totals.ticket + 1, (now - totals.createdAt) * TICKETS_PER_MS);
}

/** Lowest first. `front` counts the pool's moves to the front, from 1. */
export function queueNumber(
  { rules, settings }: Pool,
  priority: number,
  ticket: number,
  front?: number,
): number {
  if (rules.agingMs !== undefined)
    return (front === undefined ? priority : priority - 1) * rules.agingMs * TICKETS_PER_MS + ticket;
  const base = priority * PRIORITY_STEP;
  if (front !== undefined) return base + FRONT_BAND - front;
  return settings.order === "lifo" ? base + (PRIORITY_STEP - 1 - ticket) : base + FRONT_BAND + ticket;
}

/** The strict priority that a number belongs to. */
export const priorityOf = (number: number): number => Math.floor(number / PRIORITY_STEP);
