import { describe, expect } from "vitest";
import type { TestRedis } from "../support/redis.ts";
import { bodyOf, idsOf, it, refusal } from "./pool.ts";

async function everythingIn(redis: TestRedis) {
  await redis.call("config", "set", "rdbcompression", "no");
  const keys = (await redis.call("keys", "*")) as string[];
  return (await Promise.all(keys.map((key) => redis.call("dump", key)))).join();
}

describe("a cancel", () => {
  it("ends a queued or blocked task at once", async ({ pool }) => {
    for (const id of await pool.batch([{}, { delaySecs: 5 }]))
      expect(await pool.cancel(id)).toMatchObject({ id, state: "canceled", reason: "requested" });
    await pool.advance(5);
    expect(await pool.idle("a")).toBe("no_work");
  });

  it("leaves a final task as it is", async ({ pool }) => {
    const id = await pool.submit();
    await pool.run("a");
    const before = await pool.task(id);
    await pool.advance(1);
    await pool.cancel(id, { force: true });
    expect(await pool.task(id)).toEqual(before);
  });

  it.for(["succeeded", "failed", "bot_error"])(
    "wins over a bot that then reports %s",
    async (outcome, { pool }) => {
      const [id] = await pool.fill(2);
      const { lease } = await pool.take("a");
      expect(await pool.cancel(id!)).toMatchObject({ state: "running", cancelRequested: true });
      expect(await pool.heartbeat(lease)).toBe("canceled");
      expect(await pool.idle("a")).toBe("at_capacity");
      expect(await pool.finish(lease, outcome)).toEqual({ id, state: "canceled" });
      expect(await pool.status(id!)).toBe("canceled: requested");
      await pool.take("a");
    },
  );

  it("is not undone by a lapse or a release", async ({ pool }) => {
    const ids = await pool.fill(2);
    const [, released] = await pool.takeAll("a", { leaseSecs: 10 });
    for (const id of ids) await pool.cancel(id);
    await pool.release(released.lease);
    await pool.advance(11);
    expect(await pool.statuses(ids)).toEqual(["canceled: requested", "canceled: requested"]);
  });

  it("with force frees the bot at once", async ({ pool }) => {
    const [id, next] = await pool.fill(2);
    const { lease } = await pool.take("a");
    expect(await pool.cancel(id!, { force: true })).toMatchObject({ state: "canceled" });
    expect(await pool.take("a")).toMatchObject({ id: next });
    await refusal(pool.send.finish(lease), 409, "lease_lost");
  });
});

describe("a bulk cancel", () => {
  it("ends the waiting tasks that have every tag", async ({ pool }) => {
    const tags = { pr: "7", repo: "web" };
    const ids = await pool.batch([{ tags }, { tags }, { tags, delaySecs: 9 }, { tags: { pr: "7" } }, {}]);
    const { lease } = await pool.take("a");
    expect(await pool.cancelAll({ tags })).toEqual({ canceled: 2, stillRunning: 1 });
    expect(await pool.statuses(ids)).toEqual([
      "running",
      "canceled: requested",
      "canceled: requested",
      "queued",
      "queued",
    ]);
    expect(await pool.heartbeat(lease)).toBeNull();
    expect(await pool.cancelAll({ tags, running: true })).toEqual({ canceled: 0, stillRunning: 1 });
    expect(await pool.heartbeat(lease)).toBe("canceled");
  });

  it("empties a queue, whose id implies the pool", async ({ pool, muster }) => {
    const [mac, other] = await pool.batch([{ dimensions: { os: "macos" } }, {}]);
    const { queue } = await pool.task(mac!);
    expect(await bodyOf(muster.post("/v1/tasks/cancel", { queue }))).toEqual({
      canceled: 1,
      stillRunning: 0,
    });
    expect(await pool.status(other!)).toBe("queued");
  });

  it("counts the tasks of a pipeline, and starts none on the way", async ({ pool }) => {
    const tags = { pr: "7" };
    await pool.batch([
      { tags, alias: "build", dimensions: { os: "macos" } },
      { tags, dependsOn: ["build"] },
      { tags, dependsOn: ["build"], runIf: "ended" },
    ]);
    await pool.park("a");
    expect(await pool.cancelAll({ tags })).toEqual({ canceled: 3, stillRunning: 0 });
    expect((await pool.stats()).tasks).toMatchObject({ canceled: 3, running: 0 });
  });

  it("and expiry leave nothing queued in any count or list", async ({ pool }) => {
    await pool.fill(100, (index) => ({ tags: { doomed: `${index < 60}` }, queueTimeoutSecs: 10 }));
    await pool.cancelAll({ tags: { doomed: "true" } });
    await pool.advance(10);
    expect(await pool.stats()).toMatchObject({
      tasks: { blocked: 0, queued: 0, running: 0, canceled: 60, expired: 40 },
      queueCount: 0,
      queues: [],
      demand: 0,
      oldestSecs: null,
    });
    expect(await pool.list("tasks", "state=queued")).toEqual([]);
    expect(await pool.list("queues")).toEqual([]);
    expect(await pool.read("backlog")).toEqual({ queued: 0, running: 0, demand: 0 });
  });
});

describe("a delete", () => {
  it("erases a task in any state, and frees its bot", async ({ pool, muster }) => {
    const tags = { pr: "7" };
    const ids = await pool.batch([{ tags }, { tags }, { tags }, { tags, delaySecs: 5 }]);
    await pool.run("a");
    const { lease } = await pool.take("a");
    for (const id of ids) {
      await pool.erase(id);
      await refusal(muster.get(`/v1/tasks/${id}`), 404, "not_found");
      await refusal(muster.get(`/v1/tasks/${id}/output`), 404, "not_found");
    }
    await refusal(muster.del(`/v1/tasks/${ids[0]}`), 404, "not_found");
    await refusal(pool.send.heartbeat(lease), 409, "lease_lost");
    await pool.advance(5);
    expect(await pool.list("tasks", "tag=pr:7")).toEqual([]);
    expect(await pool.idle("a")).toBe("no_work");
  });

  it("leaves no payload, result or output in Redis", async ({ pool, muster }) => {
    const [id, kept] = await pool.batch([{ payload: "secret-payload" }, { payload: "kept-payload" }]);
    const { lease } = await pool.take("a");
    await bodyOf(muster.post(`/v1/leases/${lease}/output`, "secret-output"));
    await pool.finish(lease, "succeeded", "secret-result");
    await pool.erase(id!);
    const stored = await everythingIn(muster.redis);
    expect(stored).toContain("kept-payload");
    expect(stored).not.toMatch(/secret-(payload|output|result)/);
    expect(idsOf(await pool.list("tasks"))).toEqual([kept]);
  });

  it("ends a wait on the task", async ({ pool, muster }) => {
    const id = await pool.submit();
    const waiting = muster.get(`/v1/tasks/${id}?waitSecs=200`);
    await pool.stats();
    await pool.erase(id);
    await refusal(waiting, 404, "not_found");
  });
});
