import { describe, expect } from "vitest";
import { commandsRun, it, namesOf, refusal, times } from "./pool.ts";

const named = (...names: string[]) => names.map((name) => ({ name }));

describe("order", () => {
  it("is by priority, then by arrival, across queues", async ({ pool }) => {
    await pool.submit({ name: "last", priority: 255 });
    await pool.submit({ name: "second", dimensions: { os: "linux" } });
    await pool.submit({ name: "third" });
    await pool.submit({ name: "fourth", dimensions: { os: "linux" }, cost: 2 });
    await pool.submit({ name: "first", dimensions: { os: "*" }, priority: 0 });
    const order = await pool.order({ dimensions: { os: "linux" } });
    expect(order).toEqual(["first", "second", "third", "fourth", "last"]);
  });

  it.for([0, 100, 255])("is exact within one instant, at priority %i", async (priority, { pool }) => {
    await pool.fill(300, (index) => ({ name: `${index}`, priority, dimensions: { n: `>=${index % 7}` } }));
    expect(namesOf(await pool.takeAll("a", { dimensions: { n: 7 } }))).toEqual(times(300, String));
  });

  it("holds for a bot that matches thousands of queues, behind hundreds that it does not", async ({
    pool,
  }) => {
    const bot = { dimensions: { n: 5000 }, capacity: 5000 };
    await pool.fill(300, (index) => ({ dimensions: { other: index }, priority: 0 }));
    // Each queue's second task ranks behind every first one.
    await pool.fill(4200, (index) => ({ name: `${index}`, dimensions: { n: `>=${index % 2100}` } }));
    const taken = [];
    while (taken.length < 4200) taken.push(...namesOf(await pool.takeAll("a", bot)));
    expect(taken).toEqual(times(4200, String));
  });

  it("holds across servers", async ({ pool, second }) => {
    for (let index = 0; index < 10; index++)
      await (index % 2 ? pool : second).submit({ name: `${index}`, dimensions: { n: `>=${index}` } });
    expect(await second.order({ dimensions: { n: 10 } })).toEqual(times(10, String));
  });

  it("is newest first within a priority in a lifo pool", async ({ pool }) => {
    await pool.configure({ order: "lifo" });
    await pool.batch([
      { name: "urgent", priority: 1 },
      { name: "front", front: true },
      ...named("old", "new"),
    ]);
    expect(await pool.order()).toEqual(["urgent", "front", "new", "old"]);
  });

  it("puts the latest front task first among its priority", async ({ pool }) => {
    await pool.batch([
      { name: "plain" },
      { name: "urgent", priority: 99 },
      { name: "front", front: true },
      { name: "later front", front: true },
    ]);
    expect(await pool.order()).toEqual(["urgent", "later front", "front", "plain"]);
  });

  it("passes over any number of tasks that the bot cannot run", async ({ pool, muster }) => {
    await pool.fill(10_000, () => ({ dimensions: { os: "macos" } }));
    const id = await pool.submit({ dimensions: { os: "linux" } });
    const before = await commandsRun(muster);
    expect(await pool.take("a", { dimensions: { os: "linux" } })).toMatchObject({ id });
    expect((await commandsRun(muster)) - before).toBeLessThan(500);
    await pool.cancelAll({ queue: (await pool.stats()).queues[0].id });
  });
});

describe("a task keeps its place", () => {
  it("through a release", async ({ pool }) => {
    await pool.batch(named("first", "second"));
    await pool.release((await pool.take("a")).lease);
    expect(await pool.order()).toEqual(["first", "second"]);
  });

  it("through a retry", async ({ pool }) => {
    await pool.batch(named("first", "second"));
    await pool.run("a", "bot_error");
    expect(await pool.order()).toEqual(["first", "second"]);
  });

  it("through blocking", async ({ pool }) => {
    await pool.batch([{ name: "first", delaySecs: 5 }, { name: "second" }]);
    await pool.advance(5);
    expect(await pool.order()).toEqual(["first", "second"]);
  });

  it("through a fallback", async ({ pool }) => {
    const step = { dimensions: { gpu: "*" }, waitForBot: true, queueTimeoutSecs: 5 };
    await pool.batch([{ name: "first", ...step, fallbacks: [{ dimensions: {} }] }, { name: "second" }]);
    await pool.advance(5);
    expect(await pool.order()).toEqual(["first", "second"]);
  });
});

describe("moving a task", () => {
  it("changes its priority, and keeps its arrival", async ({ pool }) => {
    const [early] = await pool.batch([{ name: "early" }, { name: "urgent", priority: 5 }, { name: "plain" }]);
    expect(await pool.move(early!, { priority: 5 })).toMatchObject({ priority: 5, state: "queued" });
    expect(await pool.order()).toEqual(["early", "urgent", "plain"]);
  });

  it("sends it to the front, and back again", async ({ pool }) => {
    const [, b, c] = await pool.batch(named("a", "b", "c"));
    await pool.move(b!, { front: true });
    await pool.move(c!, { front: true });
    await pool.move(b!, { front: false });
    expect(await pool.order()).toEqual(["c", "a", "b"]);
  });

  it("works while it is blocked", async ({ pool }) => {
    const [, late] = await pool.batch([{ name: "plain" }, { name: "late", delaySecs: 1 }]);
    await pool.move(late!, { priority: 1 });
    await pool.advance(1);
    expect(await pool.order()).toEqual(["late", "plain"]);
  });

  it("is refused once it runs or has ended", async ({ pool, muster }) => {
    const id = await pool.submit();
    const { lease } = await pool.take("a");
    await refusal(muster.patch(`/v1/tasks/${id}`, { priority: 1 }), 409, "wrong_state");
    await pool.finish(lease);
    await refusal(muster.patch(`/v1/tasks/${id}`, { priority: 1 }), 409, "wrong_state");
  });
});

describe("aging", () => {
  it("lets an old task outrank all that comes more than the gap later", async ({ pool }) => {
    await pool.configure({ agingSecs: 10 });
    await pool.submit({ name: "old", priority: 105 });
    await pool.advance(49);
    await pool.submit({ name: "within the gap" });
    await pool.advance(2);
    await pool.submit({ name: "after the gap" });
    expect(await pool.order()).toEqual(["within the gap", "old", "after the gap"]);
  });

  it("gives a front task a head start of one level", async ({ pool }) => {
    await pool.configure({ agingSecs: 10 });
    await pool.submit({ name: "11 seconds older" });
    await pool.advance(2);
    await pool.submit({ name: "9 seconds older" });
    await pool.advance(9);
    await pool.submit({ name: "front", front: true });
    expect(await pool.order()).toEqual(["11 seconds older", "front", "9 seconds older"]);
  });

  it.for([0.001, 365 * 86_400])(
    "of %d seconds keeps the extremes of priority in order",
    async (agingSecs, { pool }) => {
      await pool.configure({ agingSecs });
      await pool.batch([
        { name: "last", priority: 255 },
        { name: "second", priority: 0 },
        { name: "first", priority: 0, front: true },
      ]);
      expect(await pool.order()).toEqual(["first", "second", "last"]);
    },
  );

  it("is off by default, however long a task waits", async ({ pool }) => {
    await pool.submit({ name: "old", priority: 101, queueTimeoutSecs: 1e8 });
    await pool.advance(400 * 86_400);
    await pool.submit({ name: "new" });
    expect(await pool.order()).toEqual(["new", "old"]);
  });
});

describe("a fair pool", () => {
  const ownedBy = (owner: string, more = {}) => ({ owner, name: owner, ...more });
  const startOne = async (pool: { take: (bot: string) => Promise<{ name: string }> }, bot: string) =>
    (await pool.take(bot)).name;

  it("lets one owner use every bot, and starts a newcomer in the next free slot", async ({ pool }) => {
    await pool.configure({ order: "fair" });
    await pool.fill(1000, () => ownedBy("ann"));
    const held = [await pool.take("a"), await pool.take("b"), await pool.take("c")];
    await pool.submit(ownedBy("bob"));
    await pool.finish(held[0].lease);
    expect(await startOne(pool, "a")).toBe("bob");
  });

  it("shares by weight", async ({ pool }) => {
    await pool.configure({ order: "fair", weights: { ann: 3 } });
    await pool.batch([...times(20, () => ownedBy("bob")), ...times(20, () => ownedBy("ann"))]);
    const started = namesOf(await pool.takeAll("a", { capacity: 12 }));
    expect(started.filter((name) => name === "ann")).toHaveLength(9);
    expect(started).toHaveLength(12);
  });

  it("counts running cost, not tasks", async ({ pool }) => {
    await pool.configure({ order: "fair" });
    await pool.batch([...times(5, () => ownedBy("ann", { cost: 4 })), ...times(9, () => ownedBy("bob"))]);
    expect(namesOf(await pool.takeAll("a", { maxTasks: 5 })).sort()).toEqual([
      "ann",
      "bob",
      "bob",
      "bob",
      "bob",
    ]);
  });

  it("takes turns when nothing is running", async ({ pool }) => {
    await pool.configure({ order: "fair" });
    await pool.batch(["ann", "ann", "ann", "bob", "bob", "cy"].map((owner) => ownedBy(owner)));
    expect(await pool.order()).toEqual(["ann", "bob", "cy", "ann", "bob", "ann"]);
  });

  it("takes turns across queues", async ({ pool }) => {
    await pool.configure({ order: "fair" });
    await pool.batch([
      ...times(2, () => ownedBy("ann")),
      ...times(2, () => ownedBy("bob", { dimensions: { os: "*" } })),
    ]);
    expect(await pool.order({ dimensions: { os: "linux" } })).toEqual(["ann", "bob", "ann", "bob"]);
  });

  it("serves a better priority first, whatever its owner has running", async ({ pool }) => {
    await pool.configure({ order: "fair" });
    await pool.batch([ownedBy("bob"), ...times(3, () => ownedBy("ann", { priority: 1 }))]);
    expect(namesOf(await pool.takeAll("a"))).toEqual(["ann", "ann", "ann", "bob"]);
  });

  it("makes room for a large task whose owner has the turn", async ({ pool }) => {
    await pool.configure({ order: "fair" });
    await pool.fill(20, () => ownedBy("ann"));
    const held = await pool.takeAll("a", { capacity: 4 });
    await pool.submit(ownedBy("bob", { cost: 4 }));
    const started = [];
    for (const { lease } of held)
      started.push(
        ...(await pool.takeAll("a", { capacity: 4, finished: [{ lease, outcome: "succeeded" }] })),
      );
    expect(namesOf(started)).toEqual(["bob"]);
  });

  it("counts as ahead only the turns before a task's own", async ({ pool }) => {
    await pool.configure({ order: "fair" });
    await pool.fill(100, () => ownedBy("ann"));
    await pool.take("a");
    const ids = await pool.fill(3, () => ownedBy("bob"));
    expect(await Promise.all(ids.map(async (id) => (await pool.explain(id)).ahead))).toEqual([0, 2, 4]);
  });

  it("applies a new weight to tasks that already wait", async ({ pool }) => {
    await pool.configure({ order: "fair" });
    await pool.batch([...times(10, () => ownedBy("ann")), ...times(10, () => ownedBy("bob"))]);
    await pool.takeAll("a", { capacity: 4 });
    await pool.configure({ weights: { bob: 10 } });
    expect(namesOf(await pool.takeAll("b", { capacity: 4 }))).toEqual(times(4, () => "bob"));
  });
});
