import { type Identity, limitsOf, type Token, type TokenLimits } from "../protocol/index.ts";
import { Problem } from "../protocol/problem.ts";
import { hasHash, hashSecret, type TokenStore } from "../store/tokens.ts";

/** A token that has been proved to this server. */
export interface Grant extends Omit<Identity, keyof TokenLimits> {
  /** Undefined for the admin token, which cannot be revoked. */
  readonly id?: string;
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
}

export const ADMIN_IDENTITY = "admin";

const BEARER = /^bearer\s+(\S.*)$/i;
/** Short enough for a revocation to reach every server within a second. */
const RECHECK_MS = 400;

export const invalidToken = (): Problem =>
  new Problem("unauthenticated", "The token is unknown, expired or revoked: ask an admin for a new one.");

const grantOf = ({ id, name, role, pools, expiresAt, ...limits }: Token): Grant => ({
  id,
  identity: `token:${id}`,
  limits: limitsOf(limits),
  name,
  role,
  pools,
  expiresMs: expiresAt === null ? Infinity : Date.parse(expiresAt),
  waits: new Set(),
  revoked: false,
});

/** Turns an Authorization header into a grant. Only a token's first use asks Redis. */
export class Authenticator {
  readonly #store: TokenStore;
  readonly #adminHash: string;
  readonly #bySecret = new Map<string, Grant>();
  readonly #timer = setInterval(() => void this.#recheck(), RECHECK_MS).unref();

  constructor(store: TokenStore, adminToken: string) {
    this.#store = store;
    this.#adminHash = hashSecret(adminToken.trim());
  }

  authenticate(header: string | undefined): Grant | Promise<Grant> {
    const secret = header && BEARER.exec(header)?.[1];
    if (!secret)
      throw new Problem("unauthenticated", 'Send a token in the header "Authorization: Bearer TOKEN".');
    const grant = this.#bySecret.get(secret);
    if (grant === undefined) return this.#prove(secret);
    if (this.#hasExpired(grant)) throw invalidToken();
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
    clearInterval(this.#timer);
  }

  #hasExpired({ expiresMs }: Grant): boolean {
    return expiresMs !== Infinity && expiresMs <= this.#store.nowMs();
  }

  async #prove(secret: string): Promise<Grant> {
    const grant = await this.#lookUp(secret);
    // Requests that raced here must share one grant, or a revocation would miss some of them.
    if (!this.#bySecret.has(secret)) this.#bySecret.set(secret, grant);
    return this.#bySecret.get(secret)!;
  }

  async #lookUp(secret: string): Promise<Grant> {
    if (hasHash(secret, this.#adminHash))
      return {
        identity: ADMIN_IDENTITY,
        limits: {},
        name: "admin",
        role: "admin",
        pools: null,
        expiresMs: Infinity,
        waits: new Set(),
        revoked: false,
      };
    const token = await this.#store.find(secret);
    if (!token) throw invalidToken();
    return grantOf(token);
  }

  async #recheck(): Promise<void> {
    this.withdraw((grant) => this.#hasExpired(grant));
    const known = new Set([...this.#bySecret.values()].filter(({ id }) => id !== undefined));
    if (known.size === 0) return;
    // While Redis is away a token can do nothing, and the next round asks again.
    const ids = await this.#store.ids().catch(() => undefined);
    if (ids) this.withdraw((grant) => known.has(grant) && !ids.has(grant.id!));
  }
}
