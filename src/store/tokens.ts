import { createHash, randomBytes, timingSafeEqual } from "node:crypto";
import { LIMITS } from "../protocol/limits.ts";
import { Problem } from "../protocol/problem.ts";
import type { NewToken, Token, TokenRequest } from "../protocol/token.ts";
import type { RedisConnection } from "./connection.ts";
import { RecordHash } from "./record-hash.ts";

interface StoredToken {
  token: Token;
  /** SHA-256 is enough: the secret is 256 random bits, not a password. */
  hash: string;
}

const SECRET = /^mst_([0-9a-f]{16})_[\w-]{43}$/;

export const hashSecret = (secret: string): string => createHash("sha256").update(secret).digest("hex");

export const hasHash = (secret: string, hash: string): boolean =>
  timingSafeEqual(Buffer.from(hashSecret(secret)), Buffer.from(hash));

export const poolSet = (pools: string[] | undefined): string[] | null =>
  pools ? [...new Set(pools)].sort() : null;

/** Access tokens, in one hash with a Cluster slot of its own. Secrets are never stored. */
export class TokenStore {
  readonly #records: RecordHash<StoredToken>;

  constructor(redis: RedisConnection, prefix: string, clock?: { nowMs: number }) {
    this.#records = new RecordHash(redis, `${prefix}:{@tokens}`, clock);
  }

  nowMs(): number {
    return this.#records.nowMs();
  }

  async create({ pools, expiresSecs, ...rights }: TokenRequest): Promise<NewToken> {
    await this.#makeRoom();
    const now = this.nowMs();
    const token: Token = {
      id: randomBytes(8).toString("hex"),
      ...rights,
      pools: poolSet(pools),
      createdAt: new Date(now).toISOString(),
      expiresAt: expiresSecs === undefined ? null : new Date(now + expiresSecs * 1000).toISOString(),
    };
    const secret = `mst_${token.id}_${randomBytes(32).toString("base64url")}`;
    await this.#records.set(token.id, { token, hash: hashSecret(secret) });
    return { ...token, token: secret };
  }

  /** The tokens that have not expired. */
  async list(): Promise<Token[]> {
    return (await this.#all()).filter((token) => !this.#hasExpired(token));
  }

  /** The token that a secret proves, if it is still valid. */
  async find(secret: string): Promise<Token | undefined> {
    const id = SECRET.exec(secret)?.[1];
    const stored = id && (await this.#records.get(id));
    return stored && hasHash(secret, stored.hash) && !this.#hasExpired(stored.token)
      ? stored.token
      : undefined;
  }

  ids(): Promise<Set<string>> {
    return this.#records.ids();
  }

  /** False if there is no such token. */
  revoke(id: string): Promise<boolean> {
    return this.#records.delete(id);
  }

  #hasExpired({ expiresAt }: Token): boolean {
    return expiresAt !== null && Date.parse(expiresAt) <= this.nowMs();
  }

  async #all(): Promise<Token[]> {
    return (await this.#records.all()).map(({ token }) => token);
  }

  async #makeRoom(): Promise<void> {
    if ((await this.#records.count()) < LIMITS.tokens) return;
    const expired = (await this.#all()).filter((token) => this.#hasExpired(token));
    if (expired.length === 0)
      throw new Problem(
        "invalid_request",
        `There are ${LIMITS.tokens} tokens, which is the limit: revoke one first.`,
      );
    await this.#records.delete(...expired.map(({ id }) => id));
  }
}
