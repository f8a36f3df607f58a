// Time is Redis's: each call brings it back, and the monotonic clock carries it forward.
import type { Clock } from "../host.ts";

/** A longer time without an answer from Redis is an outage, in which bots could not be heard. */
const OUTAGE_AFTER_MS = 2500;

export class PoolTime {
  readonly #clock: Clock | undefined;
  #redisAheadMs = 0;
  #heardAt = 0;

  constructor(redisNow: number, clock: Clock | undefined) {
    this.#clock = clock;
    this.heard(redisNow);
  }

  /** Redis's time, even where a test has set the clock. */
  get real(): number {
    return Math.floor(performance.now() + this.#redisAheadMs);
  }

  get now(): number {
    return this.#clock?.nowMs ?? this.real;
  }

  get isOutage(): boolean {
    return this.#elapsed - this.#heardAt > OUTAGE_AFTER_MS;
  }

  heard(redisNow: number): void {
    this.#redisAheadMs = redisNow - performance.now();
    this.#heardAt = this.#elapsed;
  }

  get #elapsed(): number {
    return performance.now() + (this.#clock?.outageMs ?? 0);
  }
}
