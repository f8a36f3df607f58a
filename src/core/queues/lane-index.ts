// Finds a bot's best lane without holding anything for each pair of bot and queue. A queue's lanes are filed
// under one value that a bot must have to run them, such as `os: linux`. A bot looks under its own values.
import type { Amounts } from "../collections/amounts.ts";
import { SizedList } from "../collections/sized-list.ts";
import { SortedList } from "../collections/sorted-list.ts";
import { compareNumbers, compareRanks, type Lane, type Owner, sizeOf } from "./lane.ts";
import { priorityOf } from "./queue-number.ts";

const costOfLane = (lane: Lane): number => lane.cost;

/** One owner's lanes on one shelf. The other fields are its rank as it was filed. */
export class Share {
  readonly lanes = new SizedList<Lane>(compareNumbers, sizeOf, costOfLane);
  readonly shelf: Shelf;
  readonly owner: Owner;
  load = 0;
  turn = 0;
  number = 0;
  ticket = 0;

  constructor(shelf: Shelf, owner: Owner) {
    this.shelf = shelf;
    this.owner = owner;
  }

  takeRank(): void {
    const { number, ticket } = this.lanes.first!;
    this.load = this.owner.load;
    this.turn = this.owner.turn;
    this.number = number;
    this.ticket = ticket;
  }
}

const compareShares = (left: Share, right: Share): number =>
  priorityOf(left.number) - priorityOf(right.number) ||
  left.load - right.load ||
  left.turn - right.turn ||
  compareNumbers(left, right);
const leastCostOfShare = (share: Share): number => share.lanes.leastWeight;

/** The lanes that are filed under one value. Unless owners share it, it needs no order but the lanes' own. */
export class Shelf {
  readonly pair: string;
  sole: Share | undefined;
  /** The owner and the number of the sole share's first lane, so that a search can pass it by at a glance. */
  soleOwner: Owner | undefined;
  soleNumber = Infinity;
  contest: { byOwner: Map<Owner, Share>; inOrder: SortedList<Share> } | undefined;

  constructor(pair: string) {
    this.pair = pair;
  }

  /** The owner's share, taken out of the order until `putBack`. */
  takeOut(owner: Owner): Share {
    if (!this.contest) {
      const sole = (this.sole ??= new Share(this, owner));
      if (sole.owner === owner) return sole;
      this.contest = { byOwner: new Map(), inOrder: new SortedList(compareShares, leastCostOfShare) };
      this.sole = undefined;
      this.#enter(sole);
      this.putBack(sole);
    }
    const share = this.contest.byOwner.get(owner);
    if (!share) return this.#enter(new Share(this, owner));
    this.contest.inOrder.delete(share);
    return share;
  }

  /** Returns whether the shelf has any lane left. */
  putBack(share: Share): boolean {
    if (!this.contest) {
      this.soleOwner = share.owner;
      this.soleNumber = share.lanes.first?.number ?? Infinity;
      return share.lanes.size > 0;
    }
    const { byOwner, inOrder } = this.contest;
    if (share.lanes.size > 0) {
      share.takeRank();
      inOrder.add(share);
    } else {
      byOwner.delete(share.owner);
      share.owner.contested.delete(share);
    }
    return inOrder.size > 0;
  }

  #enter(share: Share): Share {
    this.contest!.byOwner.set(share.owner, share);
    share.owner.contested.add(share);
    return share;
  }
}

export class LaneIndex {
  readonly #shelves = new Map<string, Shelf>();
  /** A poll searches once for each task that it takes. A shelf that has gone since is empty, and does no harm. */
  #lastAsked: { pairs: string[]; onePair: string; shelves: Shelf[] } | undefined;

  add(lane: Lane): void {
    lane.shares = lane.queue.filedUnder.map((pair) => {
      let shelf = this.#shelves.get(pair);
      if (!shelf) {
        this.#shelves.set(pair, (shelf = new Shelf(pair)));
        this.#lastAsked = undefined;
      }
      const share = shelf.takeOut(lane.owner);
      share.lanes.add(lane);
      shelf.putBack(share);
      return share;
    });
  }

  remove(lane: Lane): void {
    for (const { shelf } of lane.shares) {
      const share = shelf.takeOut(lane.owner);
      share.lanes.delete(lane);
      if (!shelf.putBack(share)) this.#shelves.delete(shelf.pair);
    }
  }

  /** Gives a lane the number of its new first task. */
  renumber(lane: Lane): void {
    const { shares } = lane;
    for (const share of shares) {
      share.shelf.contest?.inOrder.delete(share);
      if (share.lanes.size > 1) share.lanes.delete(lane);
    }
    ({ number: lane.number, ticket: lane.ticket } = lane.tasks.first!);
    for (const share of shares) {
      // A lane that is alone was left where it is.
      if (share.lanes.first !== lane) share.lanes.add(lane);
      share.shelf.putBack(share);
    }
  }

  /** Call it when an owner's load or turn has changed. */
  rerank(owner: Owner): void {
    for (const share of owner.contested) share.shelf.putBack(share.shelf.takeOut(owner));
  }

  shelvesUnder(pairs: string[], onePair: string): Shelf[] {
    const last = this.#lastAsked;
    if (last?.pairs === pairs && last.onePair === onePair) return last.shelves;
    const shelves: Shelf[] = [];
    if (this.#shelves.size === 0) return shelves;
    this.#lastAsked = { pairs, onePair, shelves };
    for (let at = 0; at <= pairs.length; at++) {
      const shelf = this.#shelves.get(at < pairs.length ? pairs[at]! : onePair);
      if (shelf) shelves.push(shelf);
    }
    return shelves;
  }
}

/** The largest task that a bot could take. Most searches need only its cost. */
export interface Limit {
  cost: number;
  amounts: () => Amounts;
}

/** The best-ranked lane on these shelves that passes the test. It may pass over any that are above the limit. */
export function bestLane(shelves: Shelf[], limit: Limit, test: (lane: Lane) => boolean): Lane | undefined {
  let best: Lane | undefined;
  const isNoBetter = (lane: Lane): boolean => best !== undefined && compareRanks(lane, best) >= 0;
  const endsSearch = (lane: Lane): boolean => {
    if (isNoBetter(lane)) return true;
    if (!test(lane)) return false;
    best = lane;
    return true;
  };
  /** Returns whether the shares behind this one can be left alone. */
  const search = ({ lanes }: Share): boolean => {
    if (isNoBetter(lanes.first!)) return true;
    lanes.findWithin(limit.amounts, endsSearch);
    return false;
  };
  for (const { sole, soleOwner, soleNumber, contest } of shelves) {
    if (contest) contest.inOrder.find(search, limit.cost);
    else if (best && best.owner === soleOwner && best.number < soleNumber) continue;
    else if (sole!.lanes.size > 0) search(sole!);
  }
  return best;
}
