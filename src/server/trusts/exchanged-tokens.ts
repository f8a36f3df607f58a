import { createHash, createHmac } from "node:crypto";
import { jwtVerify, SignJWT } from "jose";
import { type ExchangedToken, type Identity, LIMITS, limitsOf, type Trust } from "../../protocol/index.ts";
import type { StoredTrust, TrustStore } from "../../store/trusts.ts";

/** A job that a trust has admitted. */
export interface Job {
  sub: string;
  /** From the trust's `ownerClaim`. */
  owner?: string;
}

export interface ProvedJob extends Identity {
  trustId: string;
  identity: string;
  expiresAt: string;
}

const FORM = /^msx_([0-9a-f]{16})_(.+)$/;

function identityOf(trust: Trust, { sub, owner = trust.owner }: Job): Identity {
  const name = [...`${trust.name}:${sub}`.normalize()].slice(0, LIMITS.nameChars).join("");
  return {
    name: name.replace(/[\p{Cc}\p{Cs}]/gu, " ").trim(),
    role: trust.role,
    pools: trust.pools,
    ...limitsOf({ ...trust, ...(owner && { owner }) }),
  };
}

/** Tokens that are signed and not stored, so that any number may be out, and all end with their trust. */
export class ExchangedTokens {
  readonly #trusts: TrustStore;
  readonly #adminToken: string;

  constructor(trusts: TrustStore, adminToken: string) {
    this.#trusts = trusts;
    this.#adminToken = adminToken.trim();
  }

  async issue(stored: StoredTrust, job: Job): Promise<ExchangedToken> {
    const { trust } = stored;
    const exp = Math.ceil(this.#trusts.nowMs() / 1000 + trust.tokenSecs);
    const signed = await new SignJWT({ ...job, exp })
      .setProtectedHeader({ alg: "HS256" })
      .sign(this.#key(stored));
    return {
      token: `msx_${trust.id}_${signed}`,
      expiresAt: new Date(exp * 1000).toISOString(),
      ...identityOf(trust, job),
    };
  }

  /** The job that a secret proves, if it is still valid. */
  async find(secret: string): Promise<ProvedJob | undefined> {
    const [, trustId, signed] = FORM.exec(secret) ?? [];
    const stored = trustId && (await this.#trusts.get(trustId));
    if (!stored) return undefined;
    const checks = { algorithms: ["HS256"], currentDate: new Date(this.#trusts.nowMs()) };
    const verified = await jwtVerify<Job>(signed!, this.#key(stored), checks).catch(() => undefined);
    if (!verified) return undefined;
    const job = verified.payload;
    // Every task stores it, and a `sub` is long.
    const digest = createHash("sha256")
      .update(JSON.stringify([trustId, job.sub]))
      .digest("base64url");
    return {
      trustId,
      identity: `job:${digest.slice(0, 22)}`,
      expiresAt: new Date(job.exp! * 1000).toISOString(),
      ...identityOf(stored.trust, job),
    };
  }

  /** The admin token is not in Redis, so a copy of Redis's data is not enough to forge a token. */
  #key({ salt }: StoredTrust): Uint8Array {
    return createHmac("sha256", this.#adminToken).update(salt).digest();
  }
}
