// Shares out the tasks on offer among parked polls, on paper. Only those that get some are woken.
import { costOn } from "../../rules/capacity.ts";
import type { Dimensions } from "../../rules/match.ts";
import { closureOf, isWantOfRoom, obstacleTo } from "../../rules/obstacle.ts";
import type { Ask, PoolRules, Standing } from "../../rules/policy.ts";
import { serves } from "../../rules/profile.ts";
import { reservationFor } from "../../rules/reservations.ts";
import { namesIn } from "../mirror/matching.ts";
import type { Mirror } from "../mirror/mirror.ts";
import type { Queue } from "../mirror/types.ts";
import type { Benches } from "./benches.ts";
import { compareRanks, type Rank, rankOf } from "./placement.ts";
import { placeAfter } from "./sorted.ts";
import type { Bench, Waiter } from "./waiter.ts";

/** Tasks that are alike: those of an open lane, or some that are on their way to the engine. */
export interface Offer {
  lane?: string;
  queue: Queue;
  ask: Ask;
  wishes: Dimensions[];
  count: number;
}

export interface Share {
  tasks: number;
  lane?: string;
  /** The bot as it would be with those tasks. */
  standing: Standing;
}

interface Contender {
  waiter: Waiter;
  rank: Rank;
  /** The others on its bench, one of whom comes forward when it has been served. */
  behind?: Iterator<Waiter>;
}

/** Whether a bot that cannot start the next task of a lane would reserve room for it by asking. */
export function wouldReserve(rules: PoolRules, bot: Standing, ask: Ask, lane: string): boolean {
  const obstacle = obstacleTo(rules, bot, ask, []);
  return (
    obstacle !== undefined && isWantOfRoom(obstacle) && reservationFor(rules, bot, ask, lane) !== undefined
  );
}

export class Plan {
  /** In the order that they should ask. */
  readonly shares = new Map<Waiter, Share>();
  readonly #mirror: Mirror;
  readonly #benches: Benches;
  readonly #version: number;
  readonly #rules: PoolRules;

  constructor(mirror: Mirror, benches: Benches, version: number) {
    this.#mirror = mirror;
    this.#benches = benches;
    this.#version = version;
    const { policy, gates, controllerRoom } = mirror;
    this.#rules = {
      policy,
      controllerRoom,
      gates: { ...gates, usage: gates.usage.map((load) => ({ ...load })) },
    };
  }

  /** Returns how many of the offer's tasks found a bot. */
  place(offer: Offer): number {
    // The best is last.
    const line = this.#contenders(offer).sort((left, right) => compareRanks(right.rank, left.rank));
    const join = (contender: Contender | undefined): void => {
      if (!contender) return;
      line.splice(
        placeAfter(line, ({ rank }) => compareRanks(rank, contender.rank) > 0),
        0,
        contender,
      );
    };
    let placed = 0;
    while (placed < offer.count && line.length > 0) {
      const { waiter, behind } = line.pop()!;
      // A share given since it came forward may have filled a group.
      if (!this.#mayTake(waiter, offer)) continue;
      this.#give(waiter, offer);
      if (++placed === offer.count) break;
      join(this.#asContender(waiter, offer));
      const next = behind && this.#nextOn(behind, offer);
      if (next) join(this.#asContender(next, offer, behind));
    }
    return placed;
  }

  #standingOf(waiter: Waiter): Standing {
    return this.shares.get(waiter)?.standing ?? waiter.seat!.bot;
  }

  #mayTake(waiter: Waiter, { ask }: Offer): boolean {
    if ((this.shares.get(waiter)?.tasks ?? 0) >= waiter.request.maxTasks) return false;
    return obstacleTo(this.#rules, this.#standingOf(waiter), ask, []) === undefined;
  }

  #isInterested({ request, kind, askedAt, seat }: Waiter, { lane, queue }: Offer): boolean {
    if (request.task || (request.queue && request.queue.id !== queue.hash)) return false;
    if (queue.personal && !serves(queue.needs, kind.profile, request.bot)) return false;
    if (lane === undefined) return true;
    const { heldBack } = seat!.bench;
    return askedAt !== this.#version && !(heldBack?.version === this.#version && heldBack.lanes.has(lane));
  }

  #asContender(waiter: Waiter, offer: Offer, behind?: Iterator<Waiter>): Contender | undefined {
    if (!this.#mayTake(waiter, offer)) return undefined;
    const { kind, since } = waiter;
    const rank = rankOf(
      this.#mirror,
      this.#standingOf(waiter),
      kind.profile.has,
      offer.ask,
      offer.wishes,
      since,
    );
    return { waiter, rank, behind };
  }

  /** The next on a bench that has no share yet and is interested. What stops it would stop the rest. */
  #nextOn(bench: Iterator<Waiter>, offer: Offer): Waiter | undefined {
    for (let next = bench.next(); !next.done; next = bench.next()) {
      const waiter = next.value;
      if (this.shares.has(waiter) || waiter.request.bot === offer.ask.avoid) continue;
      if (this.#isInterested(waiter, offer)) return waiter;
      if (waiter.askedAt !== this.#version && !offer.queue.personal) break;
    }
    return undefined;
  }

  #contenders(offer: Offer): Contender[] {
    const { queue, wishes } = offer;
    const contenders: Contender[] = [];
    const refused: Waiter[] = [];
    const enter = (waiter: Waiter, behind?: Iterator<Waiter>): void => {
      const contender = this.#asContender(waiter, offer, behind);
      if (contender) contenders.push(contender);
      else refused.push(waiter);
    };
    const consider = (waiter: Waiter): void => {
      if (serves(queue.needs, waiter.kind.profile, waiter.request.bot) && this.#isInterested(waiter, offer))
        enter(waiter);
    };
    const named = queue.pinnedTo ?? wishes.flatMap((wish) => namesIn(wish) ?? []);
    for (const name of named) this.#benches.byBot.of(name).forEach(consider);
    if (!queue.pinnedTo) {
      const wishesName = wishes.some((wish) => wish.id && !namesIn(wish));
      for (const [waiter, { tasks }] of this.shares) if (tasks < waiter.request.maxTasks) consider(waiter);
      for (const { waiters } of this.#benchesFor(offer)) {
        const behind = waiters.values();
        if (wishesName) waiters.forEach(consider);
        else {
          const first = this.#nextOn(behind, offer);
          if (first) enter(first, behind);
        }
      }
    }
    if (contenders.length === 0) this.#haveOneReserve(refused, offer);
    return contenders;
  }

  /** Those that match and may have a use for the offer, each with polls that meet its wishes alike. */
  #benchesFor({ lane, queue, ask, wishes }: Offer): Bench[] {
    const mirror = this.#mirror;
    // One bot speaks for its cohort, so its name must not count.
    const ofAnyBot = ask.avoid === undefined ? ask : { ...ask, avoid: undefined };
    const mayReserve = (bot: Standing): boolean =>
      lane !== undefined &&
      (wouldReserve(mirror, bot, ofAnyBot, lane) ||
        mirror.gates.reservations.some((kept) => kept.lane === lane));
    const find = (): Bench[] =>
      this.#benches.of(
        mirror.matching.familiesOf(queue),
        (bot) => obstacleTo(this.#rules, bot, ofAnyBot, []) === undefined || mayReserve(bot),
      );
    const benches = find();
    if (benches.length === 0 || wishes.length === 0) return benches;
    for (const wish of wishes) mirror.matching.families.tellApartBy(wish);
    return find();
  }

  #haveOneReserve(refused: Waiter[], { lane, ask }: Offer): void {
    if (lane === undefined) return;
    const waiter = refused.find(({ seat, request }) => {
      const open = !request.queue && closureOf(this.#rules.policy, seat!.bot) === undefined;
      return open && wouldReserve(this.#mirror, seat!.bot, ask, lane);
    });
    if (waiter && !this.shares.has(waiter))
      this.shares.set(waiter, { tasks: 0, lane, standing: { ...waiter.seat!.bot } });
  }

  #give(waiter: Waiter, { lane, ask }: Offer): void {
    let share = this.shares.get(waiter);
    if (!share) this.shares.set(waiter, (share = { tasks: 0, lane, standing: { ...waiter.seat!.bot } }));
    const { standing } = share;
    share.tasks++;
    standing.running++;
    standing.used += costOn(this.#rules.policy, standing, ask);
    for (const group of [...standing.groups, ...ask.groups]) {
      const usage = this.#rules.gates.usage[group]!;
      usage.running++;
      usage.used += ask.cost;
    }
  }
}
