// Polls that found nothing wait here, at no cost to Redis. News marks what may have become possible, and
// just before the next call as many polls are woken as there are tasks for them.
import type { Claimed } from "../../engine/wire/writes.ts";
import { closureOf, obstacleTo } from "../../rules/obstacle.ts";
import type { Mirror } from "../mirror/mirror.ts";
import type { Bot, Lane } from "../mirror/types.ts";
import { Benches } from "./benches.ts";
import { type Offer, Plan, wouldReserve } from "./plan.ts";
import type { Waiter } from "./waiter.ts";

export interface ParkingHost {
  readonly mirror: Mirror;
  /** The mirror's version, or undefined while it is not current. */
  currentVersion(): number | undefined;
  claim(waiter: Waiter, maxTasks: number): Promise<Claimed>;
  /** Asks for `wakeSome` to be called soon. */
  flushSoon(): void;
}

const areAlike = (left: Offer, right: Offer): boolean =>
  left.queue.hash === right.queue.hash &&
  left.ask.cost === right.ask.cost &&
  left.ask.runsOnControl === right.ask.runsOnControl &&
  left.wishes.length + right.wishes.length === 0;

export class Parking {
  readonly #host: ParkingHost;
  readonly #benches: Benches;
  readonly #lanesToOffer = new Set<Lane>();
  readonly #waitersToCheck = new Set<Waiter>();
  #arrivals: Offer[] = [];
  #offerAll = false;
  /** Woken polls whose claims the engine has yet to answer. The mirror does not show what they will take. */
  #asking = 0;
  #stopped = false;

  constructor(host: ParkingHost) {
    this.#host = host;
    this.#benches = new Benches(host.mirror);
  }

  get size(): number {
    return this.#benches.size;
  }

  /** Resolves with the answer to a later claim, or with nothing if the poll is dismissed. */
  park(waiter: Waiter, last: Claimed): Promise<Claimed | undefined> {
    const bot = this.#host.mirror.bots.get(waiter.request.bot);
    if (this.#stopped) return Promise.resolve(undefined);
    if (!bot) return this.#host.claim(waiter, waiter.request.maxTasks);
    return new Promise((resolve) => {
      const bench = this.#benches.seat(waiter, bot, resolve);
      if (last.idle === "reserved" && waiter.wokenFor !== undefined) {
        if (bench.heldBack?.version !== waiter.askedAt)
          bench.heldBack = { version: waiter.askedAt, lanes: new Set() };
        bench.heldBack.lanes.add(waiter.wokenFor);
      }
      waiter.wokenFor = undefined;
      if (waiter.askedAt !== this.#host.currentVersion()) this.#check(waiter);
    });
  }

  dismiss(waiter: Waiter): void {
    if (waiter.seat) this.#benches.unseat(waiter).leave();
  }

  hasPollOf(bot: string): boolean {
    return this.#benches.byBot.has(bot);
  }

  stop(): void {
    this.#stopped = true;
    for (const waiter of this.#benches.all()) this.dismiss(waiter);
  }

  /** Tasks that are about to be submitted. Their claims go in the same call. */
  expect(offers: Offer[]): void {
    for (const offer of offers) {
      const last = this.#arrivals.at(-1);
      if (last && areAlike(last, offer)) last.count += offer.count;
      else this.#arrivals.push(offer);
    }
  }

  laneImproved(lane: Lane): void {
    if (this.size === 0) return;
    this.#lanesToOffer.add(lane);
    this.#host.flushSoon();
  }

  rulesChanged(): void {
    if (this.size === 0) return;
    this.#offerAll = true;
    this.#host.flushSoon();
  }

  taskChanged(task: string): void {
    for (const waiter of this.#benches.byTask.of(task)) void this.#wake(waiter);
  }

  botChanged(name: string, before: Bot | undefined, bot: Bot | undefined): void {
    if (bot && bot.role !== "execution" && this.#host.mirror.policy.controlCost > 0) this.rulesChanged();
    if (!this.hasPollOf(name)) return;
    for (const waiter of [...this.#benches.byBot.of(name)]) {
      const { session, claimId } = waiter.request;
      // Only the engine can say that it was replaced, or that an earlier copy of this poll got tasks.
      const replaced = session !== undefined && bot?.session !== session;
      const mayReplay = claimId !== undefined && (bot?.running ?? 0) > (before?.running ?? 0);
      if (!bot?.live || replaced || mayReplay) void this.#wake(waiter);
      else {
        this.#benches.reseat(waiter, bot);
        this.#check(waiter);
      }
    }
  }

  wakeSome(): void {
    const arrivals = this.#arrivals;
    if (arrivals.length > 0) this.#arrivals = [];
    const version = this.#host.currentVersion();
    if (version === undefined || this.#asking > 0) return;
    if (this.size > 0 && !this.#host.mirror.policy.paused) {
      this.#placeOffers(version, arrivals);
      if (this.#offerAll)
        for (const waiters of this.#benches.byTask.values())
          waiters.forEach((waiter) => this.#waitersToCheck.add(waiter));
      for (const waiter of this.#waitersToCheck) {
        if (waiter.seat && waiter.askedAt !== version && this.#hasProspect(waiter)) void this.#wake(waiter);
      }
    }
    this.#offerAll = false;
    if (this.#lanesToOffer.size > 0) this.#lanesToOffer.clear();
    if (this.#waitersToCheck.size > 0) this.#waitersToCheck.clear();
  }

  #check(waiter: Waiter): void {
    this.#waitersToCheck.add(waiter);
    this.#host.flushSoon();
  }

  #placeOffers(version: number, arrivals: Offer[]): void {
    const { mirror } = this.#host;
    const lanes = this.#offerAll ? [...mirror.lanes.values()] : [...this.#lanesToOffer];
    if (lanes.length + arrivals.length === 0) return;
    const plan = new Plan(mirror, this.#benches, version);
    const served: Lane[] = [];
    for (const lane of lanes.sort((left, right) => left.head - right.head)) {
      if (mirror.lanes.get(lane.id) !== lane) continue;
      const { id, queue, traits, wishes, size } = lane;
      const placed = plan.place({ lane: id, queue, ask: mirror.askOf(queue, traits), wishes, count: size });
      if (placed > 0) served.push(lane);
      // Its size was a guess. If it proves to hold more, the next round wakes more.
      if (placed === size) lane.size *= 2;
    }
    for (const offer of arrivals) plan.place(offer);

    const claims: Promise<Claimed>[] = [];
    for (const [waiter, { tasks, lane }] of plan.shares) {
      waiter.wokenFor = lane;
      // The last poll takes all that it can: there is nobody to leave any for.
      claims.push(this.#wake(waiter, this.size === 1 ? undefined : Math.max(tasks, 1)));
    }
    // A woken bot takes the best task that it can, which may leave these lanes as they were.
    if (served.length > 0)
      void Promise.allSettled(claims).then(() => served.forEach((lane) => this.laneImproved(lane)));
  }

  #hasProspect({ request, kind, seat }: Waiter): boolean {
    const { mirror } = this.#host;
    const { bot } = seat!;
    if (closureOf(mirror.policy, bot) !== undefined) return false;
    if (request.task) return true;
    const offers = ({ id, queue, traits }: Lane): boolean => {
      if (request.queue && request.queue.id !== queue.hash) return false;
      const ask = mirror.askOf(queue, traits);
      return (
        obstacleTo(mirror, bot, ask, []) === undefined ||
        (!request.queue && wouldReserve(mirror, bot, ask, id))
      );
    };
    for (const id of kind.family.lanes) if (offers(mirror.lanes.get(id)!)) return true;
    return mirror.ownLanes(kind, bot.name).some(offers);
  }

  #wake(waiter: Waiter, maxTasks = waiter.request.maxTasks): Promise<Claimed> {
    const { leave } = this.#benches.unseat(waiter);
    const claim = this.#host.claim(waiter, maxTasks);
    const answered = (): void => {
      if (--this.#asking === 0 && this.size > 0) this.#host.flushSoon();
    };
    this.#asking++;
    waiter.wokenAt = performance.now();
    claim.then(answered, answered);
    leave(claim);
    return claim;
  }
}
