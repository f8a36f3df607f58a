import fc from "fast-check";
import { expect, test } from "vitest";
import { unmetClaim } from "../../src/protocol/claims.ts";
import { parseBody, TokenRequest, TrustRequest } from "../../src/protocol/index.ts";
import { matchesPattern } from "../../src/protocol/pattern.ts";

const GITHUB = "https://token.actions.githubusercontent.com";
const OWN = "https://git.example.com";
const read = (changes: object) =>
  parseBody(
    TrustRequest,
    JSON.stringify({
      name: "t",
      issuer: OWN,
      audience: "a",
      claims: { ref: "main" },
      role: "submit",
      ...changes,
    }),
  );

test("a pattern matches what the regular expression for it does", () => {
  const textOf = (...units: string[]) => fc.string({ unit: fc.constantFrom(...units), maxLength: 7 });
  fc.assert(
    fc.property(textOf("a", "b", "*"), textOf("a", "b"), (pattern, text) => {
      expect(matchesPattern(pattern, text)).toBe(new RegExp(`^${pattern.replaceAll("*", ".*")}$`).test(text));
    }),
    { seed: 1, numRuns: 5000 },
  );
});

test.each([{}, { sub: "*" }, { sub: " ** ", repository: "*/*" }, { sub: "repo:*" }, { aud: "a", iss: OWN }])(
  "the claims %j are refused for any issuer",
  (claims) => expect(() => read({ claims })).toThrow(/^claims would admit every job/),
);

test.each([
  { ref: "refs/heads/main" },
  { environment: "production", repository: "*" },
  { repository: "acme*" },
  { repository: "*/app" },
  { repository_owner: "acme*" },
  { repository_id: "1*" },
  { sub: "repo:*:ref:refs/heads/main" },
  { sub: "environment:production" },
  { job_workflow_ref: "acme/shared/.github/workflows/build.yml@*" },
])("the claims %j are refused for a public issuer alone", (claims) => {
  for (const issuer of [GITHUB, " HTTPS://GitLab.com/ "])
    expect(() => read({ issuer, claims })).toThrow(/^claims would admit strangers/);
  expect(read({ claims }).claims).toEqual(claims);
});

test.each([
  { repository: "acme/*" },
  { repository_owner: "acme", ref: "refs/heads/*" },
  { repository_owner_id: 65 },
  { sub: "repo:acme@65/*" },
  { sub: "project_path:acme/*:ref_type:branch:ref:main" },
  { namespace_path: "acme/*", ref_protected: true },
])("the claims %j name an owner", (claims) => {
  expect(Object.values(read({ issuer: GITHUB, claims }).claims).sort()).toEqual(
    Object.values(claims).map(String).sort(),
  );
});

test("an issuer is HTTPS or loopback, and a password in one is not echoed", () => {
  for (const issuer of ["http://127.0.0.1:1", "http://localhost:1/a", "http://[::1]:1"])
    expect(read({ issuer }).issuer).toBe(issuer);
  for (const issuer of [
    "http://git.example.com",
    "http://127.0.0.1.example.com",
    "gitlab.com",
    "file:///keys",
  ])
    expect(() => read({ issuer })).toThrow(/^issuer must be an HTTPS URL/);
  expect(() => read({ issuer: "https://me:hunter2@git.example.com" })).toThrow(
    /^issuer must have no user(?!.*hunter2)/,
  );
});

test("letter case counts in a branch, and not in a repository", () => {
  const patterns = { repository: "Acme/*", ref: "main" };
  expect(unmetClaim(patterns, { repository: "ACME/app", ref: "main" })).toBeUndefined();
  expect(unmetClaim(patterns, { repository: "acme/app", ref: "Main" })).toBe("ref");
  expect(unmetClaim(patterns, { repository: "acme-tools/app", ref: "main" })).toBe("repository");
});

test("a claim that is absent or an object fits nothing, and a list fits by any item", () => {
  for (const claims of [{}, { a: null }, { a: {} }, { a: [] }])
    expect(unmetClaim({ a: "*" }, claims)).toBe("a");
  expect(unmetClaim({ constructor: "*" }, {})).toBe("constructor");
  expect(unmetClaim({ a: "2", b: "true" }, { a: [1, 2], b: true })).toBeUndefined();
});

test("a limit that would do nothing is refused", () => {
  const token = (fields: object) => parseBody(TokenRequest, JSON.stringify({ name: "t", ...fields }));
  expect(() => token({ role: "submit", bots: "mac-*" })).toThrow(/^bots limits the role bot or admin/);
  expect(() => token({ role: "bot", bestPriority: 0 })).toThrow(/^bestPriority limits the role submit/);
  expect(() => read({ role: "read", ownerClaim: "ref" })).toThrow(/^ownerClaim limits the role submit/);
  expect(() => read({ owner: "a", ownerClaim: "ref" })).toThrow(/keep one/);
  expect(token({ role: "bot", owner: null, bots: " Mac-* " })).toEqual({
    name: "t",
    role: "bot",
    bots: "mac-*",
  });
});
