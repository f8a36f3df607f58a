import { Problem } from "../protocol/problem.ts";
import type { RedisConnection } from "./connection.ts";

/** Redis's errors quote their commands, so none of them is passed on. */
export async function reaching<T>(work: Promise<T>): Promise<T> {
  try {
    return await work;
  } catch (error) {
    if ((error as Error).message.startsWith("OOM"))
      throw new Problem("store_full", "Redis is out of memory: try again later.");
    throw new Problem("store_unavailable", "Redis did not answer: try again.");
  }
}

/** JSON records by id, in one hash. Each read also learns Redis's time, by which records expire. */
export class RecordHash<Item> {
  readonly #redis: RedisConnection;
  readonly #key: string;
  readonly #clock: { nowMs: number } | undefined;
  #redisAheadMs = performance.timeOrigin;

  constructor(redis: RedisConnection, key: string, clock?: { nowMs: number }) {
    this.#redis = redis;
    this.#key = key;
    this.#clock = clock;
  }

  /** Redis's time, carried forward from when it was last read. */
  nowMs(): number {
    return this.#clock?.nowMs ?? performance.now() + this.#redisAheadMs;
  }

  async get(id: string): Promise<Item | undefined> {
    const text = await this.#withTime(() => this.#redis.reader.hget(this.#key, id));
    return text === null ? undefined : (JSON.parse(text) as Item);
  }

  async all(): Promise<Item[]> {
    const texts = await this.#withTime(() => this.#redis.reader.hvals(this.#key));
    return texts.map((text) => JSON.parse(text) as Item);
  }

  async ids(): Promise<Set<string>> {
    return new Set(await this.#withTime(() => this.#redis.reader.hkeys(this.#key)));
  }

  count(): Promise<number> {
    return this.#withTime(() => this.#redis.reader.hlen(this.#key));
  }

  async set(id: string, item: Item): Promise<void> {
    await this.#confirmed(this.#redis.client.hset(this.#key, id, JSON.stringify(item)));
  }

  /** False if none of them was there. */
  async delete(...ids: string[]): Promise<boolean> {
    return (await this.#confirmed(this.#redis.client.hdel(this.#key, ...ids))) > 0;
  }

  async #withTime<T>(read: () => Promise<T>): Promise<T> {
    const [[secs, micros], value] = await reaching(Promise.all([this.#redis.reader.time(), read()]));
    this.#redisAheadMs = Number(secs) * 1000 + Number(micros) / 1000 - performance.now();
    return value;
  }

  #confirmed<T>(write: Promise<T>): Promise<T> {
    return reaching(write.then((reply) => this.#redis.confirmWrites(this.#key).then(() => reply)));
  }
}
