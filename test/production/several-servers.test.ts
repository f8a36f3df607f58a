import { expect, test } from "vitest";
import { startRedis } from "../support/redis.ts";
import { startCluster, startSentinelGroup, until } from "../support/redis-topologies.ts";
import { forThisTest, serveOn } from "./fixtures.ts";

async function twoServers(secondEnv = {}) {
  const { url } = await forThisTest(startRedis());
  return Promise.all([serveOn(url), serveOn(url, { env: secondEnv })]);
}

/** Parks a poll on one server, and expects it to get a task that is sent to the other. */
async function expectDispatchAcross(parkOn, submitTo, pool) {
  const parked = parkOn.poll({ pool, bot: "parked", waitSecs: 50 });
  await until("the poll is parked", async () => (await submitTo.stats(pool)).bots.idle === 1);
  const id = await submitTo.submit({ pool });
  const tasks = await parked;
  expect(tasks).toMatchObject([{ id }]);
  await submitTo.finish(tasks[0].lease);
}

test("order and leases do not depend on a server's clock", async () => {
  const NODE_OPTIONS = `--import ${new URL("fast-clock.js", import.meta.url)}`;
  const [right, fast] = await twoServers({ NODE_OPTIONS });
  const ids: string[] = [];
  for (const server of [fast, right, fast, right]) ids.push(await server.submit({ queueTimeoutSecs: 120 }));

  const claimed = [];
  for (const [index, server] of [right, fast, fast, right].entries())
    claimed.push(...(await server.poll({ bot: `bot-${index}`, leaseSecs: 60 })));
  expect(claimed.map(({ id }) => id)).toEqual(ids);

  // Both servers run their timers during this wait.
  expect(await fast.poll({ bot: "idle", waitSecs: 1.5 })).toEqual([]);
  for (const { id, lease } of claimed) {
    expect(await fast.ok("POST", `/v1/leases/${lease}/heartbeat`)).toEqual({ stop: null });
    expect(Date.parse((await fast.task(id)).createdAt)).toBeLessThanOrEqual(Date.now());
  }

  await fast.stop();
  const loggedAt = Number(/"time":(\d+)[^\n]*shutting down/.exec(fast.output())![1]);
  expect(loggedAt).toBeGreaterThan(Date.now());
});

test("a cap holds across servers, and a repeat on the other server changes nothing", async () => {
  const [one, other] = await twoServers();
  await one.ok("PATCH", "/v1/pools/default", { groups: { all: { dimensions: {}, maxRunning: 3 } } });
  const task = { idempotencyKey: "once" };
  expect(await other.submit(task)).toBe(await one.submit(task));
  const poll = { bot: "repeater", claimId: "once" };
  const [{ lease }] = await one.poll(poll);
  expect(await other.poll(poll)).toMatchObject([{ lease }]);
  expect(await other.finish(lease)).toEqual(await one.finish(lease));

  await one.ok("POST", "/v1/tasks/batch", { tasks: Array.from({ length: 20 }, () => ({})) });
  const polls = Array.from({ length: 20 }, (_, index) =>
    [one, other][index % 2].poll({ bot: `bot-${index}` }),
  );
  expect((await Promise.all(polls)).flat()).toHaveLength(3);
});

test("timers outlive the server that set them", async () => {
  const [doomed, survivor] = await twoServers();
  await expectDispatchAcross(survivor, doomed, "shared");
  const id = await doomed.submit({ pool: "unseen", queueTimeoutSecs: 1 });
  await doomed.kill();
  expect(await survivor.ok("GET", `/v1/tasks/${id}?waitSecs=30`)).toMatchObject({ state: "expired" });
});

test("with Sentinel, a write needs a replica, and survives a failover", async () => {
  const group = await forThisTest(startSentinelGroup());
  const [one, other] = await Promise.all([serveOn(group.url), serveOn(group.url)]);
  const primary = await group.primary();
  const replicas = group.nodes.filter((node) => node !== primary);
  const task = { idempotencyKey: "confirmed" };
  await until("the replicas confirm", () => one.submit({ idempotencyKey: "first" }));
  const [{ lease }] = await one.poll({ bot: "bot" });

  replicas.forEach((replica) => replica.pause());
  // Each repeat finds its work already done, and must still not vouch for it.
  for (const [path, body] of [
    ["/v1/tasks", task],
    [`/v1/leases/${lease}/finish`, { outcome: "succeeded" }],
  ])
    for (const server of [one, other])
      expect((await server.call("POST", path, body)).body.code).toBe("store_unavailable");
  replicas.forEach((replica) => replica.resume());
  const id = await until("the write is confirmed", () => one.submit(task));
  await group.whole();

  await group.failOver("kill");
  await until("both are ready", async () => (await one.isReady()) && other.isReady());
  expect(await other.poll({ bot: "bot", capacity: 5, maxTasks: 5 })).toMatchObject([{ id }]);
  await expectDispatchAcross(one, other, "after");
});

test("on a Cluster, pools spread over the primaries and follow their slots", async () => {
  const cluster = await forThisTest(startCluster({ replicas: false }));
  await expect(serveOn(cluster.url)).rejects.toThrow("--min-replicas");
  const args = ["--min-replicas", "0"];
  const [one, other] = await Promise.all([serveOn(cluster.url, { args }), serveOn(cluster.url, { args })]);
  const pools = Array.from({ length: 12 }, (_, index) => `pool-${index}`);
  for (const pool of pools) await one.submit({ pool, dimensions: { os: "rare" } });

  const slots = await Promise.all(pools.map((pool) => cluster.slotOf(pool)));
  const owners = await Promise.all(slots.map((slot) => cluster.ownerOf(slot)));
  expect(new Set(owners).size).toBe(3);

  await cluster.moveSlot(slots[0]);
  const stats = await other.ok("GET", "/v1/stats");
  expect(stats.pools.map(({ tasks }) => tasks.queued)).toEqual(pools.map(() => 1));
  await expectDispatchAcross(one, other, pools[0]);
});
