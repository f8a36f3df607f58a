import { Invalid, show } from "./invalid.ts";
import { LIMITS } from "./limits.ts";
import { readLabel, readMap } from "./names.ts";
import { matchesPattern } from "./pattern.ts";

/** A pattern for each claim that a job's token must have. */
export type ClaimPatterns = Record<string, string>;

/** Anybody can run a job here, on a branch and in an environment of any name. */
const PUBLIC_ISSUERS = ["https://token.actions.githubusercontent.com", "https://gitlab.com"];
/** GitHub and GitLab ignore letter case in these. In a branch's name it matters. */
const PATH_CLAIMS = ["repository", "repository_owner", "project_path", "namespace_path"];
const ID_CLAIMS = ["repository_id", "repository_owner_id", "enterprise_id", "project_id", "namespace_id"];
const OWNER_CLAIMS = [...PATH_CLAIMS, ...ID_CLAIMS, "enterprise", "workflow_ref", "sub"];
const SAME_FOR_EVERY_JOB = ["iss", "aud"];
const START_OF_EVERY_SUB = /^(repo|project_path):/;

export function readClaims(input: unknown): ClaimPatterns {
  const claims = readMap(input, {
    mostKeys: LIMITS.trustClaims,
    readKey: readLabel,
    readValue: (value) =>
      readLabel(Number.isSafeInteger(value) || typeof value === "boolean" ? String(value) : value),
  });
  const narrows = ([claim, pattern]: [string, string]): boolean =>
    !SAME_FOR_EVERY_JOB.includes(claim) && /[\p{L}\p{N}]/u.test(pattern.replace(START_OF_EVERY_SUB, ""));
  if (Object.entries(claims).some(narrows)) return claims;
  throw new Invalid('would admit every job of the issuer: name yours, as in {"repository": "acme/*"}');
}

/** `acme/*` names an owner. `acme*` does not, as anybody may register acme-tools. */
function namesOwner([claim, pattern]: [string, string]): boolean {
  if (!OWNER_CLAIMS.includes(claim)) return false;
  if (claim === "sub" && !START_OF_EVERY_SUB.test(pattern)) return false;
  return !pattern.includes("*") || /^[^*]+[/@]/.test(pattern);
}

export function checkClaimsFitIssuer(claims: ClaimPatterns, issuer: string): void {
  if (!PUBLIC_ISSUERS.includes(issuer) || Object.entries(claims).some(namesOwner)) return;
  const example = issuer.includes("gitlab") ? "project_path" : "repository";
  throw new Invalid(
    `would admit strangers' jobs on ${show(issuer)}: name the owner in full, as in {"${example}": "acme/*"}`,
    ["claims"],
  );
}

function fits(claim: string, pattern: string, value: unknown): boolean {
  if (!["string", "number", "boolean"].includes(typeof value)) return false;
  const fold = (text: string): string =>
    PATH_CLAIMS.includes(claim) ? text.replace(/[A-Z]/g, (letter) => letter.toLowerCase()) : text;
  return matchesPattern(fold(pattern), fold(String(value)));
}

/** The first claim that does not fit. Of a claim that is a list, any item may. */
export const unmetClaim = (patterns: ClaimPatterns, claims: Record<string, unknown>): string | undefined =>
  Object.keys(patterns).find(
    (claim) => ![claims[claim]].flat().some((value) => fits(claim, patterns[claim]!, value)),
  );
