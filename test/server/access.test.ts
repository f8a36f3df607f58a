import { describe, expect, test } from "vitest";
import { ACCESS, accessOf } from "../../src/server/access.ts";
import { ROUTES } from "../../src/server/routes/index.ts";
import {
  as,
  expectProblem,
  makeToken,
  ownMuster,
  rawConnection,
  requestHead,
  runningTask,
  sharedMuster,
} from "./support.ts";

const muster = sharedMuster();
const guarded = ROUTES.filter(
  ({ method, url }) => ACCESS[`${method} ${url}`] !== "public" && !url.endsWith("/exchange"),
);

describe("roles", () => {
  test("every route is in the access table, and one that is not cannot be added", () => {
    expect(ROUTES.map(({ method, url }) => `${method} ${url}`).filter((name) => !ACCESS[name])).toEqual([]);
    expect(() => accessOf("GET", "/v1/new")).toThrow(/missing from the access table/);
  });

  test("every route of the API needs a valid token", async () => {
    const real = (await makeToken(muster, "admin")).token;
    const forged = real.slice(0, -43) + "A".repeat(43);
    expect(ROUTES.filter((route) => !guarded.includes(route)).map(({ url }) => url)).toEqual([
      "/v1/tokens/exchange",
      "/healthz",
      "/readyz",
    ]);
    for (const { method, url } of guarded) {
      for (const token of [null, "wrong", forged]) {
        const reply = await muster.send(method, url, undefined, { token });
        expectProblem(reply, 401, "unauthenticated");
        expect(reply.headers["www-authenticate"]).toBe("Bearer");
      }
    }
  });

  const reads = guarded
    .filter(({ method, url }) => method === "GET" && !/tokens|trusts|audit/.test(url))
    .map(({ id }) => id);
  const uploads = ["checkManifest", "uploadChunks", "downloadChunks"];
  const all = guarded.map(({ id }) => id);

  test.each([
    ["read", {}, [...reads, "downloadChunks"]],
    [
      "submit",
      {},
      [
        ...reads,
        ...uploads,
        "submitTask",
        "submitBatch",
        "dryRun",
        "moveTask",
        "cancelTask",
        "cancelTasks",
        "retryTask",
      ],
    ],
    ["bot", {}, ["whoami", "poll", "heartbeat", "finish", "release", "appendOutput", ...uploads]],
    ["admin", { pools: ["default"] }, all.filter((id) => !/Token|Trust/.test(id))],
    ["admin", {}, all],
  ])("%s %j may call just its routes", async (role, more, expected) => {
    const options = await as(muster, role, more);
    const allowed = [];
    // The unknown parameter stops each request right after its role is checked.
    for (const { id, method, url } of guarded) {
      const { status } = await muster.send(method, `${url}?stop=here`, undefined, options);
      expect([400, 403]).toContain(status);
      if (status === 400) allowed.push(id);
    }
    expect(allowed.sort()).toEqual(expected.toSorted());
  });

  test("the read role never sees a payload", async () => {
    const task = { pool: "secrets", payload: "hunter2", fallbacks: [{ payload: "hunter2" }] };
    const { id } = (await muster.post("/v1/tasks", task)).body;
    const reader = await as(muster, "read");
    for (const path of [
      `/v1/tasks/${id}`,
      `/v1/tasks/${id}?waitSecs=0.01`,
      `/v1/tasks/${id}/explain`,
      "/v1/tasks?pool=secrets",
    ]) {
      const { status, text } = await muster.get(path, reader);
      expect([status, text.includes("hunter2")]).toEqual([200, false]);
    }
    expect((await muster.get(`/v1/tasks/${id}`)).body).toMatchObject(task);
  });

  test("the scheme may be typed in any case", async () => {
    const { body } = await muster.get("/v1/whoami", {
      headers: { authorization: `bearer  ${muster.token}` },
    });
    expect(body).toEqual({ name: "admin", role: "admin", pools: null });
  });
});

describe("a token for some pools", () => {
  test("gets 403 from every route for another pool", async () => {
    const { id, lease, bot } = await runningTask(muster, { pool: "theirs" });
    const { queue } = (await muster.get(`/v1/tasks/${id}`)).body;
    const options = await as(muster, "admin", { pools: ["Ours", "default"] });
    const pool = "theirs";
    const bodies: Record<string, object> = {
      submitTask: { pool },
      dryRun: { pool },
      submitBatch: { tasks: [{ pool }] },
      cancelTasks: { queue },
      poll: { bot, pool },
      finish: { outcome: "failed" },
      downloadChunks: { chunks: ["0".repeat(64)] },
    };
    for (const route of guarded.filter((each) => !["whoami", "listPools", "getMetrics"].includes(each.id))) {
      let path = route.url
        .replace("queues/:id", `queues/${queue}`)
        .replace(":id", id)
        .replace(":lease", lease)
        .replace(":bot", bot)
        .replace(":pool", pool)
        .replace(/file$/, "file?path=a");
      const takesPool = route.query?.safeParse({ pool }).success;
      if (route.id === "previewCancelTasks") path += `?queue=${queue}`;
      expectProblem(
        await muster.send(route.method, takesPool ? `${path}?pool=${pool}` : path, bodies[route.id], options),
        403,
        "forbidden",
      );
    }
    for (const path of [`/v1/tasks?queue=${queue}`, `/v1/history?task=${id}`, `/v1/events?task=${id}`])
      expectProblem(await muster.get(path, options), 403, "forbidden");
    for (const poll of [{ task: id }, { queue }, { pool: "ours", finished: [{ lease, outcome: "failed" }] }])
      expectProblem(
        await muster.post("/v1/poll", { bot, waitSecs: 0, ...poll }, options),
        403,
        "forbidden",
        /"theirs"/,
      );
    expectProblem(
      await muster.post("/v1/tasks", { pool: "ours", dependsOn: [id] }, options),
      400,
      "invalid_request",
    );
    expect((await muster.get(`/v1/tasks/${id}`)).body.state).toBe("running");
  });

  test("sees only those pools in lists", async () => {
    for (const pool of ["seen", "unseen"]) await muster.post("/v1/tasks", { pool });
    const options = await as(muster, "read", { pools: ["seen"] });
    expect((await muster.get("/v1/pools", options)).body.items).toMatchObject([{ pool: "seen" }]);
    expect((await muster.get("/v1/stats", options)).body.pools).toMatchObject([{ pool: "seen" }]);
    const { text } = await muster.get("/metrics", options);
    expect(new Set(text.match(/pool="[^"]*"/g))).toEqual(new Set([`pool="seen"`]));
  });
});

describe("a stored token", () => {
  test("is shown once, listed in pages and stored only as a hash", async () => {
    const own = await ownMuster();
    const made = [];
    for (const role of ["read", "bot", "submit"]) {
      made.push(await makeToken(own, role));
      await own.advance(1);
    }
    const first = (await own.get("/v1/tokens?limit=2")).body;
    const second = (await own.get(`/v1/tokens?limit=2&cursor=${first.nextCursor}`)).body;
    expect([...first.items, ...second.items].map((item) => item.id)).toEqual(made.map(({ id }) => id));
    expect(second.nextCursor).toBeNull();
    const stored = JSON.stringify([first, await own.redis.call("HVALS", "muster:{@tokens}")]);
    expect(stored).toContain("hash");
    for (const { token } of made) expect(stored).not.toContain(token.slice(-43));
  });

  test("costs no lookup after its first use, even while Redis is away", async () => {
    const own = await ownMuster();
    const [used, unused] = [await as(own, "read"), await as(own, "read")];
    await own.get("/v1/whoami", used);
    await own.redis.kill();
    expect((await own.get("/v1/whoami", used)).status).toBe(200);
    expectProblem(await own.get("/v1/whoami", unused), 503, "store_unavailable");
  });

  test("expires, also under a parked poll", async () => {
    const options = await as(muster, "bot", { expiresSecs: 60 });
    const poll = muster.post("/v1/poll", { bot: "b", pool: "expiry", waitSecs: 300 }, options);
    await muster.parked(1);
    await muster.advance(59);
    expect((await muster.get("/v1/whoami", options)).status).toBe(200);
    await muster.advance(1);
    expectProblem(await muster.get("/v1/whoami", options), 401, "unauthenticated");
    expectProblem(await poll, 401, "unauthenticated");
    await muster.parked(0);
  });

  test("once revoked, ends its waits on another server and gets no task", async () => {
    const other = await muster.addServer();
    const { id, token } = await makeToken(muster, "admin");
    const watched = (await muster.post("/v1/tasks", { pool: "revoked", delaySecs: 999 })).body.id;
    const wait = other.get(`/v1/tasks/${watched}?waitSecs=300`, { token });
    const poll = other.post("/v1/poll", { bot: "b", pool: "revoked", waitSecs: 300 }, { token });
    const stream = await rawConnection(other.url, requestHead("GET /v1/events?pool=revoked", token));
    await expect.poll(stream.soFar).toContain(": connected");
    await other.parked(1);

    expect((await muster.del(`/v1/tokens/${id}`, { token })).status).toBe(204);
    expectProblem(await muster.get("/v1/whoami", { token }), 401, "unauthenticated");
    for (const reply of [await poll, await wait, await other.get("/v1/whoami", { token })])
      expectProblem(reply, 401, "unauthenticated");
    await stream.received;
    await other.parked(0);
    const task = (await other.post("/v1/tasks", { pool: "revoked" })).body;
    expect((await other.get(`/v1/tasks/${task.id}`)).body.state).toBe("queued");
    expectProblem(await muster.del(`/v1/tokens/${id}`), 404, "not_found");
  });

  test("can be revoked while Redis is full", async () => {
    const own = await ownMuster();
    const { id } = await makeToken(own, "read");
    await own.redis.call("CONFIG", "SET", "maxmemory", "1");
    expectProblem(await own.post("/v1/tokens", { name: "n", role: "read" }), 503, "store_full");
    expect((await own.del(`/v1/tokens/${id}`)).status).toBe(204);
  });
});

test("logs name who did what, and hold no secret", async () => {
  const own = await ownMuster();
  const options = await as(own, "admin", { name: "release-manager" });
  const secret = btoa("hunter2".repeat(4));
  const { id, lease, bot } = await runningTask(own, { payload: "hunter2" });
  await own.post(`/v1/leases/${lease}/heartbeat`);
  await own.post(`/v1/leases/${lease}/typo`);
  await own.post(`/v1/bots/${bot}/drain`, { reason: "disk" }, options);
  await own.post(`/v1/leases/${lease}/finish`, { outcome: "failed", result: "hunter2" });
  await own.post("/v1/tasks", '{"payload": hunter2');
  await own.patch("/v1/pools/hooks", { webhook: { url: `${own.url}/hunter2`, secret } }, options);
  await own.del(`/v1/tasks/${id}`, options);
  await own.del(`/v1/tokens/${options.token}`);
  await own.redis.kill();
  await own.post("/v1/tasks", { payload: "hunter2" });

  const lines = own.logs.map((line) => JSON.parse(line));
  expect(lines.filter(({ level, token }) => level === 30 && token === "release-manager")).toMatchObject([
    { msg: "drainBot", bot, reason: "disk" },
    { msg: "patchPool", pool: "hooks" },
    { msg: "deleteTask", task: id },
  ]);
  expect(lines).toContainEqual(
    expect.objectContaining({ level: 20, route: "POST /v1/leases/:lease/finish", status: 200 }),
  );
  for (const hidden of [own.token, options.token, lease.slice(-20), secret, "hunter2"])
    expect(own.logs.join("")).not.toContain(hidden);
});
