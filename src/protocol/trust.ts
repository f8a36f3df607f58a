import { z } from "zod";
import { checkClaimsFitIssuer, type ClaimPatterns, readClaims } from "./claims.ts";
import { duration, fields, label, pageOf, poolName, readBy, reading, time } from "./fields.ts";
import { Invalid } from "./invalid.ts";
import { LIMITS } from "./limits.ts";
import { isLoopback } from "./loopback.ts";
import { readLabel } from "./names.ts";
import { param, query } from "./query.ts";
import { checkLimitsFitRole, Identity, rightsFields } from "./token.ts";

/** A task's default timeout, and as long again for the queue. */
const DEFAULT_TOKEN_SECS = 12 * 3600;

/** People and issuers differ on whether a URL ends in a slash. */
export const withoutEndSlash = (url: string): string => (url.endsWith("/") ? url.slice(0, -1) : url);

function readIssuer(input: unknown): string {
  const text = readLabel(input);
  const url = URL.canParse(text) ? new URL(text) : undefined;
  // Not quoted, as it may hold a password.
  if (!url || !(url.protocol === "https:" || (url.protocol === "http:" && isLoopback(text))))
    throw new Invalid("must be an HTTPS URL, such as https://gitlab.com; plain HTTP is for loopback alone");
  if (url.username || url.password || url.search || url.hash)
    throw new Invalid("must have no user, query or fragment: give the `iss` claim of the jobs' tokens");
  return withoutEndSlash(url.origin + url.pathname);
}

const TrustFields = fields({
  name: poolName.describe("Unique. Its jobs are shown as this name, a colon and their `sub`."),
  issuer: readBy(readIssuer, { type: "string", format: "uri" }).describe("The `iss` of the jobs' tokens."),
  audience: label.describe("Their `aud`. The CLI and the client ask for the server's URL."),
  claims: readBy<ClaimPatterns, Record<string, string | number | boolean>>(readClaims, {
    type: "object",
    minProperties: 1,
    maxProperties: LIMITS.trustClaims,
    additionalProperties: { type: ["string", "integer", "boolean"] },
  }).describe("A value for each claim that a token must have. `*` stands for any characters."),
  ...rightsFields,
  ownerClaim: label.optional().describe("Takes `owner` from this claim, such as `repository`."),
  tokenSecs: duration({ minimum: 1, maximum: LIMITS.jobTokenSecs })
    .default(DEFAULT_TOKEN_SECS)
    .describe("How long an exchanged token lasts."),
});

function checkTrust(trust: z.output<typeof TrustFields>): z.output<typeof TrustFields> {
  checkClaimsFitIssuer(trust.claims, trust.issuer);
  if (trust.owner !== undefined && trust.ownerClaim !== undefined)
    throw new Invalid("cannot go with owner: keep one", ["ownerClaim"]);
  return checkLimitsFitRole(trust);
}

export const TrustRequest = TrustFields.transform(reading(checkTrust)).meta({
  examples: [
    {
      name: "acme",
      issuer: "https://token.actions.githubusercontent.com",
      audience: "https://muster.example.com",
      claims: { repository: "acme/*" },
      role: "submit",
      ownerClaim: "repository",
    },
  ],
});
export type TrustRequest = z.output<typeof TrustRequest>;
export type TrustInput = z.input<typeof TrustRequest>;

export const Trust = Identity.extend({
  id: z.string(),
  issuer: z.string(),
  audience: z.string(),
  claims: z.record(z.string(), z.string()),
  ownerClaim: z.string().optional(),
  tokenSecs: z.number(),
  createdAt: time,
});
export type Trust = z.output<typeof Trust>;

export const TrustPage = pageOf(Trust);
export type TrustPage = z.output<typeof TrustPage>;

export const ExchangeQuery = query({
  trust: param(poolName.optional()).describe("The trust to use; else the narrowest that admits the job."),
});

export const ExchangedToken = Identity.extend({
  token: z.string().describe("The secret."),
  expiresAt: time,
});
export type ExchangedToken = z.output<typeof ExchangedToken>;
