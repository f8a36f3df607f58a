import { randomBytes } from "node:crypto";
import { LIMITS } from "../protocol/limits.ts";
import { Problem } from "../protocol/problem.ts";
import type { Trust, TrustRequest } from "../protocol/trust.ts";
import type { RedisConnection } from "./connection.ts";
import { RecordHash } from "./record-hash.ts";
import { poolSet } from "./tokens.ts";

export interface StoredTrust {
  trust: Trust;
  /** With the admin token, it makes the key that signs this trust's tokens. */
  salt: string;
}

/** The issuers whose jobs may get a token. A trust never changes, so each is fetched once. */
export class TrustStore {
  readonly #records: RecordHash<StoredTrust>;
  #known = new Map<string, StoredTrust>();

  constructor(redis: RedisConnection, prefix: string, clock?: { nowMs: number }) {
    this.#records = new RecordHash(redis, `${prefix}:{@tokens}:trusts`, clock);
  }

  nowMs(): number {
    return this.#records.nowMs();
  }

  async create({ pools, ...request }: TrustRequest): Promise<Trust> {
    const others = await this.list();
    if (others.some(({ name }) => name === request.name))
      throw new Problem(
        "wrong_state",
        `There is already a trust named "${request.name}": delete it, or choose another name.`,
      );
    if (others.length >= LIMITS.trusts)
      throw new Problem(
        "invalid_request",
        `There are ${LIMITS.trusts} trusts, which is the limit: delete one first.`,
      );
    const id = randomBytes(8).toString("hex");
    const trust = { id, ...request, pools: poolSet(pools), createdAt: new Date(this.nowMs()).toISOString() };
    await this.#records.set(id, { trust, salt: randomBytes(32).toString("base64url") });
    return trust;
  }

  async all(): Promise<StoredTrust[]> {
    const ids = [...(await this.ids())];
    const found = await Promise.all(ids.map((id) => this.#known.get(id) ?? this.get(id)));
    this.#known = new Map(found.flatMap((stored) => (stored ? [[stored.trust.id, stored]] : [])));
    return [...this.#known.values()];
  }

  async list(): Promise<Trust[]> {
    return (await this.all()).map(({ trust }) => trust);
  }

  get(id: string): Promise<StoredTrust | undefined> {
    return this.#records.get(id);
  }

  ids(): Promise<Set<string>> {
    return this.#records.ids();
  }

  /** Gives the ids of what it deleted. Two requests that raced may have made two trusts of one name. */
  async delete(nameOrId: string): Promise<string[]> {
    const named = (await this.list()).filter(({ name, id }) => name === nameOrId || id === nameOrId);
    const ids = named.map(({ id }) => id);
    return ids.length > 0 && (await this.#records.delete(...ids)) ? ids : [];
  }
}
