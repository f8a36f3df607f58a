// One server's view of all pools. It holds nothing that Redis does not.
import { randomBytes } from "node:crypto";
import type { Logger } from "pino";
import type { Call } from "../engine/wire/call.ts";
import type { RedisConnection } from "../store/connection.ts";
import { Engine } from "../store/engine.ts";
import { PoolList } from "../store/pool-list.ts";
import type { Observer } from "./observer.ts";
import { type Clock, Pool, type PoolHost } from "./pool.ts";

export interface SchedulerOptions {
  redis: RedisConnection;
  prefix: string;
  log: Logger;
  clock?: Clock;
}

const REFRESH_MS = 2000;

const ignore = (): void => {};

export class Scheduler implements PoolHost {
  readonly engine: Engine;
  readonly log: Logger;
  readonly clock?: Clock;
  observer?: Observer;
  readonly #list: PoolList;
  readonly #pools = new Map<string, Pool>();
  /** Pools that did not exist at the last refresh, and that nobody has asked for since. */
  readonly #unused = new Set<string>();
  readonly #id = randomBytes(6).toString("base64url");
  readonly #newsChannel: string;
  #refresher: NodeJS.Timeout | undefined;
  #stopping = false;
  #closed = false;

  private constructor({ redis, prefix, log, clock }: SchedulerOptions) {
    this.engine = new Engine(redis, prefix);
    this.log = log;
    this.clock = clock;
    this.#list = new PoolList(redis, prefix);
    this.#newsChannel = `${prefix}:news`;
  }

  static async start(options: SchedulerOptions): Promise<Scheduler> {
    const scheduler = new Scheduler(options);
    try {
      await scheduler.#start(options.redis);
    } catch (error) {
      await scheduler.close();
      throw error;
    }
    return scheduler;
  }

  async #start(redis: RedisConnection): Promise<void> {
    await redis.subscribe(this.#newsChannel, (message) => {
      if (!message.startsWith(this.#id)) this.pool(message.slice(this.#id.length)).hearNews();
    });
    redis.onReconnect(() => this.#pools.forEach((pool) => pool.reconnected()));
    // This is also what refuses a store of a newer format.
    await this.poolNames();
    this.#refresher = setInterval(() => this.#refresh().catch(ignore), REFRESH_MS).unref();
  }

  get parkedPolls(): number {
    let count = 0;
    for (const pool of this.#pools.values()) count += pool.parking.size;
    return count;
  }

  get pendingBytes(): number {
    return this.engine.pendingBytes;
  }

  /** A pool need not exist to be read. */
  pool(name: string): Pool {
    let pool = this.#pools.get(name);
    if (!pool) {
      this.#pools.set(name, (pool = new Pool(name, this)));
      if (this.#stopping) pool.stopWaiting();
      if (this.#closed) pool.close();
    }
    if (this.#unused.size > 0) this.#unused.delete(name);
    return pool;
  }

  /** Call it before a write that could make the pool. Resolves at once, without a promise, if it exists. */
  admit(pool: Pool): Promise<void> | undefined {
    return pool.follower.poolExists ? undefined : this.#list.admit(pool.name);
  }

  /** A pool whose mirror holds everything up to now. */
  async syncedPool(name: string): Promise<Pool> {
    const pool = this.pool(name);
    await pool.follower.sync();
    return pool;
  }

  async poolNames(): Promise<string[]> {
    const listed = new Set(await this.#list.names());
    const pools = [...new Set([...listed, ...this.#pools.keys()])].map(
      (name) => this.#pools.get(name) ?? this.pool(name),
    );
    const doubtful = pools.filter((pool) => pool.follower.poolExists !== listed.has(pool.name));
    await Promise.all(doubtful.map((pool) => pool.follower.ping()));
    return pools.flatMap((pool) => (pool.follower.poolExists ? pool.name : [])).sort();
  }

  /** The pools that this server knows of, without asking Redis. */
  knownPools(): Pool[] {
    return [...this.#pools.values()].filter((pool) => pool.follower.poolExists);
  }

  announcementOf(pool: string): Call["announce"] {
    return [this.#newsChannel, this.#id + pool];
  }

  poolAppeared(pool: string): void {
    this.#list.add(pool).catch(ignore);
  }

  /** Takes a deleted pool off the list, unless it has been made again meanwhile. */
  async unlist(pool: Pool): Promise<void> {
    await this.#list.remove(pool.name);
    await pool.follower.ping();
    if (pool.follower.poolExists) await this.#list.add(pool.name);
  }

  /** Fires the due timers of every pool now. */
  async tick(): Promise<void> {
    await Promise.all((await this.poolNames()).map((name) => this.pool(name).tick()));
  }

  /** Answers every request that waits, and lets none wait from now on. */
  stopWaiting(): void {
    this.#stopping = true;
    for (const pool of this.#pools.values()) pool.stopWaiting();
  }

  async close(): Promise<void> {
    this.#stopping = this.#closed = true;
    clearInterval(this.#refresher);
    const pools = [...this.#pools.values()];
    for (const pool of pools) pool.close();
    // Tasks claimed for polls that had gone may still be on their way back.
    await Promise.allSettled(
      pools.filter((pool) => !pool.channel.isIdle).map((pool) => pool.follower.ping()),
    );
  }

  /** Opens pools that other servers made, lists any that the list has lost, and forgets those that are not. */
  async #refresh(): Promise<void> {
    const listed = new Set(await this.#list.names());
    for (const name of listed) if (!this.#pools.has(name)) this.pool(name);
    for (const [name, pool] of this.#pools) {
      if (pool.follower.poolExists) {
        if (!listed.has(name)) await this.unlist(pool);
      } else if (!pool.isAwaited && pool.channel.isIdle) {
        if (this.#unused.has(name)) await this.#forget(pool, listed.has(name));
        else this.#unused.add(name);
      }
    }
  }

  async #forget(pool: Pool, isListed: boolean): Promise<void> {
    if (isListed) await this.unlist(pool);
    if (!this.#unused.delete(pool.name) || pool.follower.poolExists) return;
    pool.close();
    this.#pools.delete(pool.name);
  }
}
