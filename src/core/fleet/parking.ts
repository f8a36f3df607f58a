// Polls that found nothing wait here, on whichever server their connections are. Changes to the pool note what
// may have become possible, and `dispatch` follows those notes up.
import { type Amounts, negated } from "../collections/amounts.ts";
import { MultiMap } from "../collections/multimap.ts";
import { SizedList } from "../collections/sized-list.ts";
import { SortedList } from "../collections/sorted-list.ts";
import { isPoolWide } from "../policies/policy.ts";
import type { Pool } from "../pool.ts";
import { compareNumbers, type Lane } from "../queues/lane.ts";
import { ANY_BOT, type Needs } from "../queues/needs.ts";
import type { Task } from "../tasks/task.ts";
import type { Bot } from "./bot.ts";
import { closureOf, type Poll } from "./claim.ts";
import { roomRank } from "./placement.ts";

/** A lane that may have a task for a parked poll, with its number when that was noted. */
interface Offer {
  lane: Lane;
  number: number;
  ticket: number;
  order: number;
}

const comparePolls = (left: Poll, right: Poll): number =>
  left.indexedRoom! - right.indexedRoom! ||
  left.profile.versatility - right.profile.versatility ||
  left.arrival - right.arrival;

export class Parking {
  size = 0;
  /** Polls for which some lane may now have a task. */
  readonly toCheck = new Set<Poll>();
  /** Newly queued tasks that may be able to start though those before them in their lanes cannot. */
  readonly offeredAlone = new Set<Task>();
  readonly #pool: Pool;
  readonly #byBot = new MultiMap<string, Poll>();
  readonly #byTask = new MultiMap<string, Poll>();
  /** Polls that could take a task, by each value of their bots, in the order of placement. */
  readonly #byPair = new Map<string, SizedList<Poll>>();
  /** Those whose place there is to be put right before the next search. Most are answered before then. */
  readonly #misplaced = new Set<Poll>();
  /** Polls that something outside their own bot keeps from a task. */
  readonly #heldBack = new Set<Poll>();
  readonly #offers = new SortedList<Offer>(
    (left, right) => compareNumbers(left, right) || left.order - right.order,
  );
  readonly #offered = new Map<Lane, Offer>();
  #arrivals = 0;

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  get isSettled(): boolean {
    return this.toCheck.size + this.#offered.size + this.offeredAlone.size === 0;
  }

  pollsOf(bot: string): ReadonlySet<Poll> {
    return this.#byBot.of(bot);
  }

  /** Its search has just found nothing. */
  park(poll: Poll, wake: () => void): void {
    poll.wake = wake;
    poll.arrival = ++this.#arrivals;
    this.size++;
    this.#byBot.add(poll.bot.name, poll);
    if (poll.wanted.task !== undefined) this.#byTask.add(poll.wanted.task, poll);
    this.#reindex(poll);
    this.noteObstacles(poll);
  }

  unpark(poll: Poll): void {
    const { wake, bot, wanted } = poll;
    if (!wake) return;
    poll.wake = undefined;
    this.size--;
    this.#byBot.remove(bot.name, poll);
    if (wanted.task !== undefined) this.#byTask.remove(wanted.task, poll);
    this.toCheck.delete(poll);
    this.#heldBack.delete(poll);
    this.#misplaced.delete(poll);
    this.#reindex(poll);
    bot.lastSeenAt = this.#pool.now;
    wake();
  }

  endPollsOf(bot: Bot, test: (poll: Poll) => boolean): void {
    for (const poll of [...this.pollsOf(bot.name)]) if (test(poll)) this.unpark(poll);
  }

  noteObstacles(poll: Poll): void {
    if (poll.obstacles.some(isPoolWide)) this.#heldBack.add(poll);
  }

  holdBack(poll: Poll): void {
    this.#heldBack.add(poll);
  }

  /** Something that held for more than one bot has eased. */
  relieve(): void {
    if (this.#heldBack.size === 0) return;
    for (const poll of this.#heldBack) this.toCheck.add(poll);
    this.#heldBack.clear();
  }

  botChanged(bot: Bot): void {
    if (this.size === 0) return;
    for (const poll of this.pollsOf(bot.name)) {
      this.#misplaced.add(poll);
      this.toCheck.add(poll);
    }
  }

  taskQueued(task: Task): void {
    if (this.size === 0) return;
    if (task.lane!.tasks.first === task) this.offer(task.lane!);
    for (const poll of this.#byTask.of(task.id)) this.toCheck.add(poll);
  }

  /** After a change of settings. */
  reconsiderAll(): void {
    if (this.size === 0) return;
    for (const polls of this.#byBot.values()) for (const poll of polls) this.#reindex(poll);
    for (const polls of this.#byTask.values()) for (const poll of polls) this.toCheck.add(poll);
    for (const { lanes } of this.#pool.queues.all()) for (const lane of lanes.values()) this.offer(lane);
  }

  offer(lane: Lane): void {
    const earlier = this.#offered.get(lane);
    if (this.size === 0 || earlier?.number === lane.number) return;
    if (earlier) this.#offers.delete(earlier);
    const offer = { lane, number: lane.number, ticket: lane.ticket, order: ++this.#arrivals };
    this.#offers.add(offer);
    this.#offered.set(lane, offer);
  }

  offerAlone(task: Task): void {
    if (this.size > 0) this.offeredAlone.add(task);
  }

  /** The best lane on offer, which is then on offer no more. It may have emptied. */
  takeOffer(): Lane | undefined {
    const offer = this.#offers.first;
    if (!offer) return undefined;
    this.#offers.delete(offer);
    this.#offered.delete(offer.lane);
    return offer.lane;
  }

  /**
   * Among the polls that could meet all of these needs, some that pass the test. The first in the order of
   * placement is one of them. With a size, those that lack the room for it may be passed over.
   */
  finalists(allNeeds: Needs[], test: (poll: Poll) => boolean, size?: Amounts): Poll[] {
    if (this.#misplaced.size > 0) {
      for (const poll of this.#misplaced) this.#reindex(poll);
      this.#misplaced.clear();
    }
    const names = allNeeds.find((needs) => needs.names)?.names;
    if (names)
      return names.flatMap((name) =>
        [...this.pollsOf(name)].filter((poll) => poll.indexedRoom !== undefined && test(poll)),
      );
    const countOf = (pair: string): number => this.#byPair.get(pair)?.size ?? 0;
    const sizeOf = (pairs: string[]): number => pairs.reduce((sum, pair) => sum + countOf(pair), 0);
    // The lists that have every poll are alike, so only one of them need have a tree of sizes.
    const listOf = (pair: string): SizedList<Poll> | undefined =>
      this.#byPair.get(size && countOf(pair) === countOf(ANY_BOT) ? ANY_BOT : pair);
    return allNeeds
      .map((needs) => needs.rarest(countOf))
      .reduce((fewest, pairs) => (sizeOf(pairs) < sizeOf(fewest) ? pairs : fewest))
      .flatMap((pair) => listOf(pair)?.findWithin(size && (() => negated(size)), test) ?? []);
  }

  /** A poll has room for a size if this is within the negative of that size. */
  readonly #lackOf = ({ bot }: Poll): Amounts =>
    negated(this.#pool.policies.capacity.limitOn(bot, false).amounts());

  #reindex(poll: Poll): void {
    const { bot, wake, wanted, profile } = poll;
    const isOpen = wake !== undefined && wanted.task === undefined && !closureOf(this.#pool, bot);
    const room = isOpen ? roomRank(this.#pool, bot) : undefined;
    // The index also goes by what is left of each resource, which may have changed though the rank has not.
    if (
      room === poll.indexedRoom &&
      (room === undefined || (bot.capacity === undefined && bot.profile.offers.size === 0))
    )
      return;
    if (poll.indexedRoom !== undefined) {
      for (const pair of profile.pairs) {
        const polls = this.#byPair.get(pair)!;
        polls.delete(poll);
        if (polls.size === 0) this.#byPair.delete(pair);
      }
    }
    poll.indexedRoom = room;
    if (room === undefined) return;
    for (const pair of profile.pairs) {
      let polls = this.#byPair.get(pair);
      if (!polls) this.#byPair.set(pair, (polls = new SizedList(comparePolls, this.#lackOf)));
      polls.add(poll);
    }
  }
}
