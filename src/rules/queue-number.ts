import type { Policy } from "./policy.ts";

/** Tickets to a millisecond. 45 bits of them last 69 years. */
export const TICKETS_PER_MS = 16;
/** The distance between two strict priorities. 256 of them fill a double's 53 bits exactly. */
export const PRIORITY_STEP = 35184372088832;
/** The low end of each priority is kept for tasks sent to the front. */
export const FRONT_BAND = 4294967296;

/** The next ticket: later than all before it, and no earlier than the pool's age. */
export function nextTicket(last: number, poolAgeMs: number): number {
  return Math.max(last + 1, poolAgeMs * TICKETS_PER_MS);
}

/** A task's place in line, lowest first. `front` counts the pool's moves to the front, from 1. */
export function queueNumber(policy: Policy, priority: number, ticket: number, front?: number): number {
  if (policy.agingMs !== undefined) {
    return (front === undefined ? priority : priority - 1) * policy.agingMs * TICKETS_PER_MS + ticket;
  }
  const base = priority * PRIORITY_STEP;
  if (front !== undefined) return base + FRONT_BAND - front;
  return policy.order === "lifo" ? base + (PRIORITY_STEP - 1 - ticket) : base + FRONT_BAND + ticket;
}

/** The lowest number of the strict priority that this number belongs to. */
export function priorityFloor(number: number): number {
  return Math.floor(number / PRIORITY_STEP) * PRIORITY_STEP;
}
