import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { startProxy } from "../support/network.ts";
import { startRedis } from "../support/redis.ts";
import { until } from "../support/redis-topologies.ts";
import { expectSoundPool } from "../chaos/recount.ts";
import { forThisTest, serveOn } from "./fixtures.ts";
import { httpApi } from "./http.ts";

async function redisAndServer(config = {}) {
  const redis = await forThisTest(startRedis({ config }));
  return { redis, server: await serveOn(redis.url) };
}

const botIsParked = (server) =>
  until("the poll is parked", async () => (await server.stats()).bots.idle === 1);

test.each([
  ["stopped", "kill", "restart"],
  ["frozen", "pause", "resume"],
])("while Redis is %s requests get 503, and then dispatch resumes unaided", async (_, fail, recover) => {
  const { redis, server } = await redisAndServer();
  const longPoll = server.poll({ bot: "patient", dimensions: { os: "linux" }, waitSecs: 50 });
  await botIsParked(server);
  await redis[fail]();

  const refusals = await Promise.all([
    server.call("POST", "/v1/tasks", { dimensions: { os: "other" } }),
    server.call("POST", "/v1/poll", { bot: "late", waitSecs: 300 }),
    server.call("GET", "/v1/stats"),
  ]);
  for (const { status, body, headers } of refusals) {
    expect([status, body.code]).toEqual([503, "store_unavailable"]);
    expect(Number(headers["retry-after"])).toBeGreaterThan(0);
  }
  expect(await server.isReady()).toBe(false);
  expect((await server.call("GET", "/healthz")).status).toBe(200);

  await redis[recover]();
  await until("the server is ready", server.isReady);
  const id = await server.submit({ dimensions: { os: "linux" } });
  expect(await longPoll).toMatchObject([{ id, attempt: 1 }]);
});

test.each(["server", "Redis"])(
  "an outage of the %s longer than a lease costs no task its lease",
  async (part) => {
    const leaseSecs = 4;
    const started = await redisAndServer();
    const { redis } = started;
    let { server } = started;
    const [working, silent] = [await server.submit(), await server.submit()];
    const [{ lease }] = await server.poll({ bot: "working", leaseSecs });
    await server.poll({ bot: "silent", leaseSecs });

    await (part === "server" ? server : redis).kill();
    await sleep((leaseSecs + 1) * 1000);
    if (part === "server") server = await serveOn(redis.url);
    else await redis.restart();
    await until("the server is ready", server.isReady);

    expect(await server.poll({ bot: "idle", waitSecs: 1.2 })).toEqual([]);
    expect(await server.ok("POST", `/v1/leases/${lease}/heartbeat`)).toEqual({ stop: null });
    await server.finish(lease);
    expect(await server.task(working)).toMatchObject({ state: "succeeded", attempts: [{ bot: "working" }] });
    // The grace is one term, not for ever.
    expect(await server.poll({ bot: "idle", waitSecs: 30 })).toMatchObject([{ id: silent, attempt: 2 }]);
  },
);

test("flushing the scripts under load shows no client an error", async () => {
  const { redis, server } = await redisAndServer();
  let flushing = true;
  let finished = 0;
  const workers = Array.from({ length: 8 }, async (_, index) => {
    for (const pool = `pool-${index % 4}`; flushing; finished++) {
      await server.submit({ pool });
      const [task] = await server.poll({ pool, bot: `bot-${index}` });
      await server.finish(task.lease);
    }
  });
  async function flushRepeatedly() {
    for (let round = 0; round < 20; round++) {
      await redis.call("script", "flush");
      const before = finished;
      await until("more tasks finish", () => finished > before);
    }
  }
  await Promise.all([...workers, flushRepeatedly().finally(() => (flushing = false))]);

  const { pools } = await server.ok("GET", "/v1/stats");
  expect(pools.reduce((sum, { tasks }) => sum + tasks.succeeded, 0)).toBe(finished);
});

test("a full Redis refuses submits whole, lets bots drain it, and takes submits again", async () => {
  const { redis, server } = await redisAndServer({ maxmemory: "16mb" });
  const batch = { tasks: Array.from({ length: 10 }, () => ({ payload: "x".repeat(10_000) })) };
  const submitBatch = () => server.call("POST", "/v1/tasks/batch", batch);
  let accepted = 0;
  let reply;
  while ((reply = await submitBatch()).status === 201 && accepted < 5000) accepted += batch.tasks.length;
  expect([reply.status, reply.body.code]).toEqual([503, "store_full"]);
  expect((await server.stats()).tasks.queued).toBe(accepted);
  await expectSoundPool(redis.url, "default");

  // Even past the ceiling itself.
  await redis.call("config", "set", "maxmemory", "10mb");
  let tasks = [];
  do {
    const finished = tasks.map(({ lease }) => ({ lease, outcome: "succeeded" }));
    tasks = await server.poll({ bot: "drainer", capacity: 50, maxTasks: 50, finished });
  } while (tasks.length > 0);
  expect((await server.stats()).tasks).toMatchObject({ queued: 0, running: 0, succeeded: accepted });

  // Want of memory erases no task that has just ended.
  await server.ok("PATCH", "/v1/pools/default", { retentionSecs: 1 });
  await until("submits are taken again", async () => (await submitBatch()).status === 201);
  await expectSoundPool(redis.url, "default");
});

test("polls that a proxy cuts leave no waiter behind", async () => {
  const { server } = await redisAndServer();
  const proxy = await forThisTest(startProxy({ host: "127.0.0.1", port: Number(new URL(server.url).port) }));
  const viaProxy = httpApi(`http://127.0.0.1:${proxy.port}`, server.token);
  const parkedPolls = async () =>
    Number(/^muster_parked_polls\S* (\d+)/m.exec(await server.ok("GET", "/metrics"))![1]);

  const polls = Promise.allSettled(
    Array.from({ length: 50 }, (_, index) => viaProxy.poll({ bot: `cut-${index}`, waitSecs: 300 })),
  );
  await until("the polls are parked", async () => (await parkedPolls()) === 50);
  proxy.cutConnections();
  await polls;
  await until("no poll is parked", async () => (await parkedPolls()) === 0);

  const id = await server.submit();
  expect(await server.poll({ bot: "connected" })).toMatchObject([{ id, attempt: 1 }]);
});

test("a reply from Redis that is lost does not make its call run twice", async () => {
  const redis = await forThisTest(startRedis());
  const proxy = await forThisTest(startProxy({ path: redis.socket }));
  const server = await serveOn(`redis://127.0.0.1:${proxy.port}`);
  await server.submit({ name: "first", payload: "lose this reply" });
  await server.submit({ name: "second" });

  const dropped = proxy.dropReplies(1, (_, request) => request.includes(":progress"));
  const tasks = await server.poll({ bot: "bot", capacity: 2 });
  await dropped;
  expect(tasks).toMatchObject([{ name: "first", attempt: 1, payload: "lose this reply" }]);
  expect((await server.stats()).tasks).toMatchObject({ queued: 1, running: 1 });
});
