import { type Identity, limitsOf, type TokenLimits } from "../protocol/index.ts";
import { Problem } from "../protocol/problem.ts";
import { hasHash, hashSecret, type TokenStore } from "../store/tokens.ts";
import type { TrustStore } from "../store/trusts.ts";
import type { ExchangedTokens } from "./trusts/exchanged-tokens.ts";

/** A token that has been proved to this server. */
export interface Grant extends Omit<Identity, keyof TokenLimits> {
  /** Of the token, or of the trust that it came from. Undefined for the admin token, which cannot be revoked. */
  readonly id?: string;
  readonly source: "admin" | "token" | "trust";
  /**
   * Tells one holder from every other, and is never shown. A name will not do: two tokens may share one,
   * and a name may pass to another team.
   */
  readonly identity: string;
  readonly limits: TokenLimits;
  readonly expiresMs: number;
  /** Requests that are waiting under this token. */
  readonly waits: Set<{ refuse(problem: Problem): void }>;
  revoked: boolean;
  /** Since idle ones were last forgotten. */
  used: boolean;
}

export const ADMIN_IDENTITY = "admin";

const BEARER = /^bearer\s+(\S.*)$/i;
/** Short enough for a revocation to reach every server within a second. */
const RECHECK_MS = 400;
/** Each CI job brings a token of its own, which is forgotten once it has been idle this long. */
const IDLE_MS = 120_000;

export const invalidToken = (): Problem =>
  new Problem("unauthenticated", "The token is unknown, expired or revoked: ask an admin for a new one.");

export function bearerOf(header: string | undefined): string {
  const secret = header && BEARER.exec(header)?.[1];
  if (secret) return secret;
  throw new Problem("unauthenticated", 'Send a token in the header "Authorization: Bearer TOKEN".');
}

function grantOf(
  holder: Identity & { expiresAt: string | null },
  origin: Pick<Grant, "id" | "source" | "identity">,
): Grant {
  const { name, role, pools, expiresAt } = holder;
  const expiresMs = expiresAt === null ? Infinity : Date.parse(expiresAt);
  const { id, source, identity } = origin;
  const limits = limitsOf(holder);
  return {
    id,
    source,
    identity,
    name,
    role,
    pools,
    limits,
    expiresMs,
    waits: new Set(),
    revoked: false,
    used: true,
  };
}

interface Sources {
  tokens: TokenStore;
  trusts: TrustStore;
  exchanged: ExchangedTokens;
}

/** Turns an Authorization header into a grant. Only a token's first use asks Redis. */
export class Authenticator {
  readonly #sources: Sources;
  readonly #adminHash: string;
  readonly #bySecret = new Map<string, Grant>();
  readonly #timers = [
    setInterval(() => this.#recheck(), RECHECK_MS).unref(),
    setInterval(() => this.#forgetIdleJobs(), IDLE_MS).unref(),
  ];

  constructor(sources: Sources, adminToken: string) {
    this.#sources = sources;
    this.#adminHash = hashSecret(adminToken.trim());
  }

  authenticate(header: string | undefined): Grant | Promise<Grant> {
    const secret = bearerOf(header);
    const grant = this.#bySecret.get(secret);
    if (grant === undefined) return this.#prove(secret);
    if (this.#hasExpired(grant)) throw invalidToken();
    grant.used = true;
    return grant;
  }

  /** Forgets the matching tokens, and refuses the requests that wait under them. */
  withdraw(isOver: (grant: Grant) => boolean): void {
    for (const [secret, grant] of this.#bySecret) {
      if (grant.id === undefined || !isOver(grant)) continue;
      this.#bySecret.delete(secret);
      grant.revoked = true;
      for (const wait of grant.waits) wait.refuse(invalidToken());
    }
  }

  close(): void {
    this.#timers.forEach(clearInterval);
  }

  #storeOf(source: Grant["source"]): TokenStore | TrustStore {
    return source === "trust" ? this.#sources.trusts : this.#sources.tokens;
  }

  #hasExpired({ expiresMs, source }: Grant): boolean {
    return expiresMs !== Infinity && expiresMs <= this.#storeOf(source).nowMs();
  }

  async #prove(secret: string): Promise<Grant> {
    const grant = await this.#lookUp(secret);
    // Requests that raced here must share one grant, or a revocation would miss some of them.
    if (!this.#bySecret.has(secret)) this.#bySecret.set(secret, grant);
    return this.#bySecret.get(secret)!;
  }

  async #lookUp(secret: string): Promise<Grant> {
    if (hasHash(secret, this.#adminHash))
      return grantOf(
        { name: "admin", role: "admin", pools: null, expiresAt: null },
        { source: "admin", identity: ADMIN_IDENTITY },
      );
    const token = await this.#sources.tokens.find(secret);
    if (token) return grantOf(token, { source: "token", id: token.id, identity: `token:${token.id}` });
    const job = await this.#sources.exchanged.find(secret);
    if (job) return grantOf(job, { source: "trust", id: job.trustId, identity: job.identity });
    throw invalidToken();
  }

  #recheck(): void {
    this.withdraw((grant) => this.#hasExpired(grant));
    void this.#withdrawDeleted("token");
    void this.#withdrawDeleted("trust");
  }

  async #withdrawDeleted(source: "token" | "trust"): Promise<void> {
    const known = new Set([...this.#bySecret.values()].filter((grant) => grant.source === source));
    if (known.size === 0) return;
    // While Redis is away a token can do nothing, and the next round asks again.
    const ids = await this.#storeOf(source)
      .ids()
      .catch(() => undefined);
    if (ids) this.withdraw((grant) => known.has(grant) && !ids.has(grant.id!));
  }

  #forgetIdleJobs(): void {
    for (const [secret, grant] of this.#bySecret) {
      if (grant.source === "trust" && !grant.used && grant.waits.size === 0) this.#bySecret.delete(secret);
      grant.used = false;
    }
  }
}
