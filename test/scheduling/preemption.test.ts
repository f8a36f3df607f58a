import { describe, expect } from "vitest";
import { idsOf, it, namesOf, type Pool } from "./pool.ts";

const NIGHTLY = { name: "nightly", priority: 200, preemptible: true };
const HOTFIX = { name: "hotfix", priority: 10 };
const LONG = { leaseSecs: 3600 };

async function running(pool: Pool, task = {}, bot = "a", poll = {}) {
  await pool.submit({ ...NIGHTLY, ...task });
  return pool.take(bot, { ...LONG, ...poll });
}

const stopsOf = (pool: Pool, tasks) => Promise.all(tasks.map(({ lease }) => pool.heartbeat(lease)));

describe("a preempted task", () => {
  it("is stopped once it has run a minute, and returns to its place with no attempt spent", async ({
    pool,
  }) => {
    const { id, lease } = await running(pool, { maxAttempts: 1 });
    await pool.submit({ ...NIGHTLY, name: "later" });
    const urgent = await pool.submit(HOTFIX);
    await pool.advance(59);
    expect(await pool.heartbeat(lease)).toBeNull();
    await pool.advance(1);
    expect(await pool.heartbeat(lease)).toBe("preempted");
    expect((await pool.explain(urgent)).message).toContain(`It is preempting ${id} on "a"`);
    // A command that exits with 0 on SIGTERM has not passed, and a repeated report is harmless.
    for (let n = 0; n < 2; n++) expect((await pool.finish(lease, "succeeded")).state).toBe("queued");
    expect(await pool.task(id)).toMatchObject({ attempts: [], preemptions: 1 });
    expect(await pool.order()).toEqual(["hotfix", "nightly", "later"]);
  });

  it.for([
    ["succeeded", "succeeded"],
    ["failed", "queued"],
  ])("that has %s before its bot heard of it is %s", async ([outcome, state], { pool }) => {
    const { lease } = await running(pool);
    await pool.advance(60);
    await pool.submit(HOTFIX);
    expect((await pool.finish(lease, outcome)).state).toBe(state);
  });

  it("wakes a heartbeat that waits", async ({ pool }) => {
    const { lease } = await running(pool);
    await pool.advance(60);
    const stop = pool.heartbeat(lease, { waitSecs: 50 });
    await pool.stats();
    await pool.submit(HOTFIX);
    expect(await stop).toBe("preempted");
  });

  it("spends no attempt if its bot only goes silent", async ({ pool }) => {
    const { id, lease } = await running(pool, { maxAttempts: 1 }, "a", { leaseSecs: 100 });
    await pool.advance(60);
    await pool.submit(HOTFIX);
    await pool.heartbeat(lease);
    await pool.advance(101);
    expect(await pool.task(id)).toMatchObject({ state: "queued", preemptions: 1 });
  });

  it("runs on if the urgent task goes before its bot is told", async ({ pool }) => {
    const { lease } = await running(pool);
    await pool.advance(60);
    await pool.cancel(await pool.submit(HOTFIX));
    expect(await pool.heartbeat(lease)).toBeNull();
  });

  it("stays so under a new leader, and no other is stopped", async ({ muster, pool }) => {
    const first = await muster.addServer();
    const tasks = [
      await running(pool.through(first), {}, "a"),
      await running(pool.through(first), { priority: 150 }, "b"),
    ];
    await pool.advance(60);
    await pool.submit(HOTFIX);
    await pool.heartbeat(tasks[0].lease);
    await first.stop();
    expect(await stopsOf(pool, tasks)).toEqual(["preempted", null]);
    expect((await pool.finish(tasks[0].lease)).state).toBe("queued");
  });

  it("is stopped at most maxTimes, and preempts nothing", async ({ pool }) => {
    await pool.configure({ preemption: { minRunSecs: 0, maxTimes: 1 } });
    const worse = await running(pool, { priority: 250, dimensions: { id: "b" } }, "b");
    const { lease } = await running(pool, { priority: 100 });
    await pool.submit({ ...HOTFIX, dimensions: { id: "a" } });
    await pool.release(lease);
    expect(await pool.heartbeat(worse.lease)).toBeNull();
    await pool.run("a");
    const again = await pool.take("a");
    await pool.submit({ ...HOTFIX, dimensions: { id: "a" } });
    expect(await pool.heartbeat(again.lease)).toBeNull();
  });
});

describe("preemption", () => {
  const FOUR = { capacity: 4 };

  it("stops the worst priority, then the least work, and one for each urgent task", async ({ pool }) => {
    const tasks = [];
    for (const [at, priority] of [200, 200, 150, 210].entries()) {
      tasks.push(await running(pool, { priority }, `bot-${at}`));
      await pool.advance(60);
    }
    await pool.batch([HOTFIX, HOTFIX]);
    expect(await stopsOf(pool, tasks)).toEqual([null, "preempted", null, "preempted"]);
  });

  it("spares a task whose room is not needed", async ({ pool }) => {
    const tasks = [
      await running(pool, { cost: 3 }, "a", FOUR),
      await running(pool, { priority: 250 }, "a", FOUR),
    ];
    await pool.advance(60);
    await pool.submit({ ...HOTFIX, cost: 3 });
    expect(await stopsOf(pool, tasks)).toEqual(["preempted", null]);
  });

  it("stops the task that has the resource", async ({ pool }) => {
    const box = { ...FOUR, resources: { gpu: ["0"] } };
    const tasks = [
      await running(pool, { resources: { gpu: 1 } }, "a", box),
      await running(pool, { priority: 250 }, "a", box),
    ];
    await pool.advance(60);
    await pool.submit({ ...HOTFIX, resources: { gpu: 1 } });
    expect(await stopsOf(pool, tasks)).toEqual(["preempted", null]);
  });

  it.for([
    ["the gap is too small", (pool) => pool.submit({ priority: 191, cost: 2 })],
    ["that would not make room", (pool) => pool.submit({ ...HOTFIX, cost: 4 })],
    ["the bot does not match", (pool) => pool.submit({ ...HOTFIX, dimensions: { os: "macos" } })],
    ["another bot has room", (pool) => pool.register("b").then(() => pool.submit(HOTFIX))],
    ["the bot is drained", (pool) => pool.drain("a").then(() => pool.submit(HOTFIX))],
    ["the pool is paused", (pool) => pool.configure({ paused: true }).then(() => pool.submit(HOTFIX))],
    ["the task is blocked", (pool) => pool.submit({ ...HOTFIX, delaySecs: 60 })],
  ])("stops nothing if %s", async ([, arrange], { pool }) => {
    const tasks = [
      await running(pool, { cost: 2 }, "a", FOUR),
      await running(pool, { cost: 2, preemptible: false }, "a", FOUR),
    ];
    await pool.advance(60);
    await arrange(pool);
    expect(await stopsOf(pool, tasks)).toEqual([null, null]);
  });

  it("keeps the room from a task that has aged past the urgent one", async ({ pool }) => {
    await pool.configure({ agingSecs: 0.1 });
    const { lease } = await running(pool);
    const old = await pool.submit(NIGHTLY);
    await pool.advance(60);
    await pool.submit(HOTFIX);
    await pool.release(lease);
    expect((await pool.explain(old)).reason).toBe("reserved");
    expect((await pool.take("a")).name).toBe("hotfix");
  });

  it("keeps the room from backfill while several stop", async ({ pool }) => {
    const tasks = [await running(pool, { cost: 2 }, "a", FOUR), await running(pool, { cost: 2 }, "a", FOUR)];
    await pool.advance(60);
    const [urgent] = await pool.batch([
      { ...HOTFIX, cost: 4 },
      { priority: 199, expectedSecs: 1 },
    ]);
    const parked = await pool.park("a", FOUR);
    for (const { lease } of tasks) await pool.release(lease);
    expect(await parked.ids()).toEqual([urgent]);
  });

  it("makes room in a full group, and keeps it", async ({ pool }) => {
    await pool.configure({ groups: { all: { dimensions: {}, maxRunning: 1 } } });
    const { lease } = await running(pool);
    await pool.advance(60);
    await pool.submit({ ...HOTFIX, dimensions: { id: "a" } });
    expect(await pool.heartbeat(lease)).toBe("preempted");
    await pool.finish(lease, "failed");
    expect(idsOf(await pool.takeAll("b"))).toEqual([]);
    expect(namesOf(await pool.takeAll("a"))).toEqual(["hotfix"]);
  });
});
