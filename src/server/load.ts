import type { Scheduler } from "../dispatch/index.ts";
import { LIMITS } from "../protocol/limits.ts";
import { Problem } from "../protocol/problem.ts";

export interface LoadLimits {
  parkedPolls: number;
  /** Event streams, and reads that wait for a task or its output. */
  watchers: number;
  pendingBytes: number;
  /** For a whole request to arrive. */
  requestMs: number;
  /** For the reader of an event stream to take what it was sent. */
  slowReaderMs: number;
}

export const DEFAULT_LOAD_LIMITS: LoadLimits = {
  parkedPolls: LIMITS.parkedPolls,
  watchers: LIMITS.watchers,
  pendingBytes: LIMITS.pendingBytes,
  requestMs: 60_000,
  slowReaderMs: 30_000,
};

const overloaded = (what: string): Problem =>
  new Problem("overloaded", `This server is at its limit of ${what}: try again shortly, or add a server.`);

/** What this server has taken on, and the refusals that keep its memory bounded. */
export class Load {
  readonly limits: LoadLimits;
  readonly #scheduler: Scheduler;
  /** Bytes of bodies that have only partly arrived. */
  arrivingBytes = 0;
  watchers = 0;
  closing = false;

  constructor(scheduler: Scheduler, limits: Partial<LoadLimits> = {}) {
    this.#scheduler = scheduler;
    this.limits = { ...DEFAULT_LOAD_LIMITS, ...limits };
  }

  checkOpen(): void {
    if (this.closing)
      throw new Problem("shutting_down", "This server is shutting down: send the request again.");
  }

  /** The refusal of a body, when too many bytes already wait. */
  bytesRefusal(): Problem | undefined {
    if (this.arrivingBytes + this.#scheduler.pendingBytes <= this.limits.pendingBytes) return undefined;
    return overloaded(`${this.limits.pendingBytes} bytes waiting for Redis`);
  }

  checkRoomToPark(): void {
    if (this.#scheduler.parkedPolls >= this.limits.parkedPolls)
      throw overloaded(`${this.limits.parkedPolls} parked polls`);
  }

  checkRoomToWatch(): void {
    if (this.watchers >= this.limits.watchers) throw overloaded(`${this.limits.watchers} waiting readers`);
  }
}
