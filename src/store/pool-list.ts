// The names of all pools, in a slot of their own. It may name a pool that does not exist, never the reverse
// for long: every server adds the pools that it finds missing.
import { LIMITS } from "../protocol/limits.ts";
import { Problem } from "../protocol/problem.ts";
import type { RedisConnection } from "./connection.ts";
import { storeUnavailable } from "./refusals.ts";

function unavailable(): never {
  throw storeUnavailable();
}

export class PoolList {
  readonly #redis: RedisConnection;
  readonly #key: string;

  constructor(redis: RedisConnection, prefix: string) {
    this.#redis = redis;
    this.#key = `${prefix}:pools`;
  }

  names(): Promise<string[]> {
    return this.#redis.reader.smembers(this.#key).catch(unavailable);
  }

  async add(pool: string): Promise<void> {
    await this.#redis.reader.sadd(this.#key, pool).catch(unavailable);
  }

  async remove(pool: string): Promise<void> {
    await this.#redis.reader.srem(this.#key, pool).catch(unavailable);
  }

  /** Adds a pool that is about to be made, unless there are too many. */
  async admit(pool: string): Promise<void> {
    const { reader } = this.#redis;
    const [added, count] = await Promise.all([reader.sadd(this.#key, pool), reader.scard(this.#key)]).catch(
      unavailable,
    );
    if (added === 0 || count <= LIMITS.pools) return;
    await this.remove(pool);
    const limit = LIMITS.pools.toLocaleString("en");
    throw new Problem(
      "invalid_request",
      `pool "${pool}" would pass the limit of ${limit} pools: use one that exists, or delete one.`,
    );
  }
}
