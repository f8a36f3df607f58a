// Which families of bot match which queues, kept up as either come and go, and found through an index of values.
import { type Dimensions, isLiteral, matches } from "../../rules/match.ts";
import { isKeptFrom } from "../../rules/profile.ts";
import { bare, digestOf, spell } from "../digest.ts";
import { Families } from "./families.ts";
import { MultiMap } from "../multimap.ts";
import { topicOf } from "./topics.ts";
import type { Family, Kind, Lane, Queue } from "./types.ts";

/** The anchor of a queue that names no value, which every family must try. */
const ANY = "";

/** The values of which a bot must have one, if the need only lists values. */
export function literalsOf(need: string): string[] | undefined {
  const terms = need.split("|");
  return terms.every(isLiteral) ? terms : undefined;
}

export const namesIn = (needs: Dimensions): string[] | undefined => needs.id?.map(literalsOf).find(Boolean);

function valuesOf({ profile }: Family): string[] {
  return [
    ANY,
    ...Object.entries(profile.has).flatMap(([key, values]) => values.map((value) => topicOf(key, value))),
  ];
}

const fits = (queue: Queue, { profile }: Family): boolean =>
  matches(queue.shared, profile.has, "") && !isKeptFrom(queue.needs, profile);

export class Matching {
  readonly kinds = new Map<string, Kind>();
  readonly families = new Families({
    added: (family) => this.#addFamily(family),
    removed: (family) => this.#removeFamily(family),
  });
  readonly queues = new Map<string, Queue>();
  readonly pinnedQueues = new MultiMap<string, Queue>();
  readonly #familiesByValue = new MultiMap<string, Family>();
  readonly #queuesByAnchor = new MultiMap<string, Queue>();
  readonly #plainKinds = new WeakMap<Dimensions, Kind>();

  /** The kind of a polling bot. Give it back with `releaseKind`. */
  holdKindOf(has: Dimensions, onlyFor: string[]): Kind {
    const known = onlyFor.length === 0 ? this.#plainKinds.get(has) : undefined;
    if (known && known.users > 0) {
      known.users++;
      return known;
    }
    const text = `{"has":${spell(has).text},"onlyFor":${JSON.stringify(onlyFor)}}`;
    const kind = this.holdKind(digestOf(text), text);
    if (onlyFor.length === 0) this.#plainKinds.set(has, kind);
    return kind;
  }

  holdKind(digest: string, text: string): Kind {
    let kind = this.kinds.get(digest);
    if (!kind) this.kinds.set(digest, (kind = this.families.addKind(digest, text)));
    kind.users++;
    return kind;
  }

  releaseKind(kind: Kind): void {
    if (--kind.users > 0) return;
    this.kinds.delete(kind.digest);
    this.families.removeKind(kind);
  }

  /** The queue with these needs, whether or not the pool has it. */
  queueFor(hash: string, needs: Dimensions): Queue {
    const known = this.queues.get(hash);
    if (known) return known;
    const shared = bare(needs);
    delete shared.id;
    return {
      hash,
      needs: bare(needs),
      shared,
      personal: "id" in needs,
      pinnedTo: namesIn(needs),
      isKept: false,
      anchors: [],
      families: new Set(),
      lanes: new Set(),
    };
  }

  /** Those that meet a queue's needs but for `id`. It must not be pinned: such a queue finds its bots by name. */
  familiesOf(queue: Queue): ReadonlySet<Family> {
    const known = queue.isKept ? queue : this.queues.get(queue.hash);
    if (known) return known.families;
    this.families.tellApartBy(queue.shared);
    return this.#match(queue, this.#anchorsFor(queue.shared));
  }

  addQueue(hash: string, needs: Dimensions): void {
    const queue = this.queueFor(hash, needs);
    this.queues.set(hash, queue);
    queue.isKept = true;
    if (queue.pinnedTo) {
      for (const name of queue.pinnedTo) this.pinnedQueues.add(name, queue);
      return;
    }
    this.families.hold(queue.shared);
    queue.anchors = this.#anchorsFor(queue.shared);
    queue.families = this.#match(queue, queue.anchors);
    for (const anchor of queue.anchors) this.#queuesByAnchor.add(anchor, queue);
  }

  /** Its lanes must have been closed. */
  removeQueue(queue: Queue): void {
    this.queues.delete(queue.hash);
    queue.isKept = false;
    for (const anchor of queue.anchors) this.#queuesByAnchor.remove(anchor, queue);
    if (queue.pinnedTo) for (const name of queue.pinnedTo) this.pinnedQueues.remove(name, queue);
    else this.families.release(queue.shared);
  }

  openLane(lane: Lane): void {
    lane.queue.lanes.add(lane);
    for (const family of lane.queue.families) offer(lane, family);
  }

  closeLane(lane: Lane): void {
    lane.queue.lanes.delete(lane);
    for (const family of lane.queue.families) {
      if (lane.queue.personal) family.personalLanes.delete(lane);
      else family.lanes.delete(lane.id);
      family.laneList = undefined;
    }
  }

  #addFamily(family: Family): void {
    for (const value of valuesOf(family)) {
      this.#familiesByValue.add(value, family);
      for (const queue of this.#queuesByAnchor.of(value)) {
        if (!fits(queue, family)) continue;
        queue.families.add(family);
        for (const lane of queue.lanes) offer(lane, family);
      }
    }
  }

  #removeFamily(family: Family): void {
    for (const value of valuesOf(family)) {
      this.#familiesByValue.remove(value, family);
      for (const queue of this.#queuesByAnchor.of(value)) queue.families.delete(family);
    }
  }

  /** The values of the need that the fewest families meet. */
  #anchorsFor(needs: Dimensions): string[] {
    let best = [ANY];
    let fewest = Infinity;
    for (const [key, values] of Object.entries(needs)) {
      for (const need of values) {
        const anchors = literalsOf(need)?.map((value) => topicOf(key, value));
        const count =
          anchors?.reduce((sum, anchor) => sum + this.#familiesByValue.of(anchor).size, 0) ?? Infinity;
        if (count < fewest) [best, fewest] = [anchors!, count];
      }
    }
    return best;
  }

  #match(queue: Queue, anchors: string[]): Set<Family> {
    const families = new Set<Family>();
    for (const anchor of anchors) {
      for (const family of this.#familiesByValue.of(anchor)) if (fits(queue, family)) families.add(family);
    }
    return families;
  }
}

function offer(lane: Lane, family: Family): void {
  if (lane.queue.personal) family.personalLanes.add(lane);
  else family.lanes.add(lane.id);
  family.laneList = undefined;
}
