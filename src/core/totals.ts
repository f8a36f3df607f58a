import type { TaskState } from "../protocol/index.ts";
import type { Minute } from "./changes.ts";
import { MINUTE_MS } from "./units.ts";

/** A pool's counters, which are stored with each commit. */
export interface Totals {
  createdAt: number;
  /** The latest of each that was given out. */
  ticket: number;
  front: number;
  placement: number;
  page: number;
  botNumber: number;
  /** A final state counts every task since the pool was made. The others are counted again at a load. */
  tasks: Record<TaskState, number>;
  /** How many ended tasks are kept. */
  keptEnded: number;
  lostLeases: number;
  /** What it takes in Redis. `live` is its unfinished tasks and its queues. All but `output` are estimates. */
  bytes: { live: number; bots: number; ended: number; output: number; notices: number };
  /** What has gone early, for want of memory. */
  trimmed: { outputs: number; notices: number; bots: number; tasks: number };
  /** How many entries each log has ever had. */
  logged: { events: number; history: number; dryRuns: number; minutes: number };
  /** `isGone` once the receiver has answered 410, until the webhook is set again. */
  webhooks: { pending: number; failing: number; dropped: number; lastError: string | null; isGone?: true };
  /** The minute under way. */
  minute: {
    at: number;
    endedBefore: number;
    completedBefore?: number;
    peakQueued?: number;
    waits: Minute["waits"];
  };
  /** The pool is being erased, and serves no request. */
  deleting?: true;
}

export const newTotals = (now: number): Totals => ({
  createdAt: now,
  ticket: 0,
  front: 0,
  placement: 0,
  page: 0,
  botNumber: 0,
  tasks: { blocked: 0, queued: 0, running: 0, succeeded: 0, failed: 0, canceled: 0, expired: 0 },
  keptEnded: 0,
  lostLeases: 0,
  bytes: { live: 0, bots: 0, ended: 0, output: 0, notices: 0 },
  trimmed: { outputs: 0, notices: 0, bots: 0, tasks: 0 },
  logged: { events: 0, history: 0, dryRuns: 0, minutes: 0 },
  webhooks: { pending: 0, failing: 0, dropped: 0, lastError: null },
  minute: { at: Math.floor(now / MINUTE_MS) * MINUTE_MS, endedBefore: 0, completedBefore: 0, waits: {} },
});

export const unfinishedIn = ({ tasks }: Totals): number => tasks.blocked + tasks.queued + tasks.running;
