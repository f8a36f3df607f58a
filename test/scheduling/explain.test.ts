import { describe, expect } from "vitest";
import { bodyOf, it, type Pool, times } from "./pool.ts";

const LINUX = { dimensions: { os: "linux" } };

/** For each reason: a set-up that returns the task, and what the message must name. */
const CAUSES: Record<string, [(pool: Pool) => Promise<string>, ...(string | RegExp)[]]> = {
  not_waiting: [
    async (pool) => {
      await pool.submit();
      return (await pool.take("mac-1")).id;
    },
    "mac-1",
  ],
  dependencies: [async (pool) => pool.submit({ dependsOn: [await pool.submit()], delaySecs: 9 })],
  delayed: [(pool) => pool.submit({ delaySecs: 90 })],
  concurrency: [
    async (pool) => {
      await pool.submit({ concurrency: { key: "deploy/prod" } });
      return pool.submit({ concurrency: { key: "deploy/prod" } });
    },
    "deploy/prod",
  ],
  paused: [
    async (pool) => {
      await pool.configure({ paused: true });
      return pool.submit();
    },
    "paused",
  ],
  no_bots: [(pool) => pool.submit(), /start/i],
  no_matching_bot: [
    async (pool) => {
      await pool.register("a", LINUX);
      return pool.submit({ dimensions: { os: "windows" } });
    },
    "windows",
  ],
  too_large: [
    async (pool) => {
      await pool.register("a", { capacity: 4 });
      return pool.submit({ cost: 6.5 });
    },
    "6.5",
    "4",
  ],
  bots_draining: [
    async (pool) => {
      await pool.register("mac-1");
      await pool.drain("mac-1", "disk swap");
      return pool.submit();
    },
    "mac-1",
    "disk swap",
  ],
  bots_cooling_off: [
    async (pool) => {
      await pool.fill(3, () => ({ maxAttempts: 1 }));
      for (let error = 0; error < 3; error++) await pool.run("mac-1", "bot_error");
      return pool.submit();
    },
    "mac-1",
    "10 seconds",
  ],
  avoiding_bot: [
    async (pool) => {
      await pool.fill(2);
      await pool.take("mac-2");
      return (await pool.run("mac-1", "bot_error")).id;
    },
    "mac-1",
  ],
  group_limit: [
    async (pool) => {
      await pool.configure({ groups: { licences: { dimensions: {}, maxRunning: 1 } } });
      await pool.submit();
      await pool.take("a", { capacity: 2 });
      return pool.submit();
    },
    "licences",
    "maxRunning",
  ],
  no_controller: [
    async (pool) => {
      await pool.configure({ controlCost: 1 });
      await pool.register("a");
      return pool.submit();
    },
    "control",
  ],
  reserved: [
    async (pool) => {
      await pool.batch([{}, { cost: 2 }]);
      await pool.takeAll("mac-1", { capacity: 2 });
      const id = await pool.submit();
      expect(await pool.idle("mac-1", { capacity: 2 })).toBe("reserved");
      return id;
    },
    "mac-1",
  ],
  bots_busy: [
    async (pool) => {
      await pool.submit();
      await pool.take("a");
      return pool.submit();
    },
    "busy",
  ],
  ready: [
    async (pool) => {
      await pool.register("a");
      return pool.submit();
    },
  ],
};

describe("an explanation", () => {
  it.for(Object.keys(CAUSES))("names its own cause: %s", async (reason, { pool, second }) => {
    const [setUp, ...mentions] = CAUSES[reason]!;
    const id = await setUp(pool);
    const explanation = await pool.explain(id);
    expect(explanation.reason).toBe(reason);
    expect(explanation.message).toMatch(/^[A-Z0-9].*[.?]$/);
    for (const mention of mentions) expect(explanation.message).toMatch(mention);
    expect(await second.explain(id)).toEqual(explanation);
  });

  it("counts the matching bots, and the tasks ahead in any queue that they serve", async ({ pool }) => {
    await pool.fill(2);
    for (const bot of ["a", "b"]) await pool.take(bot, LINUX);
    await pool.register("mac", { dimensions: { os: "macos" }, onlyFor: ["os"] });
    const [, , , id] = await pool.batch([LINUX, {}, { dimensions: { os: "windows" } }, LINUX, LINUX]);
    await pool.submit({ ...LINUX, priority: 1 });
    expect(await pool.explain(id!)).toMatchObject({
      reason: "bots_busy",
      matchingBots: 2,
      ahead: 3,
      blockedBy: [],
      estimatedWaitSecs: null,
      dimensions: [{ key: "os", value: "linux", bots: 2, nearest: [] }],
    });
  });

  it("estimates the wait from how fast the queue has moved", async ({ pool }) => {
    const ids = await pool.fill(21);
    let { lease } = await pool.take("a");
    for (let done = 0; done < 10; done++) {
      await pool.advance(30);
      ({ lease } = await pool.take("a", { finished: [{ lease, outcome: "succeeded" }] }));
    }
    const { ahead, estimatedWaitSecs } = await pool.explain(ids[20]!);
    expect(ahead).toBe(9);
    expect(estimatedWaitSecs).toBeGreaterThanOrEqual(240);
    expect(estimatedWaitSecs).toBeLessThanOrEqual(360);
  });

  it("lists the unfinished tasks that it waits for", async ({ pool }) => {
    const [done, pending] = await pool.fill(2);
    const id = await pool.submit({ dependsOn: [done, pending] });
    await pool.run("a");
    expect((await pool.explain(id)).blockedBy).toEqual([pending]);
  });

  it("follows dependencies to the task that holds them all up", async ({ pool }) => {
    await pool.register("a", LINUX);
    const [build, test, deploy] = await pool.batch([
      { alias: "build", dimensions: { os: "linx" } },
      { alias: "test", dependsOn: ["build"] },
      { dependsOn: ["test"] },
    ]);
    const { blockedBy, message } = await pool.explain(deploy!);
    expect(blockedBy).toEqual([test]);
    expect(message).toMatch(new RegExp(`${build}, which waits because .*linx.*linux`));
    await pool.take("typo", { dimensions: { os: "linx" } });
    expect((await pool.explain(deploy!)).message).toContain(`${build}, which is running on "typo"`);
  });

  it("says why no bot matched a task that has expired", async ({ pool }) => {
    await pool.register("a", LINUX);
    const id = await pool.submit({ dimensions: { os: "linx" }, waitForBot: false });
    expect(await pool.explain(id)).toMatchObject({
      reason: "not_waiting",
      message: expect.stringMatching(/expired.*linx.*linux/),
    });
  });

  it("names the holder of a key, and its bot if that is silent", async ({ pool }) => {
    const holder = await pool.submit({ concurrency: { key: "deploy" } });
    const id = await pool.submit({ concurrency: { key: "deploy" } });
    await pool.take("deployer-1", { leaseSecs: 10 });
    await pool.advance(60);
    expect(await pool.explain(id)).toMatchObject({
      blockedBy: [holder],
      message: expect.stringMatching(/deployer-1.*silent|silent.*deployer-1/),
    });
  });

  it("calls a task too large for a whole budget too_large", async ({ pool }) => {
    await pool.configure({ groups: { phones: { dimensions: {}, budget: 2 } } });
    await pool.register("a");
    expect(await pool.explain(await pool.submit({ cost: 3 }))).toMatchObject({
      reason: "too_large",
      message: expect.stringContaining("phones"),
    });
  });

  it("gives an unhealthy bot's own words", async ({ pool }) => {
    await pool.register("a", { unhealthy: "disk full" });
    expect(await pool.explain(await pool.submit())).toMatchObject({
      reason: "bots_draining",
      message: expect.stringContaining("disk full"),
    });
  });

  it("says that a large task has a bot kept for it", async ({ pool }) => {
    const [, large] = await pool.batch([{}, { cost: 2 }]);
    await pool.takeAll("mac-1", { capacity: 2 });
    expect(await pool.explain(large!)).toMatchObject({
      reason: "bots_busy",
      message: expect.stringMatching(/mac-1.* kept for it/),
    });
  });

  it("says when a queued task will move on", async ({ pool }) => {
    await pool.submit();
    await pool.take("a", LINUX);
    const id = await pool.submit({ ...LINUX, fallbacks: [{ dimensions: {} }] });
    await pool.advance(60);
    expect((await pool.explain(id)).message).toMatch(/fallback 1 in 4 minutes/);
  });

  it("warns that a blocked task will find no bot", async ({ pool }) => {
    await pool.register("a", LINUX);
    const id = await pool.submit({ dimensions: { os: "linx" }, delaySecs: 60 });
    expect(await pool.explain(id)).toMatchObject({
      reason: "delayed",
      matchingBots: 0,
      estimatedWaitSecs: null,
      dimensions: [{ bots: 0, nearest: ["linux"] }],
    });
  });

  it("is not misled by one drained bot when the other is busy", async ({ pool }) => {
    const [, id] = await pool.fill(2);
    await pool.take("busy");
    await pool.register("drained", { unhealthy: "disk full" });
    expect((await pool.explain(id!)).reason).toBe("bots_busy");
  });
});

describe("a need that no bot meets", () => {
  const explained = async (pool: Pool, task: Record<string, unknown>) =>
    pool.explain(await pool.submit(task));

  it("is shown with the nearest value", async ({ pool }) => {
    await pool.register("a", { dimensions: { os: "linux", arch: "x64" } });
    await pool.register("b", { dimensions: { os: "windows", arch: "x64" } });
    expect(await explained(pool, { dimensions: { os: "linx", arch: "x64" } })).toMatchObject({
      reason: "no_matching_bot",
      message: expect.stringMatching(/linx.*linux/),
      matchingBots: 0,
      estimatedWaitSecs: null,
      dimensions: [
        { key: "arch", value: "x64", bots: 2, nearest: [] },
        { key: "os", value: "linx", bots: 0, nearest: ["linux"] },
      ],
    });
  });

  it("is shown with the nearest key", async ({ pool }) => {
    await pool.register("a", { dimensions: { arch: "x64" } });
    expect((await explained(pool, { dimensions: { acrh: "x64" } })).message).toMatch(/acrh.*arch/);
  });

  it("is shown with the nearest pool that has bots", async ({ pool }) => {
    await pool.register("a", { pool: "release-builders" });
    expect(await explained(pool, { pool: "release-bilders" })).toMatchObject({
      reason: "no_bots",
      message: expect.stringContaining("release-builders"),
    });
  });

  it("is shown with what bots do have, for a comparison", async ({ pool }) => {
    await pool.register("a", { dimensions: { cores: 16 } });
    expect((await explained(pool, { dimensions: { cores: ">=32" } })).message).toMatch(/cores>=32.*16/);
  });

  it("in combination says which one to drop", async ({ pool }) => {
    for (const bot of ["a", "b"]) await pool.register(bot, { dimensions: { os: "linux", arch: "x64" } });
    await pool.register("c", { dimensions: { os: "windows", arch: "arm64", gpu: "t4" } });
    const { message, dimensions } = await explained(pool, {
      dimensions: { os: "linux", arch: "x64", gpu: "t4" },
    });
    expect(message).toMatch(/(drop|without) \S*gpu/i);
    expect(dimensions.map((need: { bots: number }) => need.bots)).toEqual([2, 1, 2]);
  });

  it("is not explained by an offline bot that was too small", async ({ pool }) => {
    await pool.register("mini", { dimensions: { os: "macos" }, capacity: 1 });
    await pool.advance(200);
    await pool.register("a", LINUX);
    expect((await explained(pool, { dimensions: { os: "macos" }, cost: 2 })).message).not.toContain("mini");
  });

  it("is not blamed when the bot is kept for other work", async ({ pool }) => {
    await pool.register("a", { dimensions: { os: "linux", gpu: "t4" }, onlyFor: ["gpu"] });
    expect(await explained(pool, LINUX)).toMatchObject({
      reason: "no_matching_bot",
      message: expect.stringContaining("onlyFor"),
    });
  });

  it("is not blamed when the bot has the wrong role", async ({ pool }) => {
    await pool.register("a", LINUX);
    expect((await explained(pool, { ...LINUX, runsOn: "control" })).message).toContain("control");
  });

  it("names the offline bot that would meet it", async ({ pool }) => {
    await pool.register("mac-1", { dimensions: { os: "macos" } });
    await pool.advance(200);
    await pool.register("a", LINUX);
    expect((await explained(pool, { dimensions: { os: "macos" } })).message).toMatch(
      /mac-1.*offline|offline.*mac-1/,
    );
  });
});

describe("a dry run", () => {
  it("ranks the bots with room, and queues and reserves nothing", async ({ pool }) => {
    const bots = { tiny: 1, small: 2, large: 8, warm: 3 };
    for (const [bot, capacity] of Object.entries(bots)) await pool.register(bot, { ...LINUX, capacity });
    await pool.register("mac", { capacity: 64 });
    const result = await pool.dryRun({ ...LINUX, cost: 2, prefer: [{ id: "warm" }] });
    expect(result).toMatchObject({
      id: expect.any(String),
      reason: "ready",
      candidates: [{ bot: "warm" }, { bot: "large", capacity: 8, used: 0 }, { bot: "small" }],
      dimensions: [{ key: "os", bots: 4 }],
    });
    expect(await pool.stats()).toMatchObject({ tasks: { queued: 0 }, queueCount: 0, capacity: { used: 0 } });
  });

  it("says what the real task is then told", async ({ pool }) => {
    await pool.configure({ costs: { big: 3 } });
    await pool.fill(4);
    await pool.takeAll("a", { ...LINUX, capacity: 2 });
    for (const task of [
      {},
      { priority: 1 },
      { kind: "big" },
      { dimensions: { os: "linx" } },
      { delaySecs: 9 },
    ]) {
      const { reason, ahead, matchingBots, dimensions, candidates } = await pool.dryRun(task);
      expect(await pool.explain(await pool.submit(task))).toMatchObject({
        reason,
        ahead,
        matchingBots,
        dimensions,
      });
      expect(candidates).toEqual([]);
    }
  });

  it("follows fallbacks as the real task would", async ({ pool }) => {
    await pool.register("a", LINUX);
    const result = await pool.dryRun({ dimensions: { gpu: "*" }, fallbacks: [LINUX] });
    expect(result).toMatchObject({ reason: "ready", candidates: [{ bot: "a" }] });
  });

  it("says when the real task would end at once", async ({ pool }) => {
    const id = await pool.submit();
    await pool.run("a", "failed");
    expect((await pool.dryRun({ dependsOn: [id] })).message).toMatch(/canceled at once/);
    expect((await pool.dryRun({ dependsOn: [id], runIf: "ended" })).reason).toBe("ready");
    expect((await pool.dryRun({ ...LINUX, waitForBot: false })).message).toMatch(/expire at once/);
  });

  it("sees dependencies and a held key", async ({ pool }) => {
    const id = await pool.submit({ concurrency: { key: "deploy" } });
    expect(await pool.dryRun({ dependsOn: [id] })).toMatchObject({ reason: "dependencies", blockedBy: [id] });
    expect(await pool.dryRun({ concurrency: { key: "deploy" } })).toMatchObject({
      reason: "concurrency",
      blockedBy: [id],
    });
    await pool.dryRun({ concurrency: { key: "deploy", supersede: "all" } });
    expect(await pool.status(id)).toBe("queued");
  });
});

describe("the history", () => {
  it("lists placements newest first, with dry runs only on request", async ({ pool, muster }) => {
    const [first, second] = await pool.fill(2);
    await pool.advance(4);
    await pool.run("a");
    await pool.advance(1);
    const { id } = await pool.dryRun();
    await pool.advance(1);
    await pool.run("b");
    expect(await pool.read("history")).toEqual({
      total: 2,
      nextCursor: null,
      items: [
        { at: pool.timeIn(0), task: second, bot: "b", queuedSecs: 6, dryRun: false },
        { at: pool.timeIn(-2), task: first, bot: "a", queuedSecs: 4, dryRun: false },
      ],
    });
    expect(await pool.list("history", "dryRuns=true&limit=1")).toMatchObject([
      { task: second },
      { task: id, bot: "a", dryRun: true },
      { task: first },
    ]);
    expect(await bodyOf(muster.get(`/v1/history?task=${first}`))).toMatchObject({
      total: 1,
      items: [{ bot: "a" }],
    });
  });

  it("keeps the latest 1,000, which dry runs never push out", async ({ pool }) => {
    const ids = await pool.fill(1100);
    while ((await pool.takeAll("a", { capacity: 2000 })).length > 0);
    for (let round = 0; round < 11; round++) await Promise.all(times(100, () => pool.dryRun()));
    expect((await pool.read("history")).total).toBe(1000);
    expect((await pool.list("history", "limit=300")).map(({ task }) => task)).toEqual(
      ids.slice(100).reverse(),
    );
  });
});
