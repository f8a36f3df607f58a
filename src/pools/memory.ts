// The one rule for memory. When a Redis nears its ceiling, the pool that holds the most frees what it can, and is
// refused first. A server also refuses what its own heap would not hold.
import { getHeapStatistics } from "node:v8";
import { Problem } from "../protocol/index.ts";
import { type Link, type MemoryUse, unavailable } from "../store/link.ts";
import type { PoolKeys } from "../store/pool/keys.ts";

/** Shares of the ceiling. The last two are for the pool that holds the most, and for one that holds nothing. */
const TRIM_FROM = 0.85;
const REFUSE_FROM = { largest: 0.9, empty: 0.98 };
/** If large pools hold less than this share, it is something else that has filled Redis. */
const FILLED_BY_POOLS = 0.25;
/** Shares of the heap: past the first a leader takes no more work, and past the second no more pools. */
const HEAP_FOR_WORK = 0.5;
const HEAP_FOR_POOLS = 0.75;
/** A reading is renewed behind the scenes from the first age on, and not relied on past the second. */
const RENEW_MS = 50;
const STALE_MS = 250;
/** Redis keeps more than the bytes that it is sent. */
const OVERHEAD = 1.5;

export interface PoolSize {
  readonly keys: PoolKeys;
  readonly storeBytes: number;
  /** In this server. */
  readonly heapBytes: number;
}

export interface Sizes {
  known(): Iterable<PoolSize>;
  /** Looks at the pools that other servers lead. */
  refresh(): Promise<void>;
}

/** The memory of one Redis, as last read, plus what this server has sent it since. */
export class Reading {
  ceiling: number | undefined;
  #used = 0;
  #sentSince = 0;
  #at = -Infinity;
  #renewing: Promise<void> | undefined;
  readonly #read: () => Promise<MemoryUse>;

  constructor(read: () => Promise<MemoryUse>) {
    this.#read = read;
  }

  get used(): number {
    return this.#used + Math.ceil(this.#sentSince * OVERHEAD);
  }

  countSent(bytes: number): void {
    this.#sentSince += bytes;
  }

  /** Undefined if the reading will do as it is. */
  freshen(): Promise<void> | undefined {
    const age = performance.now() - this.#at;
    const isOutdated = age > STALE_MS || this.#sentSince > (this.ceiling ?? Infinity) / 50;
    if (isOutdated) return this.renew();
    if (age > RENEW_MS) this.renew().catch(() => {});
    return undefined;
  }

  renew(): Promise<void> {
    return (this.#renewing ??= this.#readAgain().finally(() => (this.#renewing = undefined)));
  }

  async #readAgain(): Promise<void> {
    const counted = this.#sentSince;
    const { used, ceiling } = await this.#read().catch(unavailable);
    this.#used = used;
    this.ceiling = ceiling;
    this.#sentSince -= counted;
    this.#at = performance.now();
  }
}

export class Memory {
  readonly #link: Link;
  readonly #sizes: Sizes;
  readonly #heapLimit: number;
  readonly #readings = new Map<string, Reading>();
  #sizesAt = -Infinity;
  #heap = { bytes: 0, at: -Infinity };

  constructor(link: Link, sizes: Sizes, heapLimit = getHeapStatistics().heap_size_limit) {
    this.#link = link;
    this.#sizes = sizes;
    this.#heapLimit = heapLimit;
  }

  /** Of the Redis that holds the pool. */
  readingFor(keys: PoolKeys): Reading {
    const node = this.#link.nodeOf(keys);
    let reading = this.#readings.get(node);
    if (!reading) this.#readings.set(node, (reading = new Reading(() => this.#read(node))));
    return reading;
  }

  /** How much more the pool may store before it is refused. It may be below zero. */
  roomFor(pool: PoolSize, { used, ceiling } = this.readingFor(pool.keys)): number {
    if (ceiling === undefined) return Infinity;
    const forLargest = ceiling * REFUSE_FROM.largest - used;
    if (used < ceiling * TRIM_FROM) return forLargest;
    const share = Math.sqrt(pool.storeBytes / this.#largestBeside(pool));
    const reserve = ceiling * (REFUSE_FROM.empty - REFUSE_FROM.largest);
    return Math.max(forLargest + reserve * (1 - share), this.#leftOf(reserve, pool, ceiling));
  }

  /** How much the pool should free, if `more` is to be stored. Those that hold over half of the largest share it. */
  excessOf(pool: PoolSize, more = 0): number {
    const { used, ceiling = Infinity } = this.readingFor(pool.keys);
    const excess = used + more - ceiling * TRIM_FROM;
    if (excess <= 0) return 0;
    const least = this.#largestBeside(pool) / 2;
    if (pool.storeBytes < least) return 0;
    const heavy = this.#neighboursOf(pool).reduce(
      (sum, { storeBytes }) => sum + (storeBytes < least ? 0 : storeBytes),
      0,
    );
    return (excess * pool.storeBytes) / Math.max(heavy, pool.storeBytes, 1);
  }

  checkStore(pool: PoolSize, bytes: number): void {
    if (this.roomFor(pool) >= bytes) return;
    throw new Problem(
      "store_full",
      "Redis is near its memory ceiling, so nothing was stored: try again once bots have drained some tasks, or raise maxmemory.",
    );
  }

  /** A pool that takes little of the heap goes on while the others are refused. */
  checkHeap({ heapBytes }: PoolSize): void {
    const share = heapBytes < this.#heapLimit / 100 ? HEAP_FOR_POOLS : HEAP_FOR_WORK;
    const now = performance.now();
    if (now - this.#heap.at > RENEW_MS) this.#heap = { bytes: this.#heapBytes(), at: now };
    if (Math.max(this.#heap.bytes, heapBytes) <= this.#heapLimit * share) return;
    throw new Problem(
      "overloaded",
      "The server that leads this pool is short of memory, so nothing was stored: try again once bots have drained some tasks, or give the servers a larger heap with --max-old-space-size.",
    );
  }

  mayLead(heapBytes: number): boolean {
    return (
      heapBytes + this.#heapBytes() <= this.#heapLimit * HEAP_FOR_POOLS || heapBytes < this.#heapLimit / 1000
    );
  }

  #heapBytes(): number {
    let bytes = 0;
    for (const { heapBytes } of this.#sizes.known()) bytes += heapBytes;
    return bytes;
  }

  /** The pools on the same Redis, itself included. */
  #neighboursOf({ keys }: PoolSize): PoolSize[] {
    const node = this.#link.nodeOf(keys);
    return [...this.#sizes.known()].filter((other) => this.#link.nodeOf(other.keys) === node);
  }

  /**
   * Relayed requests are in Redis for a moment, even those that are then refused. So where large pools have filled
   * it, the small ones share the reserve by what they hold, whatever Redis measures.
   */
  #leftOf(reserve: number, pool: PoolSize, ceiling: number): number {
    let [small, large] = [0, 0];
    for (const { storeBytes } of this.#neighboursOf(pool)) {
      if (storeBytes < reserve) small += storeBytes;
      else large += storeBytes;
    }
    return pool.storeBytes < reserve && large >= ceiling * FILLED_BY_POOLS ? reserve - small : -Infinity;
  }

  #largestBeside(pool: PoolSize): number {
    return this.#neighboursOf(pool).reduce(
      (most, { storeBytes }) => Math.max(most, storeBytes),
      Math.max(pool.storeBytes, 1),
    );
  }

  async #read(node: string): Promise<MemoryUse> {
    const use = await this.#link.memory(node);
    // Near the ceiling it matters which pool holds the most, and another server may lead that.
    if (
      use.used > (use.ceiling ?? Infinity) * (TRIM_FROM - 0.05) &&
      performance.now() - this.#sizesAt > STALE_MS
    ) {
      await this.#sizes.refresh();
      this.#sizesAt = performance.now();
    }
    return use;
  }
}
