import { setImmediate } from "node:timers/promises";

const SLICE_MS = 10;

/**
 * Files are read and written by blocking calls, which for small files are several times faster. Between
 * them a loop asks `if (pace.isDue) await pace.rest()`, so that heartbeats and signals get their turn.
 */
export class Pace {
  readonly #signal: AbortSignal | undefined;
  #restAt = performance.now() + SLICE_MS;

  constructor(signal?: AbortSignal) {
    this.#signal = signal;
  }

  get isDue(): boolean {
    return performance.now() > this.#restAt;
  }

  async rest(): Promise<void> {
    await setImmediate();
    this.#signal?.throwIfAborted();
    this.#restAt = performance.now() + SLICE_MS;
  }
}
