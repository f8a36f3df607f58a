// Every deadline of a pool. None is stored: each follows from a record, and is set again when that is loaded.
import { SortedList } from "./collections/sorted-list.ts";

let made = 0;

export class Timer {
  dueAt = Infinity;
  readonly order = made++;
  /** What it is about, such as `bot linux-01`, for the log if it fails. */
  readonly subject: string;
  /** Looks at what is due, and sets the timer again if more is to come. It may be called early. */
  readonly fire: () => void;

  constructor(subject: string, fire: () => void) {
    this.subject = subject;
    this.fire = fire;
  }
}

export class Timers {
  readonly #list = new SortedList<Timer>(
    (left, right) => left.dueAt - right.dueAt || left.order - right.order,
  );

  get nextAt(): number {
    return this.#list.first?.dueAt ?? Infinity;
  }

  /** A timer is only ever brought forward, so a deadline that moves away, as at a heartbeat, costs nothing. */
  fireBy(timer: Timer, time: number): void {
    if (time >= timer.dueAt) return;
    this.clear(timer);
    timer.dueAt = time;
    this.#list.add(timer);
  }

  clear(timer: Timer): void {
    if (timer.dueAt === Infinity) return;
    this.#list.delete(timer);
    timer.dueAt = Infinity;
  }

  takeDue(now: number): Timer | undefined {
    const timer = this.#list.first;
    if (!timer || timer.dueAt > now) return undefined;
    this.clear(timer);
    return timer;
  }
}
