import { pino } from "pino";
import { expect, test } from "vitest";
import { type AuditEntry, LIMITS } from "../../src/protocol/index.ts";
import { ROUTES } from "../../src/server/routes/index.ts";
import { AuditLog } from "../../src/store/audit-log.ts";
import { connectRedis } from "../../src/store/connection.ts";
import { as, expectProblem, makeToken, ownMuster, runningTask } from "./support.ts";

const actionsOf = ({ body }: { body: { items: AuditEntry[] } }) => body.items.map(({ action }) => action);

test("every action of an operator is recorded with who did it, for every server, with no secret", async () => {
  const muster = await ownMuster();
  const { id: tokenId, token } = await makeToken(muster, "admin", { name: "Release manager" });
  const act = async (method: string, path: string, body?: object) =>
    (await muster.send(method, `/v1${path}`, body, { token })).body;
  const pool = "ci";
  const { bot } = await runningTask(muster, { pool });
  const { id } = (await muster.post("/v1/tasks", { pool, name: "hunter2", payload: "hunter2" })).body;
  await act("PATCH", `/tasks/${id}`, { priority: 1 });
  await act("POST", `/tasks/${id}/cancel`);
  await act("POST", `/tasks/${id}/retry`);
  await act("POST", "/tasks/cancel", { pool, tags: { a: "b" } });
  await act("DELETE", `/tasks/${id}`);
  await act("POST", `/bots/${bot}/drain?pool=ci`, { reason: "disk" });
  await act("POST", `/bots/${bot}/resume?pool=ci`);
  await act("DELETE", `/bots/${bot}?pool=ci`);
  const secret = btoa("hunter2".repeat(4));
  await act("PATCH", "/pools/hooks", { webhook: { url: `${muster.url}/hunter2`, secret } });
  await act("DELETE", "/pools/hooks");
  const made = await act("POST", "/tokens", { name: "n", role: "read" });
  await act("DELETE", `/tokens/${made.id}`);
  await act("POST", "/trusts", {
    name: "t",
    issuer: muster.url,
    audience: "a",
    claims: { a: "b" },
    role: "read",
  });
  await act("DELETE", "/trusts/t");
  await act("DELETE", "/trusts/refused");

  const reply = await (await muster.addServer()).get("/v1/audit?by=release%20MANAGER");
  expect(actionsOf(reply).sort()).toEqual(ROUTES.flatMap(({ id, audit }) => (audit ? [id] : [])).sort());
  expect(reply.body.items.at(-1)).toMatchObject({
    at: "2030-01-01T00:00:00.000Z",
    by: "Release manager",
    tokenId,
    action: "moveTask",
    pool,
    details: { task: id, priority: 1 },
  });
  for (const hidden of ["hunter2", secret, made.token]) expect(reply.text).not.toContain(hidden);
});

test("it is filtered and paged, and an admin of some pools sees only those", async () => {
  const muster = await ownMuster();
  const [ofA, submitter] = [await as(muster, "admin", { pools: ["a"] }), await as(muster, "submit")];
  for (const pool of ["a", "b"]) {
    await muster.advance(3600);
    await muster.patch(`/v1/pools/${pool}`, { paused: true });
    await muster.post("/v1/tasks/cancel", { pool, tags: { a: "b" } }, submitter);
  }
  const ids = async (query: string, options?: object) =>
    (await muster.get(`/v1/audit?${query}`, options)).body.items.map(({ id }: AuditEntry) => id);
  expect(await ids("")).toEqual([6, 5, 4, 3, 2, 1]);
  expect(await ids("pool=B")).toEqual([6, 5]);
  expect(await ids("action=PATCHPOOL")).toEqual([5, 3]);
  expect(await ids("since=2030-01-01T02:00:00+01:00&until=2030-01-01t02:00:00z")).toEqual([4, 3]);
  expect(await ids("until=2030-01-01")).toEqual([]);
  expect(await ids("", ofA)).toEqual([4, 3]);
  const { nextCursor } = (await muster.get("/v1/audit?limit=3")).body;
  expect((await muster.get(`/v1/audit?limit=3&cursor=${nextCursor}`)).body).toMatchObject({
    items: [{ id: 3 }, { id: 2 }, { id: 1 }],
    nextCursor: null,
  });
  expectProblem(
    await muster.get("/v1/audit?since=2030-02-30"),
    400,
    "invalid_request",
    /^since must be a time/,
  );
});

test("it is bounded, and a submitter cannot push out what admins did", async () => {
  const muster = await ownMuster({ realTime: true });
  const costs = Object.fromEntries(Array.from({ length: 1000 }, (_, index) => [`kind-${index}`, 1]));
  await muster.patch("/v1/pools/a", { costs });
  const redis = await connectRedis({ url: muster.redis.url, log: pino({ enabled: false }) });
  const log = new AuditLog(redis, "muster");
  const action = { by: "ci", tokenId: null, action: "cancelTask", pool: "a", details: {} };
  await Promise.all(Array.from({ length: LIMITS.auditEntries + 5 }, () => log.append("submitters", action)));
  const kept = [];
  for await (const entry of log.entries()) kept.push(entry);
  await redis.close();
  expect(kept.map(({ id }) => id)).toEqual([
    ...Array.from({ length: 10_000 }, (_, index) => 10_006 - index),
    1,
  ]);
  expect(kept.at(-1)).toMatchObject({ action: "patchPool", details: { patch: "(too long to keep)" } });
  expect(Math.abs(Date.parse(kept[0]!.at) - Date.now())).toBeLessThan(60_000);
});
