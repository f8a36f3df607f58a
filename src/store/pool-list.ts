// The names of all pools, in a slot of their own. It may name a pool that does not exist, never the reverse for
// long: every server adds the pools that it finds missing.
import { LIMITS, Problem } from "../protocol/index.ts";
import { type Link, unavailable } from "./link.ts";

export class PoolList {
  readonly #link: Link;
  readonly #key: string;

  constructor(link: Link) {
    this.#link = link;
    this.#key = `${link.prefix}:pool-names`;
  }

  /** Format 2 has a list of its own, from which its servers drop any pool that has been migrated. */
  async importOldList(): Promise<void> {
    const oldKey = `${this.#link.prefix}:pools`;
    const names = await this.#send<string[]>("SMEMBERS", oldKey);
    if (names.length === 0) return;
    await this.#send("SADD", this.#key, ...names);
    await this.#send("SREM", oldKey, ...names);
  }

  names(): Promise<string[]> {
    return this.#send("SMEMBERS", this.#key);
  }

  async add(pool: string): Promise<void> {
    await this.#send("SADD", this.#key, pool);
  }

  async remove(pool: string): Promise<void> {
    await this.#send("SREM", this.#key, pool);
  }

  /** Adds a pool that is about to be made, unless there are too many. */
  async admit(pool: string): Promise<void> {
    const [added, count] = await Promise.all([
      this.#send<number>("SADD", this.#key, pool),
      this.#send<number>("SCARD", this.#key),
    ]);
    if (added === 0 || count <= LIMITS.pools) return;
    await this.remove(pool);
    const limit = LIMITS.pools.toLocaleString("en");
    throw new Problem(
      "invalid_request",
      `pool "${pool}" would pass the limit of ${limit} pools: use one that exists, or delete one.`,
    );
  }

  #send<Reply>(...command: string[]): Promise<Reply> {
    return this.#link.send(...command).catch(unavailable) as Promise<Reply>;
  }
}
