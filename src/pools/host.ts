import type { Logger } from "pino";
import type { Changes } from "../core/changes.ts";
import type { Link } from "../store/link.ts";
import type { Memory } from "./memory.ts";

/** For tests and the demo. `nowMs` replaces Redis's time; `outageMs` is time in which no server is to seem to have run. */
export interface Clock {
  nowMs: number;
  outageMs: number;
}

/** Hears of what this server does as a leader, for metrics. It is on the hot path. */
export interface Observer {
  /** One round trip to Redis, and how many requests shared it. */
  called(secs: number, requests: number): void;
  changed(pool: string, changes: Changes): void;
  /** From a parked poll's being chosen to its answer's being safe to send. */
  dispatched(pool: string, delaySecs: number): void;
}

/** What all of a server's pools share. */
export interface Host {
  readonly id: string;
  readonly link: Link;
  readonly log: Logger;
  readonly memory: Memory;
  readonly clock?: Clock;
  readonly observer?: Observer;
  /** The names of the pools that have live bots. */
  staffedPools(): string[];
}

export const ignore = (): void => {};

export const pause = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

/** Lets other requests in. */
export const nextTurn = (): Promise<void> => new Promise((resolve) => setImmediate(resolve));
