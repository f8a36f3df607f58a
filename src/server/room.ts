import type { Caller } from "../pools/index.ts";

/** Whose share a hold is part of. */
export interface Holder {
  id: string;
  isAdmin: boolean;
}

interface Waiter {
  hold: Hold;
  amount: number;
  settle(isGranted: boolean): void;
}

/**
 * Something scarce that tokens share. A token may hold as much as is still free: alone it gets half,
 * two get a third each, and there is room left for the next. An admin's half is apart from the rest.
 */
export class Room {
  readonly #size: number;
  #used = 0;
  readonly #shares = new Map<string, number>();
  readonly #waiters = new Map<string, Waiter[]>();

  constructor(size: number) {
    this.#size = size;
  }

  /** Whether the hold may become this large. What is larger than any share fits when it is alone. */
  fits({ holder, amount: present }: Hold, amount: number): boolean {
    const own = (this.#shares.get(holder.id) ?? 0) - present;
    const free = this.#size - (holder.isAdmin ? own : this.#used - present);
    return own + Math.min(amount, this.#size / 2) <= free;
  }

  /** Whether the token is past its share, or another of its requests waits for room. */
  isShort(hold: Hold): boolean {
    return this.#waiters.has(hold.holder.id) || !this.fits(hold, hold.amount);
  }

  resize(hold: Hold, amount: number, next: "oldest" | "newest" = "oldest"): void {
    const { id, isAdmin } = hold.holder;
    const change = amount - hold.amount;
    const share = (this.#shares.get(id) ?? 0) + change;
    hold.amount = amount;
    if (share > 0) this.#shares.set(id, share);
    else this.#shares.delete(id);
    if (!isAdmin) this.#used += change;
    if (change < 0) this.#admit(next === "oldest" ? 0 : -1);
  }

  /** Resizes the hold once that fits. False if the time is up, or the caller gone, before then. */
  async waitFor(hold: Hold, amount: number, caller: Caller, waitMs: number): Promise<boolean> {
    if (this.fits(hold, amount)) return (this.resize(hold, amount), true);
    const { id } = hold.holder;
    const line = this.#waiters.get(id) ?? [];
    this.#waiters.set(id, line);
    return new Promise((resolve) => {
      const settle = (isGranted: boolean): void => {
        const at = line.indexOf(waiter);
        if (at < 0) return;
        line.splice(at, 1);
        if (line.length === 0) this.#waiters.delete(id);
        clearTimeout(timer);
        resolve(isGranted);
      };
      const waiter = { hold, amount, settle };
      const timer = setTimeout(settle, waitMs, false);
      line.push(waiter);
      caller.onGone(() => settle(false));
    });
  }

  #admit(end: 0 | -1): void {
    for (const line of this.#waiters.values())
      for (let next = line.at(end); next && this.fits(next.hold, next.amount); next = line.at(end)) {
        this.resize(next.hold, next.amount);
        next.settle(true);
      }
  }
}

/** One request's part of a room. */
export interface Hold {
  readonly holder: Holder;
  amount: number;
}
