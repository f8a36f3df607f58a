import { expect, onTestFinished, test, vi } from "vitest";
import { findJobToken } from "../../src/client/job-token.ts";
import { connect, MusterClient } from "../../src/client/index.ts";
import { nodeTransport } from "../../src/client/node-transport.ts";
import { scratchDirectory } from "../bot/processes.ts";
import { ownMuster } from "../server/support.ts";
import { AUDIENCE, startIssuer } from "../support/issuer.ts";
import { makeCertificate } from "../support/network.ts";
import { spawnServer } from "../support/process.ts";
import { useFarm } from "./farm.ts";

const newFarm = useFarm();

async function ownIssuer(...args: Parameters<typeof startIssuer>) {
  const issuer = await startIssuer(...args);
  onTestFinished(issuer.close);
  return issuer;
}

test("a trust is made, used by a job with no token, shown in the audit log and deleted", async () => {
  const { muster, json, start, server, pool } = newFarm();
  const issuer = await ownIssuer();
  const flags = ["--issuer", issuer.url, "--audience", server.url, "--role", "Submit", "--max-waiting", "5"];
  expect((await muster("trust", "create", "Acme", ...flags, "-c", "repository=*")).stderr).toContain(
    "every job",
  );
  await muster(
    "trust",
    "create",
    "Acme",
    ...flags,
    "-c",
    "repository = acme/*",
    "--owner-claim",
    "repository",
  );
  expect((await muster("trust", "list")).stdout).toMatch(
    /^acme .* submit +all +ownerClaim=repository maxWaiting=5 +repository=acme\/\*$/m,
  );

  const asJob = (env: object) =>
    start(["cancel", "--tag", "a=b"], {
      env: { MUSTER_TOKEN: "", MUSTER_DATA_DIR: scratchDirectory(), ...env },
    }).ended;
  expect((await asJob(issuer.githubEnv)).code).toBe(0);
  expect((await asJob({ MUSTER_ID_TOKEN: `${await issuer.sign({ aud: server.url })}\r\n` })).code).toBe(0);
  for (const [env, message] of [
    [{ ...issuer.githubEnv, MUSTER_AUDIENCE: "other" }, 'audience "other"'],
    [{ ...issuer.githubEnv, MUSTER_TRUST: "other" }, 'No trust named "other"'],
    [{ ...issuer.githubEnv, ACTIONS_ID_TOKEN_REQUEST_TOKEN: "old" }, "GitHub gave no OIDC token"],
    [{ GITHUB_ACTIONS: "true" }, "id-token: write"],
  ] as const)
    expect(await asJob(env)).toMatchObject({ code: 1, stderr: expect.stringContaining(message) });

  expect((await muster("audit", "--since", "1h", "-n", "1")).stdout).toMatch(
    new RegExp(`Z  acme:repo:acme/app:ref:refs/heads/main  cancelTasks  ${pool}  tags=\\{"a":"b"\\}`),
  );
  expect(await json("audit", "--until", "1h ago")).toEqual([]);
  expect((await muster("trust", "delete", "acme")).stdout).toBe("Deleted acme.\n");
  expect(await json("audit", "--by", "admin")).toMatchObject([
    { action: "deleteTrust" },
    { action: "createTrust" },
  ]);
});

test("a token's limits are set and listed", async () => {
  const { muster } = newFarm();
  const limits = ["--best-priority", "0", "--requests-per-sec", "2.5", "--bots", "Mac-*"];
  await muster("token", "create", "limited", "--role", "admin", ...limits);
  expect((await muster("token", "list")).stdout).toContain("bestPriority=0 requestsPerSec=2.5 bots=mac-*");
});

test("tasks show who submitted and canceled them, and are listed by who and when", async () => {
  const { muster, json, start, submit, client, pool } = newFarm();
  const { token } = await client.createToken({ name: "Nightly", role: "submit", owner: "web" });
  await submit();
  const run = start(["run", "--", "true"], { env: { MUSTER_TOKEN: token } });
  await run.prints("has waited");
  const [{ id }, ...others] = await json(
    "tasks",
    "--submitted-by",
    "Nightly",
    "--owner",
    "Web",
    "--since",
    "1h",
  );
  expect(others).toEqual([]);
  expect(await json("tasks", "--until", "1h")).toEqual([]);
  await muster("cancel", id, "--reason", "wrong\u001b[2J branch");
  const told = "by admin: wrong\\u001b[2J branch";
  expect((await run.ended).stderr).toContain(`${id} canceled: on request ${told}`);
  const { stdout } = await muster("tasks", id);
  expect(stdout).toMatch(/^submitted by +Nightly$/m);
  expect(stdout).toContain(told);
  const tagged = await submit({ pool, tags: { a: "b" } });
  await muster("cancel", "--tag", "a=b", "--reason", "old");
  expect((await client.getTask(tagged)).cancel).toMatchObject({ by: "admin", reason: "old" });
});

test("the flaky bot is found by sorting", async () => {
  const { muster, submit, client, pool } = newFarm();
  for (const [bot, outcome] of [
    ["a", "succeeded"],
    ["b", "failed"],
    ["b", "succeeded"],
  ] as const) {
    await submit();
    const { tasks } = await client.poll({ bot, pool, version: `1.${bot}` });
    await client.finish(tasks[0]!.lease, { outcome });
  }
  expect((await muster("bots", "--sort", "Failures")).stdout).toMatch(
    /\nb .* 1\/2 +1\.b .*\na .* 0\/1 +1\.a /,
  );
  expect((await muster("bots", "b")).stdout).toMatch(/^latest outcomes +succeeded failed$/m);
});

test("an HTTPS issuer is believed only with a certificate that the server trusts", async () => {
  const [known, unknown] = [makeCertificate(scratchDirectory()), makeCertificate(scratchDirectory())];
  const server = await spawnServer({ env: { NODE_EXTRA_CA_CERTS: known.cert } });
  onTestFinished(async () => void (await server.stop()));
  async function jobOf(name: string, tls: typeof known) {
    const issuer = await ownIssuer(Date.now, tls);
    const claims = { repository: "acme/*" };
    await connect(server).createTrust({ name, issuer: issuer.url, audience: AUDIENCE, claims, role: "read" });
    return connect({ url: server.url, token: { get: () => issuer.sign() }, retrySecs: 0 }).whoami();
  }
  expect(await jobOf("known", known)).toMatchObject({ role: "read" });
  await expect(jobOf("unknown", unknown)).rejects.toThrow(/cannot get the keys.*certificate/);
});

async function trustingMuster() {
  const muster = await ownMuster();
  const issuer = await ownIssuer(() => muster.clock.nowMs);
  const trust = { name: "t", issuer: issuer.url, audience: muster.url, claims: { repository: "acme/*" } };
  await muster.post("/v1/trusts", { ...trust, role: "submit", tokenSecs: "1h" });
  return { muster, issuer, asked: () => issuer.requests.filter((path) => path === "/token").length };
}

test("the client exchanges once for all its calls, again when its token ends, and not for ever", async () => {
  const { muster, issuer, asked } = await trustingMuster();
  onTestFinished(() => void vi.unstubAllEnvs());
  for (const [name, value] of Object.entries({ ...issuer.githubEnv, MUSTER_TOKEN: "" }))
    vi.stubEnv(name, value);
  const client = connect({ url: muster.url });
  const crowd = () => Promise.all(Array.from({ length: 10 }, () => client.submit({ payload: "mine" })));
  const [first] = await crowd();
  expect(asked()).toBe(1);
  await muster.advance(3600);
  await crowd();
  expect(asked()).toBe(2);
  expect((await client.getTask(first!.id)).payload).toBe("mine");
  await muster.del("/v1/trusts/t");
  await expect(client.whoami()).rejects.toThrow(/No trust has the issuer/);
  expect(asked()).toBe(3);
});

test("the client rides out an outage of the issuer, even for a call that it never repeats", async () => {
  const { muster, issuer, asked } = await trustingMuster();
  const { id } = (await muster.post("/v1/tasks", {})).body;
  await muster.post(`/v1/tasks/${id}/cancel`);
  issuer.isDown = true;
  const client = new MusterClient({ url: muster.url, token: findJobToken(issuer.githubEnv, nodeTransport)! });
  const retried = client.retryTask(id);
  await expect.poll(asked).toBeGreaterThan(1);
  issuer.isDown = false;
  expect(await retried).toMatchObject({ retryOf: id });
});
