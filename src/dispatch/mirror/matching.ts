// Which kinds of bot match which queues, kept up as either come and go, and found through an index of values.
import { type Dimensions, isLiteral, matches } from "../../rules/match.ts";
import { type Profile, isKeptFrom } from "../../rules/profile.ts";
import { bare, digestOf, spell } from "../digest.ts";
import { MultiMap } from "./multimap.ts";
import type { Kind, Lane, Queue } from "./types.ts";

/** The anchor of a queue that names no value, which every kind must try. */
const ANY = "";

const valueKey = (key: string, value: string): string => `${key}\n${value}`;

/** The values of which a bot must have one, if the need only lists values. */
export function literalsOf(need: string): string[] | undefined {
  const terms = need.split("|");
  return terms.every(isLiteral) ? terms : undefined;
}

export const namesIn = (needs: Dimensions): string[] | undefined => needs.id?.map(literalsOf).find(Boolean);

function valuesOf({ has }: Profile): string[] {
  return [
    ANY,
    ...Object.entries(has).flatMap(([key, values]) => values.map((value) => valueKey(key, value))),
  ];
}

const fits = (queue: Queue, { profile }: Kind): boolean =>
  matches(queue.shared, profile.has, "") && !isKeptFrom(queue.needs, profile);

export class Matching {
  readonly kinds = new Map<string, Kind>();
  readonly queues = new Map<string, Queue>();
  readonly pinnedQueues = new MultiMap<string, Queue>();
  readonly #kindsByValue = new MultiMap<string, Kind>();
  readonly #queuesByAnchor = new MultiMap<string, Queue>();
  readonly #plainKinds = new WeakMap<Dimensions, Kind>();

  kindsWith(key: string, value: string): ReadonlySet<Kind> {
    return this.#kindsByValue.of(valueKey(key, value));
  }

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
    const kind = this.kinds.get(digest) ?? this.#addKind(digest, text);
    kind.users++;
    return kind;
  }

  releaseKind(kind: Kind): void {
    if (--kind.users > 0) return;
    this.kinds.delete(kind.digest);
    for (const value of valuesOf(kind.profile)) {
      this.#kindsByValue.remove(value, kind);
      for (const queue of this.#queuesByAnchor.of(value)) queue.kinds.delete(kind);
    }
  }

  #addKind(digest: string, text: string): Kind {
    const { has, onlyFor } = JSON.parse(text) as Profile;
    const kind: Kind = {
      digest,
      text,
      profile: { has: bare(has), onlyFor },
      users: 0,
      lanes: new Set(),
      personalLanes: new Set(),
      cohorts: new MultiMap(),
      liveBots: 0,
    };
    this.kinds.set(digest, kind);
    for (const value of valuesOf(kind.profile)) {
      this.#kindsByValue.add(value, kind);
      for (const queue of this.#queuesByAnchor.of(value)) {
        if (!fits(queue, kind)) continue;
        queue.kinds.add(kind);
        for (const lane of queue.lanes) offer(lane, kind);
      }
    }
    return kind;
  }

  /** The values of the need that the fewest kinds meet. */
  #anchorsFor(needs: Dimensions): string[] {
    let best = [ANY];
    let fewest = Infinity;
    for (const [key, values] of Object.entries(needs)) {
      for (const need of values) {
        const anchors = literalsOf(need)?.map((value) => valueKey(key, value));
        const count =
          anchors?.reduce((sum, anchor) => sum + this.#kindsByValue.of(anchor).size, 0) ?? Infinity;
        if (count < fewest) [best, fewest] = [anchors!, count];
      }
    }
    return best;
  }

  /** The queue with these needs. One that the pool does not have is matched now, and not kept up. */
  queueFor(hash: string, needs: Dimensions): Queue {
    const known = this.queues.get(hash);
    if (known) return known;
    const shared = bare(needs);
    delete shared.id;
    const pinnedTo = namesIn(needs);
    const anchors = pinnedTo ? [] : this.#anchorsFor(shared);
    const queue: Queue = {
      hash,
      needs,
      shared,
      personal: "id" in needs,
      pinnedTo,
      anchors,
      kinds: new Set(),
      lanes: new Set(),
    };
    for (const anchor of anchors) {
      for (const kind of this.#kindsByValue.of(anchor)) if (fits(queue, kind)) queue.kinds.add(kind);
    }
    return queue;
  }

  addQueue(hash: string, needs: Dimensions): void {
    const queue = this.queueFor(hash, needs);
    this.queues.set(hash, queue);
    for (const anchor of queue.anchors) this.#queuesByAnchor.add(anchor, queue);
    for (const name of queue.pinnedTo ?? []) this.pinnedQueues.add(name, queue);
  }

  /** Its lanes must have been closed. */
  removeQueue(queue: Queue): void {
    this.queues.delete(queue.hash);
    for (const anchor of queue.anchors) this.#queuesByAnchor.remove(anchor, queue);
    for (const name of queue.pinnedTo ?? []) this.pinnedQueues.remove(name, queue);
  }

  openLane(lane: Lane): void {
    lane.queue.lanes.add(lane);
    for (const kind of lane.queue.kinds) offer(lane, kind);
  }

  closeLane(lane: Lane): void {
    lane.queue.lanes.delete(lane);
    for (const kind of lane.queue.kinds) {
      if (lane.queue.personal) kind.personalLanes.delete(lane);
      else kind.lanes.delete(lane.id);
      kind.laneList = undefined;
    }
  }
}

function offer(lane: Lane, kind: Kind): void {
  if (lane.queue.personal) kind.personalLanes.add(lane);
  else kind.lanes.add(lane.id);
  kind.laneList = undefined;
}
