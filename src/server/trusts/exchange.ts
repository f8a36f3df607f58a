import { decodeJwt, errors, type JWTPayload, jwtVerify } from "jose";
import type { Logger } from "pino";
import { Outbound } from "../../outbound/outbound.ts";
import { unmetClaim } from "../../protocol/claims.ts";
import { type ExchangedToken, Problem, type Trust, withoutEndSlash } from "../../protocol/index.ts";
import { show } from "../../protocol/invalid.ts";
import { name } from "../../protocol/fields.ts";
import type { StoredTrust, TrustStore } from "../../store/trusts.ts";
import type { ExchangedTokens } from "./exchanged-tokens.ts";
import { IssuerKeys } from "./issuer-keys.ts";

const CLOCK_TOLERANCE_SECS = 60;
/** It goes into the exchanged token, which must fit a header. */
const MOST_SUB_CHARS = 1024;

type JobClaims = JWTPayload & { sub: string };

const refused = (detail: string): Problem => new Problem("unauthenticated", detail);

function unprovedIssuer(jobToken: string): string {
  try {
    return withoutEndSlash(String(decodeJwt(jobToken).iss));
  } catch {
    throw refused("This route takes the OIDC token that a CI system gives its job, and that is not one.");
  }
}

function verifyingProblem(error: unknown): Problem {
  if (error instanceof Problem) return error;
  if (error instanceof errors.JWTExpired) return refused("The job's token has expired: get a new one.");
  if (error instanceof errors.JWTClaimValidationFailed)
    return refused(`The job's token has no valid "${error.claim}" claim.`);
  return refused("The job's token is not signed by a key of its issuer.");
}

/** An audience is mostly a server's URL, which has many spellings. */
const oneSpelling = (audience: string): string =>
  /^https?:/i.test(audience) && URL.canParse(audience) ? withoutEndSlash(new URL(audience).href) : audience;

const isAudience = ({ audience }: Trust, { aud }: JobClaims): boolean =>
  [aud].flat().some((each) => typeof each === "string" && oneSpelling(each) === oneSpelling(audience));

const ownerOf = ({ ownerClaim }: Trust, claims: JobClaims): string | undefined =>
  ownerClaim &&
  name.safeParse(typeof claims[ownerClaim] === "number" ? `${claims[ownerClaim]}` : claims[ownerClaim]).data;

/** The claim that keeps a trust from admitting a job. */
const obstacle = (trust: Trust, claims: JobClaims): string | undefined =>
  unmetClaim(trust.claims, claims) ?? (ownerOf(trust, claims) ? undefined : trust.ownerClaim);

function narrowestFirst({ trust: a }: StoredTrust, { trust: b }: StoredTrust): number {
  const count = ({ claims }: Trust): number => Object.keys(claims).length;
  const fixedChars = ({ claims }: Trust): number => Object.values(claims).join("").replaceAll("*", "").length;
  return count(b) - count(a) || fixedChars(b) - fixedChars(a) || (a.name < b.name ? -1 : 1);
}

/** Gives a token of Muster's for a CI job's OIDC token. */
export class Exchange {
  readonly #trusts: TrustStore;
  readonly #tokens: ExchangedTokens;
  readonly #log: Logger;
  readonly #outbound = new Outbound();
  readonly #keys = new Map<string, IssuerKeys>();

  constructor(trusts: TrustStore, tokens: ExchangedTokens, log: Logger) {
    this.#trusts = trusts;
    this.#tokens = tokens;
    this.#log = log;
  }

  async exchange(jobToken: string, trustName?: string): Promise<ExchangedToken> {
    const issuer = unprovedIssuer(jobToken);
    // Only an issuer that an admin has named is ever asked for its keys.
    const ofIssuer = (await this.#trusts.all()).filter(({ trust }) => trust.issuer === issuer);
    if (ofIssuer.length === 0)
      throw refused(`No trust has the issuer ${show(issuer)}: an admin adds one with "muster trust create".`);
    const claims = await this.#verify(jobToken, issuer);

    const addressed = ofIssuer.filter(({ trust }) => isAudience(trust, claims));
    if (addressed.length === 0)
      throw refused(
        `No trust has the audience ${show([claims.aud].flat()[0])}: ask the CI system for a token with a trust's audience.`,
      );
    const offered = addressed.filter(({ trust }) => trust.name === (trustName ?? trust.name));
    const [chosen] = offered.filter(({ trust }) => !obstacle(trust, claims)).sort(narrowestFirst);
    if (!chosen) throw this.#notAdmitted(offered, claims, trustName);

    this.#log.info({ trust: chosen.trust.name, sub: claims.sub, jti: claims.jti }, "exchangeToken");
    return this.#tokens.issue(chosen, { sub: claims.sub, owner: ownerOf(chosen.trust, claims) });
  }

  close(): void {
    this.#outbound.destroy();
  }

  async #verify(jobToken: string, issuer: string): Promise<JobClaims> {
    const nowMs = (): number => this.#trusts.nowMs();
    if (!this.#keys.has(issuer)) this.#keys.set(issuer, new IssuerKeys(issuer, this.#outbound, nowMs));
    const { payload } = await jwtVerify(jobToken, this.#keys.get(issuer)!.find, {
      requiredClaims: ["exp"],
      clockTolerance: CLOCK_TOLERANCE_SECS,
      currentDate: new Date(nowMs()),
    }).catch((error) => Promise.reject(verifyingProblem(error)));
    const { sub } = payload;
    if (typeof sub === "string" && sub !== "" && sub.length <= MOST_SUB_CHARS) return { ...payload, sub };
    throw refused(`The job's token needs a "sub" claim of up to ${MOST_SUB_CHARS} characters.`);
  }

  /** Any stranger's job gets this far, so what the trusts ask for goes to the log alone. */
  #notAdmitted(offered: StoredTrust[], claims: JobClaims, trustName: string | undefined): Problem {
    const unmet = offered.slice(0, 20).map(({ trust }) => {
      const claim = obstacle(trust, claims)!;
      return { trust: trust.name, claim, value: claims[claim] };
    });
    this.#log.info({ sub: claims.sub, unmet }, "no trust admits a job");
    return new Problem(
      "forbidden",
      `No trust${trustName ? ` named "${trustName}"` : ""} admits the job ${JSON.stringify(claims.sub)}: the server's log names the claim that does not fit.`,
    );
  }
}
