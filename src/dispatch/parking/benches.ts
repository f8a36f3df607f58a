// Parked polls, indexed by what they match.
import type { Mirror } from "../mirror/mirror.ts";
import { entryOf, MultiMap } from "../multimap.ts";
import type { Bot, Family, Kind } from "../mirror/types.ts";
import { placeAfter } from "./sorted.ts";
import type { Bench, Seat, Waiter } from "./waiter.ts";

const placeOn = ({ waiters }: Bench, since: number): number =>
  placeAfter(waiters, (other) => other.since < since);

export class Benches {
  size = 0;
  readonly byBot = new MultiMap<string, Waiter>();
  /** Polls for one task. They never compete for others. */
  readonly byTask = new MultiMap<string, Waiter>();
  /** By cohort, family and key. */
  readonly #benches = new Map<string, Map<Family, Map<string, Bench>>>();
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

  /** The benches of these families, but for the cohorts whose first bot fails the test. */
  of(families: ReadonlySet<Family>, test: (bot: Bot) => boolean): Bench[] {
    const found: Bench[] = [];
    for (const byFamily of this.#benches.values()) {
      const before = found.length;
      for (const family of byFamily.size < families.size ? byFamily.keys() : families) {
        const benches = families.has(family) ? byFamily.get(family) : undefined;
        if (!benches) continue;
        if (found.length === before && !test(benches.values().next().value!.waiters[0]!.seat!.bot)) break;
        for (const bench of benches.values()) found.push(bench);
      }
    }
    return found;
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
    const { cohort, family, key, waiters } = bench;
    waiters.splice(waiters.indexOf(waiter, placeOn(bench, waiter.since)), 1);
    if (waiters.length > 0) return;
    const byFamily = this.#benches.get(cohort)!;
    const byKey = byFamily.get(family)!;
    byKey.delete(key);
    if (byKey.size === 0) byFamily.delete(family);
    if (byFamily.size === 0) this.#benches.delete(cohort);
  }

  #benchFor({ kind: { family }, request }: Waiter, { cohort, name }: Bot): Bench {
    const reserved = this.#mirror.gates.reservations.some((reservation) => reservation.bot === name);
    const filter = request.task ? "task" : request.queue?.id;
    const key = reserved || filter ? `${filter}\t${reserved ? name : ""}` : "";
    const byFamily = entryOf(this.#benches, cohort, () => new Map<Family, Map<string, Bench>>());
    const byKey = entryOf(byFamily, family, () => new Map<string, Bench>());
    return entryOf(byKey, key, () => ({ cohort, family, key, waiters: [] }));
  }
}
