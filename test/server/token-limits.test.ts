import { describe, expect, onTestFinished, test } from "vitest";
import { AUDIENCE, githubJob, startIssuer } from "../support/issuer.ts";
import { as, expectProblem, sharedMuster } from "./support.ts";

const muster = sharedMuster();
let made = 0;

async function fromTrust(role: string, limits: object) {
  const issuer = await startIssuer(() => muster.clock.nowMs);
  onTestFinished(issuer.close);
  const trust = {
    name: `t${++made}`,
    issuer: issuer.url,
    audience: AUDIENCE,
    claims: { repository: "acme/*" },
  };
  await muster.post("/v1/trusts", { ...trust, role, ...limits });
  return async (repository?: string) => {
    const token = await issuer.sign(githubJob(repository));
    return { token: (await muster.post("/v1/tokens/exchange", undefined, { token })).body.token as string };
  };
}

/** A pool of its own, and every route by which a token makes a task in it. */
function newPool() {
  const pool = `pool${++made}`;
  const submit = (task: object, options?: object) => muster.post("/v1/tasks", { pool, ...task }, options);
  async function ended(task: object) {
    const { id } = (await submit(task)).body;
    await muster.post(`/v1/tasks/${id}/cancel`);
    return id;
  }
  const routes = {
    submit,
    batch: (task: object, options: object) =>
      muster.post("/v1/tasks/batch", { tasks: [{ pool, ...task }] }, options),
    retry: async (task: object, options: object) =>
      muster.post(`/v1/tasks/${await ended(task)}/retry`, {}, options),
  };
  const waiting = async () =>
    (await muster.get(`/v1/tasks?pool=${pool}`)).body.items.filter(
      ({ endedAt }: { endedAt: unknown }) => !endedAt,
    );
  return { pool, submit, routes, waiting };
}

describe.each([
  ["a stored token", (role: string, limits: object) => as(muster, role, limits)],
  ["an exchanged token", async (role: string, limits: object) => (await fromTrust(role, limits))()],
])("%s", (_kind, tokenWith) => {
  test("gives its owner to a task by any route", async () => {
    const options = await tokenWith("submit", { owner: " Web " });
    const { routes, waiting } = newPool();
    for (const make of Object.values(routes))
      for (const task of [{}, { owner: "other" }]) expect((await make(task, options)).status).toBe(201);
    expect(await waiting()).toMatchObject(Array(6).fill({ owner: "web" }));
  });

  test("gets no better priority, and not the front, by any route", async () => {
    const options = await tokenWith("submit", { bestPriority: 50 });
    const { submit, routes, waiting } = newPool();
    const { id } = (await submit({ priority: 50 }, options)).body;
    for (const better of [{ priority: 49 }, { priority: 200, front: true }]) {
      for (const make of [routes.submit, routes.batch])
        expectProblem(await make(better, options), 403, "forbidden");
      expectProblem(await muster.patch(`/v1/tasks/${id}`, better, options), 403, "forbidden");
    }
    expectProblem(await routes.retry({ priority: 49 }, options), 403, "forbidden");
    expect(await waiting()).toMatchObject([{ id, priority: 50 }]);
  });

  test("gets no better priority by retrying the dependency of such a task", async () => {
    const options = await tokenWith("submit", { bestPriority: 50 });
    const { submit, waiting } = newPool();
    const { id } = (await submit({})).body;
    await submit({ priority: 0, dependsOn: [id] });
    await muster.post(`/v1/tasks/${id}/cancel`);
    expectProblem(
      await muster.post(`/v1/tasks/${id}/retry`, { dependents: true }, options),
      403,
      "forbidden",
    );
    expect(await waiting()).toEqual([]);
  });

  test("does not reach the default priority by leaving it out", async () => {
    const options = await tokenWith("submit", { bestPriority: 150 });
    const { submit, waiting } = newPool();
    await submit({}, options);
    expectProblem(await submit({ priority: 100 }, options), 403, "forbidden", /150 or more/);
    const { id } = (await submit({ priority: 200 }, options)).body;
    await muster.patch(`/v1/tasks/${id}`, { priority: null }, options);
    expect(await waiting()).toMatchObject([{ priority: 150 }, { priority: 150 }]);
  });

  test("has no more than maxWaiting by any route, and holds up no other", async () => {
    const options = await tokenWith("submit", { maxWaiting: 2 });
    const { pool, submit, routes, waiting } = newPool();
    const three = { tasks: Array(3).fill({ pool }) };
    expectProblem(await muster.post("/v1/tasks/batch", three, options), 429, "pool_full");
    const { id } = (await submit({ idempotencyKey: "first" }, options)).body;
    await submit({ dependsOn: [id] }, options);
    for (const make of Object.values(routes)) expectProblem(await make({}, options), 429, "pool_full");
    expect((await submit({ idempotencyKey: "first" }, options)).status).toBe(200);
    expect(await waiting()).toHaveLength(2);
    expect((await submit({}, await tokenWith("submit", { maxWaiting: 2 }))).status).toBe(201);
    await muster.post("/v1/poll", { bot: "b", task: id, waitSecs: 0 });
    const racing = await Promise.all([1, 2, 3].map(() => submit({}, options)));
    expect(racing.map(({ status }) => status).sort()).toEqual([201, 429, 429]);
  });

  test("polls only under the names that fit", async () => {
    const options = await tokenWith("bot", { bots: "Mac-*" });
    const { pool, submit } = newPool();
    await submit({});
    await muster.post("/v1/poll", { bot: "linux-1", pool, maxTasks: 0 });
    const poll = (bot: string, more = {}) =>
      muster.post("/v1/poll", { bot, pool, waitSecs: 0, ...more }, options);
    for (const more of [{}, { leave: true }, { session: "new" }, { maxTasks: 0 }])
      expectProblem(await poll("linux-1", more), 403, "forbidden", /mac-\*/);
    expect((await poll(" MAC-1")).body.tasks).toHaveLength(1);
  });
});

test("under a trust, each job's subject has its own limits, which a new exchange does not reset", async () => {
  const exchange = await fromTrust("submit", { maxWaiting: 1, requestsPerSec: 2, ownerClaim: "repository" });
  const { submit, waiting } = newPool();
  const codes = [];
  for (const repository of ["acme/a", "acme/a", "acme/a", "acme/b"]) {
    await muster.advance(0.001);
    codes.push((await submit({}, await exchange(repository))).body.code);
  }
  expect(codes).toEqual([undefined, "pool_full", "rate_limited", undefined]);
  expect(await waiting()).toMatchObject([{ owner: "acme/b" }, { owner: "acme/a" }]);
});

test("a bot that can read the admin token gets no task of an admin who may not make tokens", async () => {
  const { pool, submit } = newPool();
  const lesser = [{ pools: [pool] }, { owner: "o" }].map((more) => as(muster, "admin", more));
  for (const options of await Promise.all([...lesser, (await fromTrust("admin", {}))()]))
    await submit({}, options);
  const { id } = (await submit({}, await as(muster, "admin"))).body;
  const poll = { bot: "b", pool, adminOnly: true, capacity: 9, maxTasks: 9, waitSecs: 0 };
  expect((await muster.post("/v1/poll", poll)).body.tasks).toMatchObject([{ id }]);
});
