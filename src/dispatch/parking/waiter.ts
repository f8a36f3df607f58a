import type { Claimed } from "../../engine/wire/writes.ts";
import type { PollRequest } from "../../protocol/index.ts";
import type { Bot, Family, Kind } from "../mirror/types.ts";

/** A poll, for as long as it has not been answered. */
export interface Waiter {
  request: PollRequest;
  /** By its own dimensions, which a later poll of the same bot may not share. */
  kind: Kind;
  /** When its wait ends, and when it began, by `performance.now()`. */
  deadline: number;
  since: number;
  /** The mirror's version when it last asked. Until that changes, it would get the same answer. */
  askedAt: number;
  /** How often the engine has asked for more of the lanes that it matches, which are too many to list as a rule. */
  widenings: number;
  /** The lane for which it was last woken, and when. */
  wokenFor?: string;
  wokenAt?: number;
  /** Set while it is parked. */
  seat?: Seat;
}

export interface Seat {
  bot: Bot;
  bench: Bench;
  /** Ends the parking, with a claim that is on its way or with none. */
  leave(claim?: Promise<Claimed>): void;
}

/** Parked polls that the rules treat alike, longest waiting first. */
export interface Bench {
  cohort: string;
  family: Family;
  /** What else sets them apart: a filter, or a reservation. */
  key: string;
  waiters: Waiter[];
  /** A reservation kept its bots from these lanes, as of `version`. The mirror cannot tell that itself. */
  heldBack?: { version: number; lanes: Set<string> };
}
