import { describe, expect } from "vitest";
import { bodyOf, idsOf, it, refusal } from "./pool.ts";

const MAC = { dimensions: { os: "macos" } };
const LINUX = { dimensions: { os: "linux" } };

describe("the task list", () => {
  it("is newest first, without payloads, and filters combine", async ({ pool, muster }) => {
    const pr = (number: string) => ({ tags: { pr: number, url: "a:b" }, payload: "hidden" });
    const [done, running, mac, blocked] = await pool.batch([
      pr("1"),
      pr("2"),
      { ...pr("1"), ...MAC },
      { delaySecs: 9 },
    ]);
    await pool.run("a");
    await pool.take("b");
    const listed = async (query: string) => idsOf(await pool.list("tasks", query));
    expect(await listed("")).toEqual([blocked, mac, running, done]);
    expect(JSON.stringify(await pool.list("tasks"))).not.toContain("hidden");
    expect(await listed("state=blocked")).toEqual([blocked]);
    expect(await listed("state=succeeded")).toEqual([done]);
    expect(await listed("bot=B")).toEqual([running]);
    expect(await listed("bot=a")).toEqual([done]);
    expect(await listed("tag=pr:1&tag=url:a:b")).toEqual([mac, done]);
    expect(await listed("tag=pr:1&state=queued")).toEqual([mac]);
    expect(await listed("tag=pr:3")).toEqual([]);
    const { queue } = await pool.task(mac!);
    expect(idsOf((await bodyOf(muster.get(`/v1/tasks?queue=${queue}`))).items)).toEqual([mac]);
  });

  it("has pages of 100 that neither skip nor repeat while tasks come and go", async ({ pool }) => {
    const ids = (await pool.fill(250)).reverse();
    const first = await pool.read("tasks");
    await pool.fill(5);
    await pool.erase(ids[99]!);
    await pool.erase(ids[120]!);
    const rest = await pool.read("tasks", `limit=149&cursor=${first.nextCursor}`);
    expect(idsOf([...first.items, ...rest.items])).toEqual(ids.filter((id) => id !== ids[120]));
    expect(rest.nextCursor).toBeNull();
  });

  it("finds a rare task on its first page, however many are newer", async ({ pool }) => {
    const id = await pool.submit({ tags: { rare: "yes" } });
    await pool.take("a", { leaseSecs: 3600 });
    await pool.fill(20_000, (index) => ({ tags: { bulk: "yes", n: `${index}` } }));
    for (const query of ["tag=rare:yes", "state=running", "bot=a"])
      expect(await pool.read("tasks", query)).toMatchObject({ items: [{ id }], nextCursor: null });
    await pool.cancelAll({ tags: { bulk: "yes" } });
  });
});

describe("stats", () => {
  it("count tasks, bots, capacity and queues", async ({ pool }) => {
    await pool.batch([{}, {}, { ...MAC, cost: 2 }, MAC, MAC, LINUX, { delaySecs: 500 }]);
    await pool.run("idle", "succeeded");
    await pool.run("idle", "failed");
    await pool.take("mac", { ...MAC, capacity: 2 });
    await pool.advance(30);
    expect(await pool.stats()).toMatchObject({
      pool: pool.name,
      paused: false,
      tasks: { blocked: 1, queued: 3, running: 1, succeeded: 1, failed: 1, canceled: 0, expired: 0 },
      bots: { idle: 1, busy: 1, draining: 0, offline: 0 },
      capacity: { total: 3, used: 2 },
      oldestSecs: 30,
      demand: 5,
      queueCount: 2,
      strandedQueues: 1,
      queues: [
        {
          dimensions: { os: ["macos"] },
          queued: 2,
          running: 1,
          oldestSecs: 30,
          matchingBots: 1,
          stranded: false,
          reason: "bots_busy",
        },
        {
          dimensions: { os: ["linux"] },
          queued: 1,
          running: 0,
          matchingBots: 0,
          stranded: true,
          reason: "no_matching_bot",
        },
      ],
    });
  });

  it("give the oldest wait, though a newer task is first in line", async ({ pool }) => {
    await pool.submit();
    await pool.advance(50);
    await pool.submit({ priority: 1, queueTimeoutSecs: 100 });
    await pool.advance(10);
    expect((await pool.stats()).queues).toMatchObject([{ oldestSecs: 60 }]);
  });

  it("give the waits of the last hour", async ({ pool }) => {
    await pool.fill(100);
    expect((await pool.stats()).queuedSecs).toBeNull();
    await pool.advance(2);
    await pool.takeAll("a", { maxTasks: 90, leaseSecs: 3600 });
    await pool.advance(198);
    await pool.takeAll("a");
    const { p50, p95 } = (await pool.stats()).queuedSecs;
    expect(Math.abs(p50 / 2 - 1)).toBeLessThan(0.2);
    expect(Math.abs(p95 / 200 - 1)).toBeLessThan(0.2);
    await pool.advance(3700);
    expect((await pool.stats()).queuedSecs).toBeNull();
  });

  it("show the 100 deepest queues, and the list has all", async ({ pool }) => {
    await pool.fill(150, (index) => ({ dimensions: { n: index } }));
    await pool.submit({ dimensions: { n: 77 } });
    const { queues, queueCount } = await pool.stats();
    expect([queues.length, queueCount, queues[0].dimensions]).toEqual([100, 150, { n: ["77"] }]);
    await pool.register("a", { dimensions: { n: [1, 2] } });
    expect(new Set(idsOf(await pool.list("queues", "limit=40"))).size).toBe(150);
    expect(await pool.list("queues", "stranded=true")).toHaveLength(148);
    expect(await pool.list("queues", "stranded=false")).toHaveLength(2);
  });

  it("cover all pools unless one is named, also as text", async ({ pool, muster }) => {
    await pool.submit(MAC);
    await pool.submit({ pool: "another" });
    const { pools } = await bodyOf(muster.get("/v1/stats"));
    expect(pools.map((each: { pool: string }) => each.pool)).toEqual(
      expect.arrayContaining([pool.name, "another"]),
    );
    expect((await muster.get(pool.inPool("/v1/stats", "format=text"))).text).toContain("macos");
  });

  it("have a point for each minute", async ({ pool }) => {
    await pool.fill(3);
    await pool.take("a");
    await pool.run("b");
    for (let minute = 0; minute < 3; minute++) await pool.advance(60);
    const { points } = await pool.read("stats/series");
    expect(points.length).toBeGreaterThanOrEqual(3);
    expect(points[0]).toMatchObject({ queued: 1, running: 1, ended: 1 });
    expect(points[1]).toMatchObject({ queued: 1, running: 1, ended: 0, used: 1 });
  });
});

describe("a queue", () => {
  it("keeps samples of its latest 50 waits for a while after it empties", async ({ pool, muster }) => {
    const ids = await pool.fill(60);
    const path = `/v1/queues/${(await pool.task(ids[0]!)).queue}`;
    await pool.advance(7);
    await pool.order();
    await pool.advance(60);
    const { samples, ...queue } = await bodyOf(muster.get(path));
    expect(queue).toMatchObject({ queued: 0, running: 0, oldestSecs: null, stranded: false, reason: null });
    expect(samples).toHaveLength(50);
    expect(samples).toContainEqual({ task: ids[59], queuedSecs: 7, lengthAtEnqueue: 59 });
    await pool.advance(2 * 86_400);
    await refusal(muster.get(path), 404, "not_found");
  });
});

describe("the backlog", () => {
  it("counts the work for a kind of bot, or for one that is known", async ({ pool }) => {
    const gpu = { dimensions: { os: "linux", gpu: "*" }, cost: 4 };
    await pool.batch([
      { ...LINUX, cost: 2 },
      { ...LINUX, cost: 0.5 },
      {},
      MAC,
      gpu,
      { ...LINUX, delaySecs: 9 },
    ]);
    await pool.take("a", LINUX);
    const linux = { queued: 2, running: 1, demand: 3.5 };
    expect(await pool.read("backlog", "dimension=os:Linux")).toEqual(linux);
    expect(await pool.read("backlog", "bot=a")).toEqual(linux);
    const onlyGpu = "dimension=os:linux&dimension=gpu:t4&onlyFor=gpu";
    expect(await pool.read("backlog", onlyGpu)).toEqual({ queued: 1, running: 0, demand: 4 });
  });

  it("leaves out of demand what more bots could not start", async ({ pool }) => {
    await pool.configure({ groups: { macs: { ...MAC, maxRunning: 3 } } });
    await pool.fill(10, () => ({ ...MAC, cost: 2 }));
    await pool.take("a", MAC);
    expect(await pool.read("backlog", "dimension=os:macos")).toEqual({ queued: 9, running: 1, demand: 6 });
    await pool.configure({ groups: { macs: { maxRunning: null, budget: 9 } } });
    expect((await pool.read("backlog", "dimension=os:macos")).demand).toBe(8);
    await pool.configure({ paused: true });
    expect((await pool.read("backlog", "dimension=os:macos")).demand).toBe(2);
  });
});
