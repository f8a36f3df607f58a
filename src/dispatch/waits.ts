// Requests that wait for something to happen in a pool.
import { MultiMap } from "./multimap.ts";

/** The HTTP client behind a request that may wait. Cheaper than an AbortSignal. */
export interface Caller {
  readonly gone: boolean;
  onGone(listener: () => void): void;
}

/** The topic that is signalled when the pool has new events. Other topics are task ids. */
export const EVENTS = "events";

export class Waits {
  stopped = false;
  readonly #listeners = new MultiMap<string, () => void>();

  get size(): number {
    return this.#listeners.size;
  }

  signal(topic: string): void {
    for (const listener of this.#listeners.of(topic)) listener();
  }

  signalAll(): void {
    for (const topic of this.#listeners.keys()) this.signal(topic);
  }

  stop(): void {
    this.stopped = true;
    this.signalAll();
  }

  /**
   * Looks, and looks again each time the topic is signalled, until `look` says it is done, the time is up or
   * the caller has gone. A signal that comes during a look is not missed. Returns the last thing seen.
   */
  async until<T>(
    topic: string,
    waitMs: number,
    caller: Caller,
    look: (limitWait: (ms: number) => void) => Promise<[seen: T, done: boolean]>,
  ): Promise<T> {
    let signalled: boolean;
    let over = false;
    let resume: (() => void) | undefined;
    const timers: NodeJS.Timeout[] = [];
    const listener = (): void => ((signalled = true), resume?.());
    const end = (): void => ((over = true), resume?.());
    const limitWait = (ms: number): void => void timers.push(setTimeout(end, ms));

    this.#listeners.add(topic, listener);
    limitWait(waitMs);
    caller.onGone(end);
    try {
      for (;;) {
        signalled = false;
        const [seen, done] = await look(limitWait);
        if (!done && !signalled && !over && !this.stopped)
          await new Promise<void>((resolve) => (resume = resolve));
        if (done || over || this.stopped) return seen;
      }
    } finally {
      this.#listeners.remove(topic, listener);
      timers.forEach(clearTimeout);
    }
  }
}
