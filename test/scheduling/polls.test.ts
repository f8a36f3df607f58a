import { Agent } from "undici";
import { describe, expect } from "vitest";
import { commandsRun, eventually, idsOf, it, type Pool, times } from "./pool.ts";

describe("a poll", () => {
  it("that finds nothing answers when its wait is over", async ({ pool }) => {
    expect(await pool.poll("a", { waitSecs: 0.05 })).toEqual({ tasks: [], finished: [], idle: "no_work" });
  });

  it("with maxTasks 0 only reports, and answers at once", async ({ pool }) => {
    const ids = await pool.fill(2);
    const { lease } = await pool.take("a");
    const reply = await pool.poll("a", {
      maxTasks: 0,
      waitSecs: 300,
      finished: [{ lease, outcome: "failed" }],
    });
    expect(reply).toMatchObject({ tasks: [], finished: [{ accepted: true }] });
    expect(await pool.statuses(ids)).toEqual(["failed", "queued"]);
  });

  it("may take from one queue only", async ({ pool }) => {
    const [, id] = await pool.batch([{}, { dimensions: { os: "linux" } }]);
    const only = { dimensions: { os: "linux" }, queue: (await pool.task(id!)).queue };
    expect(await pool.idle("mac", { ...only, dimensions: { os: "macos" } })).toBe("no_work");
    expect(idsOf(await pool.takeAll("a", only))).toEqual([id]);
  });

  it("may take one task only, if it matches", async ({ pool }) => {
    const [, task] = await pool.fill(3, () => ({ dimensions: { os: "linux" } }));
    expect(await pool.idle("mac", { task })).toBe("no_work");
    expect(idsOf(await pool.takeAll("a", { task, dimensions: { os: "linux" } }))).toEqual([task]);
    expect(await pool.idle("b", { task, dimensions: { os: "linux" } })).toBe("no_work");
  });
});

/** Each leaves bot "a" with nothing to take, and returns what then makes a task available to it. */
const WAKERS: Record<string, (pool: Pool) => Promise<() => Promise<unknown>>> = {
  "a submit to a new queue": async (pool) => () => pool.submit(),
  async "a submit to a known queue"(pool) {
    await pool.submit();
    await pool.take("b");
    return () => pool.submit();
  },
  async "a release"(pool) {
    await pool.submit();
    const { lease } = await pool.take("b");
    return () => pool.release(lease);
  },
  async "another bot's error"(pool) {
    await pool.submit();
    const { lease } = await pool.take("b");
    return () => pool.finish(lease, "bot_error");
  },
  async "a lapsed lease"(pool) {
    await pool.submit();
    await pool.take("b", { leaseSecs: 5 });
    return () => pool.advance(6);
  },
  async "the removal of a busy bot"(pool) {
    await pool.submit();
    await pool.take("b");
    return () => pool.removeBot("b");
  },
  async "the end of its own task"(pool) {
    await pool.fill(2);
    const { lease } = await pool.take("a");
    return () => pool.finish(lease);
  },
  async "the end of a delay"(pool) {
    await pool.submit({ delaySecs: 5 });
    return () => pool.advance(5);
  },
  async "a fallback"(pool) {
    await pool.submit({ dimensions: { gpu: "*" }, waitForBot: true, fallbacks: [{ dimensions: {} }] });
    return () => pool.advance(300);
  },
  async "the end of a dependency"(pool) {
    await pool.batch([{ alias: "build" }, { dependsOn: ["build"] }]);
    const { lease } = await pool.take("b");
    return () => pool.finish(lease);
  },
  async "a freed concurrency key"(pool) {
    const holder = await pool.submit({ concurrency: { key: "deploy" }, dimensions: { os: "macos" } });
    await pool.submit({ concurrency: { key: "deploy" } });
    return () => pool.cancel(holder);
  },
  async "the end of a pause"(pool) {
    await pool.configure({ paused: true });
    await pool.submit();
    return () => pool.configure({ paused: false });
  },
  async "a resume"(pool) {
    await pool.register("a");
    await pool.drain("a");
    await pool.submit();
    return () => pool.resume("a");
  },
  async "the end of cooling off"(pool) {
    await pool.fill(4, () => ({ maxAttempts: 1 }));
    for (let error = 0; error < 3; error++) await pool.run("a", "bot_error");
    return () => pool.advance(10);
  },
  async "the end of being avoided"(pool) {
    await pool.fill(2);
    await pool.take("b");
    await pool.run("a", "bot_error");
    return () => pool.advance(120);
  },
  async "the draining of the bot that a retry was kept for"(pool) {
    await pool.fill(2);
    await pool.take("b");
    await pool.run("a", "bot_error");
    return () => pool.drain("b");
  },
  async "room in a group"(pool) {
    await pool.configure({ groups: { all: { dimensions: {}, maxRunning: 1 } } });
    await pool.fill(2);
    const { lease } = await pool.take("b");
    return () => pool.finish(lease);
  },
  async "a raised cap"(pool) {
    await pool.configure({ groups: { all: { dimensions: {}, budget: 1 } } });
    await pool.submit({ cost: 2 });
    return () => pool.configure({ groups: { all: { budget: 2 } } });
  },
  async "the arrival of a controller"(pool) {
    await pool.configure({ controlCost: 1 });
    await pool.submit();
    return () => pool.register("hub", { role: "control", capacity: 5 });
  },
  async "room on a controller"(pool) {
    await pool.configure({ controlCost: 1 });
    await pool.register("hub", { role: "control", capacity: 1 });
    await pool.fill(2);
    const { lease } = await pool.take("b");
    return () => pool.finish(lease);
  },
};

describe("a parked poll", () => {
  it.for(Object.keys(WAKERS))("is answered by %s", async (cause, { pool }) => {
    const wake = await WAKERS[cause]!(pool);
    const parked = await pool.park("a", { waitSecs: 10 });
    await wake();
    expect(await parked.ids()).toHaveLength(1);
  });

  it.for(Object.keys(WAKERS))("on another server is answered by %s", async (cause, { pool, second }) => {
    const wake = await WAKERS[cause]!(pool);
    const parked = await second.park("a", { waitSecs: 10 });
    await wake();
    expect(await parked.ids()).toHaveLength(1);
  });

  it("stays parked for a task that it cannot run", async ({ pool }) => {
    const parked = await pool.park("a");
    await pool.submit({ dimensions: { os: "macos" } });
    const id = await pool.submit();
    expect(await parked.ids()).toEqual([id]);
  });

  it("for one task gets it when it is unblocked", async ({ pool }) => {
    const task = await pool.submit({ delaySecs: 5 });
    const parked = await pool.park("a", { task });
    await pool.submit({ priority: 1 });
    await pool.advance(5);
    expect(await parked.ids()).toEqual([task]);
  });

  it("applies its results before it waits, and reports them after", async ({ pool }) => {
    const id = await pool.submit();
    const { lease } = await pool.take("a");
    const parked = await pool.park("a", { finished: [{ lease, outcome: "succeeded" }] });
    expect(await pool.status(id)).toBe("succeeded");
    await pool.submit();
    expect((await parked.reply).finished).toEqual([{ lease, accepted: true, code: null }]);
  });

  it("says why it got nothing as things stand at the end", async ({ pool }) => {
    const parked = await pool.park("a", { waitSecs: 1 });
    await pool.configure({ paused: true });
    expect((await parked.reply).idle).toBe("paused");
  });

  it("keeps its bot live", async ({ pool }) => {
    await pool.park("a");
    for (let step = 0; step < 10; step++) await pool.advance(30);
    expect((await pool.bot("a")).state).toBe("idle");
  });

  it("shares a batch with the others, one task each", async ({ pool, second }) => {
    const parked = [];
    for (let bot = 0; bot < 10; bot++) parked.push(await (bot % 2 ? pool : second).park(`bot-${bot}`));
    const ids = await pool.fill(10);
    expect((await Promise.all(parked.map((poll) => poll.ids()))).flat().sort()).toEqual(ids.sort());
  });

  it("that is aborted as a task arrives loses no task", async ({ pool }) => {
    for (let round = 0; round < 30; round++) {
      const abort = new AbortController();
      const parked = await pool.park(`bot-${round}`, { leaseSecs: 10 }, abort.signal);
      const submitted = pool.submit({ dimensions: { id: `bot-${round}|sweeper` } });
      setTimeout(() => abort.abort(), round % 4);
      await submitted;
      await parked.reply.catch(() => {});
      await pool.server.parked(0);
    }
    // A reply that was already on its way is only recovered by its lease.
    await pool.advance(11);
    expect(await pool.takeAll("sweeper")).toHaveLength(30);
  });

  it("among 2,000 gets a task at no cost to Redis for the others", async ({ pool, muster }) => {
    const dispatcher = new Agent();
    const polls = [];
    while (polls.length < 2000) {
      const poll = (index: number) => ({
        pool: pool.name,
        bot: `bot-${polls.length + index}`,
        waitSecs: 100,
      });
      polls.push(...times(200, poll).map((body) => muster.post("/v1/poll", body, { dispatcher })));
      await muster.parked(polls.length);
    }
    const before = await commandsRun(muster);
    const id = await pool.submit();
    expect(idsOf((await Promise.race(polls)).body.tasks)).toEqual([id]);
    expect((await commandsRun(muster)) - before).toBeLessThan(1000);
    await muster.parked(1999);
    await Promise.allSettled([...polls, dispatcher.destroy()]);
  });
});

describe("placement", () => {
  /** Parks the bots in order, submits the task, and names the bot that gets it. */
  async function placed(pool: Pool, bots: Record<string, Record<string, unknown>>, task = {}) {
    for (const [bot, fields] of Object.entries(bots)) await pool.park(bot, fields);
    const id = await pool.submit(task);
    return eventually(async () => (await pool.task(id)).attempts[0].bot);
  }
  const SIZES = { medium: { capacity: 4 }, large: { capacity: 8 }, small: { capacity: 2 } };

  it("spreads to the bot with the most room", async ({ pool }) => {
    expect(await placed(pool, SIZES)).toBe("large");
  });

  it("counts the room that is left, not the size", async ({ pool }) => {
    await pool.submit({ cost: 5 });
    await pool.take("large", SIZES.large);
    expect(await placed(pool, SIZES)).toBe("medium");
  });

  it.for([
    ["spread", { a: 2, b: 2 }],
    ["pack", { a: 4, b: 0 }],
  ] as const)("shares out a batch by %s", async ([placement, used], { pool }) => {
    await pool.configure({ placement });
    const parked = await pool.park("a", { capacity: 8, maxTasks: 8 });
    await pool.park("b", { capacity: 8, maxTasks: 8 });
    await pool.fill(4);
    await parked.reply;
    expect({ a: (await pool.bot("a")).used, b: (await pool.bot("b")).used }).toEqual(used);
  });

  it("prefers a bot that a fallback has made eligible", async ({ pool }) => {
    const task = { dimensions: { gpu: "*" }, fallbacks: [{ dimensions: {} }], prefer: [{ id: "small" }] };
    expect(await placed(pool, SIZES, task)).toBe("small");
  });

  it("gives the better task of a batch the better bot", async ({ pool }) => {
    const [large, small] = [await pool.park("large", SIZES.large), await pool.park("small", SIZES.small)];
    const [plain, urgent] = await pool.batch([{}, { priority: 1 }]);
    expect([await large.ids(), await small.ids()]).toEqual([[urgent], [plain]]);
  });

  it("gives each task of a batch the bot that it prefers", async ({ pool }) => {
    const bots = ["a", "b", "c"];
    const parked = [];
    for (const bot of bots) parked.push(await pool.park(bot));
    const ids = await pool.batch(bots.toReversed().map((id) => ({ prefer: [{ id }] })));
    expect((await Promise.all(parked.map((poll) => poll.ids()))).flat()).toEqual(ids.toReversed());
  });

  it("serves unlike tasks of one batch with unlike bots", async ({ pool }) => {
    const parked = [
      await pool.park("gpu", { dimensions: { gpu: "t4" }, waitSecs: 10 }),
      await pool.park("plain", { waitSecs: 10 }),
    ];
    await pool.batch([{ dimensions: { gpu: "*" } }, {}]);
    expect((await Promise.all(parked.map((poll) => poll.ids()))).flat()).toHaveLength(2);
  });

  it("packs onto the fullest bot that fits", async ({ pool }) => {
    await pool.configure({ placement: "pack" });
    expect(await placed(pool, SIZES, { cost: 3 })).toBe("medium");
  });

  it("among equals chooses the longest waiting", async ({ pool }) => {
    expect(await placed(pool, { z: { dimensions: { os: "linux" } }, a: {}, m: {} })).toBe("z");
  });

  it("puts the best preference before room", async ({ pool }) => {
    const bots = {
      roomy: { capacity: 16 },
      near: { capacity: 8, dimensions: { zone: "a" } },
      warm: { capacity: 1, dimensions: { cache: "web" } },
    };
    expect(await placed(pool, bots, { prefer: [{ cache: "web" }, { zone: "a" }] })).toBe("warm");
  });

  it("follows a preference for a task that was blocked, or came through another server", async ({
    pool,
    second,
  }) => {
    await second.park("cold");
    const warm = await second.park("warm", { waitSecs: 10 });
    const id = await pool.submit({ delaySecs: 1, prefer: [{ id: "warm" }] });
    await pool.advance(1);
    expect(await warm.ids()).toEqual([id]);
  });

  it("never waits for a preferred bot", async ({ pool }) => {
    await pool.register("warm");
    expect(await placed(pool, { cold: {} }, { prefer: [{ id: "warm" }] })).toBe("cold");
  });

  it("sends an oversize task to the largest idle bot, even when packing", async ({ pool }) => {
    await pool.configure({ oversize: "runAlone", placement: "pack" });
    expect(await placed(pool, SIZES, { cost: 20 })).toBe("large");
  });

  it("sends a task to a bot that fits it before one where it would run alone", async ({ pool }) => {
    await pool.configure({ oversize: "runAlone", placement: "pack" });
    expect(await placed(pool, SIZES, { cost: 6, prefer: [{ id: "small" }] })).toBe("large");
  });
});
