// When to tick a pool: often while it has tasks or bots, and exactly when a timer is known to be due.
import type { Answer } from "../engine/wire/call.ts";

const ACTIVE_MS = 800;
const QUIET_MS = 5000;

export class Ticker {
  readonly #tick: () => Promise<unknown>;
  #timer: NodeJS.Timeout | undefined;
  #plannedAt = Infinity;
  #stopped = false;

  constructor(tick: () => Promise<unknown>) {
    this.#tick = tick;
    this.within(ACTIVE_MS);
  }

  follow({ now, news }: Answer): void {
    this.within(Math.min(news.active ? ACTIVE_MS : QUIET_MS, (news.dueAt ?? Infinity) - now));
  }

  /** Another server has changed something, and may not live to fire its timers. */
  soon(): void {
    this.within(ACTIVE_MS);
  }

  within(ms: number): void {
    const at = performance.now() + Math.max(ms, 0);
    if (this.#stopped || at >= this.#plannedAt) return;
    this.#plannedAt = at;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(
      () => {
        this.#plannedAt = Infinity;
        this.#tick().catch(() => this.soon());
      },
      Math.max(ms, 0),
    ).unref();
  }

  stop(): void {
    this.#stopped = true;
    clearTimeout(this.#timer);
  }
}
