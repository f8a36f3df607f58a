import { UnsecuredJWT } from "jose";
import { describe, expect, onTestFinished, test } from "vitest";
import { AUDIENCE, githubJob, newKey, startIssuer } from "../support/issuer.ts";
import { as, expectProblem, sharedMuster } from "./support.ts";

const muster = sharedMuster();
let trusts = 0;

async function trusting(fields: object = {}) {
  const issuer = await startIssuer(() => muster.clock.nowMs);
  onTestFinished(issuer.close);
  const request = {
    issuer: issuer.url,
    audience: AUDIENCE,
    claims: { repository: "acme/*" },
    role: "submit",
  };
  const addTrust = async (more: object) =>
    (await muster.post("/v1/trusts", { name: `trust${++trusts}`, ...request, ...more })).body;
  const send = (token: string, query = "") =>
    muster.post(`/v1/tokens/exchange${query}`, undefined, { token });
  const exchange = async (claims?: object, query?: string) => send(await issuer.sign(claims), query);
  return { issuer, trust: await addTrust(fields), addTrust, send, exchange };
}

describe("an exchanged token", () => {
  test("has its trust's rights on every server, until it expires", async () => {
    const limits = { bestPriority: 50, maxWaiting: 9 };
    const { trust, exchange } = await trusting({ pools: ["CI"], ownerClaim: "repository", ...limits });
    const { body, headers } = await exchange(githubJob("acme/App"));
    expect(headers["cache-control"]).toBe("no-store");
    const other = await muster.addServer();
    await muster.advance(12 * 3600 - 1);
    expect((await other.get("/v1/whoami", { token: body.token })).body).toEqual({
      name: `${trust.name}:repo:acme/App:ref:refs/heads/main`,
      role: "submit",
      pools: ["ci"],
      owner: "acme/app",
      ...limits,
    });
    await muster.advance(1);
    expect(Date.parse(body.expiresAt)).toBe(muster.clock.nowMs);
    for (const server of [muster, other])
      expectProblem(await server.get("/v1/whoami", { token: body.token }), 401, "unauthenticated");
    await other.stop();
  });

  test("is not stored, and cannot be altered", async () => {
    const { exchange } = await trusting();
    const keysBefore = await muster.redis.call("DBSIZE");
    const [mine, theirs] = [
      (await exchange()).body.token,
      (await exchange(githubJob("acme/other"))).body.token,
    ];
    expect(await muster.redis.call("DBSIZE")).toBe(keysBefore);
    expect((await muster.get("/v1/tokens")).body.items).toEqual([]);
    const token = mine.replace(mine.split(".")[1], theirs.split(".")[1]);
    expectProblem(await muster.get("/v1/whoami", { token }), 401, "unauthenticated");
  });

  test("ends with its trust, also under a parked poll, and does not return with the name", async () => {
    const { trust, addTrust, exchange } = await trusting({ role: "bot" });
    const { token } = (await exchange()).body;
    const other = await muster.addServer();
    const poll = other.post("/v1/poll", { bot: "b", pool: "ends", waitSecs: 300 }, { token });
    await other.parked(1);
    expect((await muster.del(`/v1/trusts/${trust.name.toUpperCase()}`)).status).toBe(204);
    expectProblem(await exchange(), 401, "unauthenticated", /No trust has the issuer/);
    await addTrust({ name: trust.name, role: "bot" });
    for (const reply of [await poll, await muster.get("/v1/whoami", { token })])
      expectProblem(reply, 401, "unauthenticated");
    await other.stop();
  });

  test("cannot make a token that outlives the trust, nor a limited admin shed its limits", async () => {
    const { exchange } = await trusting({ role: "admin" });
    for (const options of [
      { token: (await exchange()).body.token },
      await as(muster, "admin", { owner: "o" }),
    ]) {
      const reply = await muster.post("/v1/tokens", { name: "n", role: "admin" }, options);
      expectProblem(reply, 403, "forbidden", /may not manage tokens or trusts/);
      expect((await muster.patch("/v1/pools/theirs", { paused: true }, options)).status).toBe(200);
    }
  });
});

describe("an exchange", () => {
  test("refuses a token that is not a valid one for this server", async () => {
    const { issuer, send, exchange } = await trusting();
    const now = muster.clock.nowMs / 1000;
    const stranger = { ...(await newKey()), jwk: issuer.keys[0]!.jwk };
    const unsigned = new UnsecuredJWT({ iss: issuer.url, aud: AUDIENCE, exp: now + 60, ...githubJob() });
    for (const [reply, detail] of [
      [await exchange({ exp: now - 61 }), /has expired/],
      [await exchange({ exp: undefined }), /"exp"/],
      [await exchange({ nbf: now + 120 }), /"nbf"/],
      [await exchange({ sub: undefined }), /"sub"/],
      [await exchange({ aud: "https://vault.example.com" }), /audience "https:\/\/vault/],
      [await exchange({ aud: undefined }), /audience/],
      [await exchange({ iss: `${issuer.url}/other` }), /No trust has the issuer/],
      [await send(await issuer.sign({}, stranger)), /not signed by a key of its issuer/],
      [await send(unsigned.encode()), /not signed by a key of its issuer/],
      [await send(muster.token), /takes the OIDC token/],
    ] as const)
      expectProblem(reply, 401, "unauthenticated", detail);
    expect(issuer.requests).toEqual(["/.well-known/openid-configuration", "/keys"]);
    expectProblem(await muster.get("/v1/whoami", { token: await issuer.sign() }), 401, "unauthenticated");
    expect((await exchange({ aud: ["other", `${AUDIENCE.toUpperCase()}:443/`], exp: now - 30 })).status).toBe(
      200,
    );
  });

  test("tells a stranger's job nothing of the trusts, and logs the claim but no token", async () => {
    const { issuer, trust, send, exchange } = await trusting({ ownerClaim: "environment" });
    const token = await issuer.sign(githubJob("acme-tools/app"));
    const reply = await send(token);
    expectProblem(reply, 403, "forbidden", /repo:acme-tools\/app/);
    expect(reply.text).not.toMatch(/acme\/|trust\d/);
    expectProblem(await exchange(), 403, "forbidden");
    const good = await exchange({ environment: "prod" });
    const unmet = muster.logs.flatMap((line) => JSON.parse(line).unmet ?? []);
    expect(unmet.filter((each) => each.trust === trust.name)).toMatchObject([
      { claim: "repository", value: "acme-tools/app" },
      { claim: "environment" },
    ]);
    for (const secret of [token, good.body.token])
      expect(muster.logs.join()).not.toContain(secret.slice(-30));
  });

  test("takes the narrowest trust that admits the job, or the one that it names", async () => {
    const { trust, addTrust, exchange } = await trusting({ bestPriority: 100 });
    await addTrust({ claims: { repository: "acme/app" }, bestPriority: 50 });
    const main = await addTrust({
      claims: { repository: "acme/*", ref: "refs/heads/main" },
      bestPriority: 0,
    });
    const best = async (job: object, query?: string) => (await exchange(job, query)).body.bestPriority;
    expect(await best(githubJob("acme/app"))).toBe(0);
    expect(await best(githubJob("acme/app", "refs/heads/fix"))).toBe(50);
    expect(await best(githubJob("acme/web", "refs/heads/fix"))).toBe(100);
    expect(await best(githubJob("acme/app"), `?trust=${trust.name}`)).toBe(100);
    expectProblem(await exchange({ ref: "refs/heads/fix" }, `?trust=${main.name}`), 403, "forbidden");
  });

  test("follows a rotation of keys at once, with one fetch for a crowd", async () => {
    const { issuer, send, exchange } = await trusting();
    const old = issuer.keys[0]!;
    expect((await exchange()).status).toBe(200);
    issuer.keys.unshift(await newKey());
    const crowd = await Promise.all(Array.from({ length: 20 }, () => exchange()));
    expect(crowd.map(({ status }) => status)).toEqual(Array(20).fill(200));
    expect(issuer.requests.filter((path) => path === "/keys")).toHaveLength(2);
    issuer.keys.pop();
    await muster.advance(600);
    expectProblem(await send(await issuer.sign({}, old)), 401, "unauthenticated");
  });

  test("asks the caller to return while the issuer is down", async () => {
    const { issuer, exchange } = await trusting();
    issuer.isDown = true;
    expectProblem(await exchange(), 503, "issuer_unavailable", /HTTP 502/);
    issuer.isDown = false;
    expect((await exchange()).status).toBe(200);
  });

  test.each([
    [{ issuer: "https://other.example.com" }, /another issuer/],
    [{ jwks_uri: "file:///keys" }, /jwks_uri/],
    [{ padding: "x".repeat(2 ** 20) }, /over 1 MiB/],
  ])("believes no faulty discovery document (%#)", async (changes, detail) => {
    const { issuer, exchange } = await trusting();
    Object.assign(issuer.discovery, changes);
    expectProblem(await exchange(), 503, "issuer_unavailable", detail);
  });
});

test("trusts are listed without their salt, and have unique names", async () => {
  const { trust, addTrust } = await trusting();
  const { text, body } = await muster.get("/v1/trusts");
  expect(body.items).toContainEqual(trust);
  expect(text).not.toContain("salt");
  expect(await addTrust({ name: ` ${trust.name.toUpperCase()}` })).toMatchObject({ code: "wrong_state" });
  expect((await muster.del(`/v1/trusts/${trust.id}`)).status).toBe(204);
  expectProblem(await muster.del(`/v1/trusts/${trust.name}`), 404, "not_found");
});
