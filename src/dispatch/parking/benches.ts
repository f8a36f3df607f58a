// Parked polls, indexed by what they match.
import type { Mirror } from "../mirror/mirror.ts";
import { MultiMap } from "../mirror/multimap.ts";
import type { Bot, Kind } from "../mirror/types.ts";
import type { Bench, Seat, Waiter } from "./waiter.ts";

export class Benches {
  size = 0;
  readonly byKind = new Map<Kind, Map<string, Bench>>();
  readonly byBot = new MultiMap<string, Waiter>();
  /** Polls for one task. They never compete for others. */
  readonly byTask = new MultiMap<string, Waiter>();
  readonly #mirror: Mirror;

  constructor(mirror: Mirror) {
    this.#mirror = mirror;
  }

  all(): Waiter[] {
    return [...this.byBot.values()].flatMap((waiters) => [...waiters]);
  }

  seat(waiter: Waiter, bot: Bot, leave: Seat["leave"]): Bench {
    const bench = this.#benchFor(waiter, bot);
    bench.waiters.add(waiter);
    waiter.seat = { bot, bench, leave };
    this.byBot.add(bot.name, waiter);
    if (waiter.request.task) this.byTask.add(waiter.request.task.id, waiter);
    this.size++;
    return bench;
  }

  unseat(waiter: Waiter): Seat {
    const seat = waiter.seat!;
    waiter.seat = undefined;
    seat.bench.waiters.delete(waiter);
    const benches = this.byKind.get(waiter.kind)!;
    if (seat.bench.waiters.size === 0) benches.delete(seat.bench.key);
    if (benches.size === 0) this.byKind.delete(waiter.kind);
    this.byBot.remove(seat.bot.name, waiter);
    if (waiter.request.task) this.byTask.remove(waiter.request.task.id, waiter);
    this.size--;
    return seat;
  }

  /** Its bot has changed. */
  reseat(waiter: Waiter, bot: Bot): void {
    if (waiter.seat!.bot.cohort === bot.cohort) waiter.seat!.bot = bot;
    else this.seat(waiter, bot, this.unseat(waiter).leave);
  }

  #benchFor({ kind, request }: Waiter, bot: Bot): Bench {
    const reserved = this.#mirror.gates.reservations.some((reservation) => reservation.bot === bot.name);
    const filter = request.task?.id ?? request.queue?.id;
    const key = reserved || filter ? `${bot.cohort}\t${filter}\t${reserved ? bot.name : ""}` : bot.cohort;
    let benches = this.byKind.get(kind);
    if (!benches) this.byKind.set(kind, (benches = new Map<string, Bench>()));
    let bench = benches.get(key);
    if (!bench) benches.set(key, (bench = { key, waiters: new Set() }));
    return bench;
  }
}
