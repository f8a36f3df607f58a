// Parked polls, indexed by what they match.
import type { Mirror } from "../mirror/mirror.ts";
import { MultiMap } from "../mirror/multimap.ts";
import type { Bot, Family, Kind } from "../mirror/types.ts";
import type { Bench, Seat, Waiter } from "./waiter.ts";

/** The first place on a bench whose poll began no earlier. */
function placeOn({ waiters }: Bench, since: number): number {
  let [low, high] = [0, waiters.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (waiters[middle]!.since < since) low = middle + 1;
    else high = middle;
  }
  return low;
}

export class Benches {
  size = 0;
  readonly byFamily = new Map<Family, Map<string, Bench>>();
  readonly byBot = new MultiMap<string, Waiter>();
  /** Polls for one task. They never compete for others. */
  readonly byTask = new MultiMap<string, Waiter>();
  readonly #byKind = new MultiMap<Kind, Waiter>();
  readonly #mirror: Mirror;

  constructor(mirror: Mirror) {
    this.#mirror = mirror;
    mirror.matching.families.onMove = (kind) => {
      for (const waiter of this.#byKind.of(kind)) this.reseat(waiter, waiter.seat!.bot);
    };
  }

  all(): Waiter[] {
    return [...this.byBot.values()].flatMap((waiters) => [...waiters]);
  }

  seat(waiter: Waiter, bot: Bot, leave: Seat["leave"]): Bench {
    const bench = this.#sit(waiter, bot);
    waiter.seat = { bot, bench, leave };
    this.#byKind.add(waiter.kind, waiter);
    this.byBot.add(bot.name, waiter);
    if (waiter.request.task) this.byTask.add(waiter.request.task.id, waiter);
    this.size++;
    return bench;
  }

  unseat(waiter: Waiter): Seat {
    const seat = waiter.seat!;
    waiter.seat = undefined;
    this.#rise(waiter, seat.bench);
    this.#byKind.remove(waiter.kind, waiter);
    this.byBot.remove(seat.bot.name, waiter);
    if (waiter.request.task) this.byTask.remove(waiter.request.task.id, waiter);
    this.size--;
    return seat;
  }

  /** Its bot has changed, or its kind's family. */
  reseat(waiter: Waiter, bot: Bot): void {
    const seat = waiter.seat!;
    if (seat.bot.cohort !== bot.cohort || seat.bench.family !== waiter.kind.family) {
      this.#rise(waiter, seat.bench);
      seat.bench = this.#sit(waiter, bot);
    }
    seat.bot = bot;
  }

  #sit(waiter: Waiter, bot: Bot): Bench {
    const bench = this.#benchFor(waiter, bot);
    bench.waiters.splice(placeOn(bench, waiter.since), 0, waiter);
    return bench;
  }

  #rise(waiter: Waiter, bench: Bench): void {
    const { family, key, waiters } = bench;
    waiters.splice(waiters.indexOf(waiter, placeOn(bench, waiter.since)), 1);
    if (waiters.length > 0) return;
    const benches = this.byFamily.get(family)!;
    benches.delete(key);
    if (benches.size === 0) this.byFamily.delete(family);
  }

  #benchFor({ kind: { family }, request }: Waiter, bot: Bot): Bench {
    const reserved = this.#mirror.gates.reservations.some((reservation) => reservation.bot === bot.name);
    const filter = request.task?.id ?? request.queue?.id;
    const key = reserved || filter ? `${bot.cohort}\t${filter}\t${reserved ? bot.name : ""}` : bot.cohort;
    let benches = this.byFamily.get(family);
    if (!benches) this.byFamily.set(family, (benches = new Map<string, Bench>()));
    let bench = benches.get(key);
    if (!bench) benches.set(key, (bench = { family, key, waiters: [] }));
    return bench;
  }
}
