// Puts a poll's claim into the engine's terms, at the moment that its call is made.
import { randomFillSync } from "node:crypto";
import type { Claim, KindOfBot } from "../engine/wire/writes.ts";
import type { Follower } from "./mirror/follower.ts";
import type { Mirror } from "./mirror/mirror.ts";
import type { Kind } from "./mirror/types.ts";
import type { Waiter } from "./parking/waiter.ts";
import { toMs } from "./units.ts";

/** Past this many lanes, it is quicker for the engine to look among the pool's best. */
const MOST_LANES_LISTED = 500;
const SECRET_BYTES = 15;

const randomness = Buffer.alloc(SECRET_BYTES * 256);
let unused = 0;

/** The random part of a lease. Drawn in bulk, since one draw costs as much as hundreds. */
function newSecret(): string {
  if (unused === 0) unused = randomFillSync(randomness).length;
  unused -= SECRET_BYTES;
  return randomness.toString("base64url", unused, unused + SECRET_BYTES);
}

const laneList = (ids: string[]): string => `\n${ids.join("\n")}\n`;

export class Claims {
  /** How many claims the call being made has. */
  count = 0;
  #kinds: KindOfBot[] = [];
  readonly #places = new Map<Kind, number>();
  readonly #mirror: Mirror;
  readonly #follower: Follower;

  constructor(mirror: Mirror, follower: Follower) {
    this.#mirror = mirror;
    this.#follower = follower;
  }

  of(waiter: Waiter, maxTasks: number): Claim {
    const { request, kind } = waiter;
    waiter.askedAt = this.#follower.known.version;
    this.count++;
    const claim: Claim = {
      bot: request.bot,
      kind: this.#placeOf(kind, waiter.widenings),
      maxTasks,
      leaseMs: toMs(request.leaseSecs),
      secret: newSecret(),
      waitMs: Math.max(Math.ceil(waiter.deadline - performance.now()), 0),
    };
    const ownLanes = this.#mirror.ownLanes(kind, request.bot);
    if (ownLanes.length > 0) claim.ownLanes = ownLanes.map((lane) => lane.id);
    if (request.claimId !== undefined) claim.claimId = request.claimId;
    if (request.session !== undefined) claim.session = request.session;
    if (request.queue) claim.queue = request.queue.id;
    if (request.task) claim.task = request.task.id;
    return claim;
  }

  /** The kinds that this call's claims refer to. The next call starts afresh. */
  takeKinds(): KindOfBot[] {
    const kinds = this.#kinds;
    if (kinds.length > 0) {
      this.#kinds = [];
      this.#places.clear();
    }
    return kinds;
  }

  #placeOf(kind: Kind, widenings: number): number {
    let place = this.#places.get(kind);
    if (place === undefined) {
      place = this.#kinds.push({ digest: kind.digest, profile: kind.text }) - 1;
      this.#places.set(kind, place);
    }
    const entry = this.#kinds[place]!;
    const most = this.#mirror.policy.order === "fair" ? Infinity : MOST_LANES_LISTED * 4 ** widenings;
    const { family } = kind;
    if (family.lanes.size <= most) {
      entry.lanes = family.laneList ??= laneList([...family.lanes]);
      if (entry.horizon !== undefined) entry.horizon = undefined;
    } else if (widenings > 0 && entry.lanes === undefined) Object.assign(entry, this.#bestLanes(kind, most));
    return place;
  }

  /** A head is never better than the mirror has it, so no lane that is left out has a task before the horizon. */
  #bestLanes(kind: Kind, most: number): Pick<KindOfBot, "lanes" | "horizon"> {
    const lanes = Array.from(kind.family.lanes, (id) => this.#mirror.lanes.get(id)!);
    lanes.sort((left, right) => left.head - right.head);
    return { lanes: laneList(lanes.slice(0, most).map(({ id }) => id)), horizon: lanes[most]!.head };
  }
}
