import { createHash, randomBytes, timingSafeEqual } from "node:crypto";
import { LIMITS } from "../protocol/limits.ts";
import { Problem } from "../protocol/problem.ts";
import type { NewToken, Token, TokenRequest } from "../protocol/token.ts";
import type { RedisConnection } from "./connection.ts";

interface StoredToken {
  token: Token;
  /** SHA-256 is enough: the secret is 256 random bits, not a password. */
  hash: string;
}

const SECRET = /^mst_([0-9a-f]{16})_[\w-]{43}$/;

export const hashSecret = (secret: string): string => createHash("sha256").update(secret).digest("hex");

export const hasHash = (secret: string, hash: string): boolean =>
  timingSafeEqual(Buffer.from(hashSecret(secret)), Buffer.from(hash));

/** Redis's errors quote their commands, so none of them is passed on. */
async function reaching<T>(work: Promise<T>): Promise<T> {
  try {
    return await work;
  } catch (error) {
    if ((error as Error).message.startsWith("OOM"))
      throw new Problem("store_full", "Redis is out of memory: try again later.");
    throw new Problem("store_unavailable", "Redis, which holds the tokens, did not answer: try again.");
  }
}

/** Access tokens, in one hash with a Cluster slot of its own. Secrets are never stored. */
export class TokenStore {
  readonly #redis: RedisConnection;
  readonly #key: string;
  readonly #clock: { nowMs: number } | undefined;
  #redisAheadMs = 0;

  constructor(redis: RedisConnection, prefix: string, clock?: { nowMs: number }) {
    this.#redis = redis;
    this.#key = `${prefix}:{@tokens}`;
    this.#clock = clock;
  }

  /** Redis's time, carried forward from when it was last read. */
  nowMs(): number {
    return this.#clock?.nowMs ?? performance.now() + this.#redisAheadMs;
  }

  async create({ pools, expiresSecs, ...rights }: TokenRequest): Promise<NewToken> {
    await this.#makeRoom();
    const now = this.nowMs();
    const token: Token = {
      id: randomBytes(8).toString("hex"),
      ...rights,
      pools: pools ? [...new Set(pools)].sort() : null,
      createdAt: new Date(now).toISOString(),
      expiresAt: expiresSecs === undefined ? null : new Date(now + expiresSecs * 1000).toISOString(),
    };
    const secret = `mst_${token.id}_${randomBytes(32).toString("base64url")}`;
    const stored: StoredToken = { token, hash: hashSecret(secret) };
    await this.#confirmed(this.#redis.client.hset(this.#key, token.id, JSON.stringify(stored)));
    return { ...token, token: secret };
  }

  /** The tokens that have not expired. */
  async list(): Promise<Token[]> {
    return (await this.#all()).filter((token) => !this.#hasExpired(token));
  }

  /** The token that a secret proves, if it is still valid. */
  async find(secret: string): Promise<Token | undefined> {
    const id = SECRET.exec(secret)?.[1];
    if (id === undefined) return undefined;
    const text = await this.#withTime(() => this.#redis.reader.hget(this.#key, id));
    if (text === null) return undefined;
    const { token, hash } = JSON.parse(text) as StoredToken;
    return hasHash(secret, hash) && !this.#hasExpired(token) ? token : undefined;
  }

  async ids(): Promise<Set<string>> {
    return new Set(await this.#withTime(() => this.#redis.reader.hkeys(this.#key)));
  }

  /** False if there is no such token. */
  async revoke(id: string): Promise<boolean> {
    return (await this.#confirmed(this.#redis.client.hdel(this.#key, id))) > 0;
  }

  #hasExpired({ expiresAt }: Token): boolean {
    return expiresAt !== null && Date.parse(expiresAt) <= this.nowMs();
  }

  async #all(): Promise<Token[]> {
    const texts = await this.#withTime(() => this.#redis.reader.hvals(this.#key));
    return texts.map((text) => (JSON.parse(text) as StoredToken).token);
  }

  async #makeRoom(): Promise<void> {
    if ((await this.#withTime(() => this.#redis.reader.hlen(this.#key))) < LIMITS.tokens) return;
    const expired = (await this.#all()).filter((token) => this.#hasExpired(token));
    if (expired.length === 0)
      throw new Problem(
        "invalid_request",
        `There are ${LIMITS.tokens} tokens, which is the limit: revoke one first.`,
      );
    await this.#confirmed(this.#redis.client.hdel(this.#key, ...expired.map(({ id }) => id)));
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
