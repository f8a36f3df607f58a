import { describe, expect } from "vitest";
import { idsOf, it, namesOf, type Pool, refusal, times } from "./pool.ts";

const EIGHT = { capacity: 8 };
const MAC = { dimensions: { os: "macos" } };

describe("capacity", () => {
  it("left out means one task at a time, whatever its cost", async ({ pool }) => {
    await pool.batch([{ cost: 500 }, { cost: 0.1 }]);
    expect((await pool.poll("a", { maxTasks: 5 })).tasks).toMatchObject([{ cost: 500 }]);
    expect(await pool.idle("a")).toBe("at_capacity");
  });

  it("holds tasks up to their total cost, and maxTasks a reply", async ({ pool }) => {
    await pool.fill(5, () => ({ cost: 2 }));
    expect(await pool.takeAll("a", { ...EIGHT, maxTasks: 3 })).toHaveLength(3);
    expect(await pool.takeAll("a", EIGHT)).toHaveLength(1);
    expect(await pool.idle("a", EIGHT)).toBe("at_capacity");
  });

  it("is not exceeded by polls that race on two servers", async ({ pool, second }) => {
    await pool.fill(30);
    const taken = await Promise.all(times(20, (index) => (index % 2 ? pool : second).takeAll("a", EIGHT)));
    expect(taken.flat()).toHaveLength(8);
  });

  it("of 0 gets nothing, even where oversize tasks may run", async ({ pool }) => {
    await pool.configure({ oversize: "runAlone" });
    await pool.submit();
    expect(await pool.idle("a", { capacity: 0 })).toBe("at_capacity");
  });

  it("may shrink below what the bot holds", async ({ pool }) => {
    await pool.fill(5);
    const held = await pool.takeAll("a", { capacity: 3 });
    await pool.finish(held[0].lease);
    expect(await pool.idle("a", { capacity: 2 })).toBe("at_capacity");
  });

  it("is taken by kind, unless the task has its own cost", async ({ pool }) => {
    await pool.configure({ costs: { bisect: 4, try: 0.5 } });
    await pool.batch([{ kind: "Bisect" }, { kind: "try" }, { kind: "try", cost: 2 }]);
    expect(await pool.takeAll("a")).toMatchObject([{ cost: 4 }, { cost: 0.5 }, { cost: 2 }]);
    expect(await refusal(pool.send.batch([{}, { kind: "bisec" }]), 400, "invalid_request")).toContain(
      "bisect",
    );
    expect((await pool.stats()).tasks.queued).toBe(0);
  });
});

describe("a task larger than the bot", () => {
  it("is passed over", async ({ pool }) => {
    await pool.batch([{ name: "huge", cost: 9 }, { name: "small" }]);
    expect(await pool.order(EIGHT)).toEqual(["small"]);
  });

  it("runs alone in a runAlone pool, once the bot is empty", async ({ pool }) => {
    await pool.configure({ oversize: "runAlone" });
    await pool.batch([{ name: "before" }, { name: "huge", cost: 9 }, { name: "after" }]);
    for (const name of ["before", "huge", "after"]) {
      const tasks = await pool.takeAll("a", EIGHT);
      expect(namesOf(tasks)).toEqual([name]);
      await pool.finish(tasks[0].lease);
    }
  });
});

describe("a reservation", () => {
  /** Fills the bots with small tasks, and queues a large one ahead of more small ones. */
  async function crowd(pool: Pool, ...bots: string[]) {
    await pool.fill(40, () => ({ name: "small" }));
    const held = [];
    for (const bot of bots) held.push(await pool.takeAll(bot, EIGHT));
    return { held, large: await pool.submit({ name: "large", cost: 8, priority: 10 }) };
  }

  it("lets a large task start when the running ones end", async ({ pool }) => {
    const { held, large } = await crowd(pool, "a");
    for (const { lease } of held[0].slice(1)) {
      await pool.finish(lease);
      expect(await pool.idle("a", EIGHT)).toBe("reserved");
    }
    expect((await pool.bot("a")).reservedFor).toBe((await pool.task(large)).queue);
    await pool.finish(held[0][0].lease);
    expect(idsOf(await pool.takeAll("a", EIGHT))).toEqual([large]);
    expect((await pool.bot("a")).reservedFor).toBeNull();
  });

  it("holds one bot, and the others carry on", async ({ pool }) => {
    const { held } = await crowd(pool, "a", "b", "c");
    const idle = [];
    for (const [index, bot] of ["a", "b", "c"].entries()) {
      await pool.finish(held[index][0].lease);
      idle.push(await pool.idle(bot, EIGHT));
    }
    expect(idle).toEqual(["reserved", null, null]);
  });

  it("lets a task of better rank through", async ({ pool }) => {
    const { held } = await crowd(pool, "a");
    await pool.finish(held[0][0].lease);
    expect(await pool.idle("a", EIGHT)).toBe("reserved");
    const id = await pool.submit({ priority: 1 });
    expect(await pool.take("a", EIGHT)).toMatchObject({ id });
  });

  it.for(["is cancelled", "starts elsewhere", "is moved back"])(
    "ends when its task %s",
    async (ending, { pool }) => {
      const { held, large } = await crowd(pool, "a");
      await pool.finish(held[0][0].lease);
      const parked = await pool.park("a", { ...EIGHT, waitSecs: 10 });
      if (ending === "is cancelled") await pool.cancel(large);
      else if (ending === "starts elsewhere") await pool.take("b", EIGHT);
      else await pool.move(large, { priority: 200 });
      expect(namesOf((await parked.reply).tasks)).toEqual(["small"]);
    },
  );

  it("is made by a bot that was already parked, and ends in its start", async ({ pool }) => {
    await pool.submit();
    const { lease } = await pool.take("a", EIGHT);
    const parked = await pool.park("a", { ...EIGHT, waitSecs: 10 });
    const large = await pool.submit({ cost: 8 });
    await pool.submit();
    await pool.finish(lease);
    expect(await parked.ids()).toEqual([large]);
  });

  it("is not made by a bot that could never run the task", async ({ pool }) => {
    const { held } = await crowd(pool, "a");
    await pool.finish(held[0][0].lease);
    expect(await pool.idle("a", EIGHT)).toBe("reserved");
    expect(await pool.takeAll("small", { capacity: 4 })).toHaveLength(4);
  });

  it("moves on when its bot is drained", async ({ pool }) => {
    const { held } = await crowd(pool, "a", "b");
    for (const tasks of held) await pool.finish(tasks[0].lease);
    expect(await pool.idle("a", EIGHT)).toBe("reserved");
    await pool.drain("a");
    expect(await pool.idle("b", EIGHT)).toBe("reserved");
  });

  it("holds a group's budget too", async ({ pool }) => {
    await pool.configure({ groups: { all: { dimensions: {}, budget: 2 } } });
    await pool.fill(5);
    const [first, second] = [await pool.take("a"), await pool.take("b")];
    const large = await pool.submit({ cost: 2, priority: 10 });
    await pool.finish(first.lease);
    expect((await pool.poll("a")).tasks).toEqual([]);
    expect((await pool.poll("c")).tasks).toEqual([]);
    await pool.finish(second.lease);
    expect(await pool.take("c")).toMatchObject({ id: large });
  });
});

describe("a group", () => {
  it("with a budget of 1 runs exactly ten tasks of 0.1", async ({ pool }) => {
    await pool.configure({ groups: { all: { dimensions: {}, budget: 1 } } });
    await pool.fill(12, () => ({ cost: 0.1 }));
    expect(await pool.takeAll("a")).toHaveLength(10);
    expect(await pool.idle("b")).toBe("group_limit");
  });

  it("of bots caps what runs on them, and no others", async ({ pool }) => {
    await pool.configure({ groups: { macs: { ...MAC, maxRunning: 2, budget: 4 } } });
    await pool.fill(6);
    await pool.take("mac-1", MAC);
    expect(await pool.takeAll("mac-2", { ...MAC, capacity: 3 })).toHaveLength(1);
    expect(await pool.takeAll("linux")).toHaveLength(4);
    expect((await pool.stats()).groups).toEqual([
      { name: "macs", bots: 2, running: 2, capacity: 4, used: 2, maxRunning: 2, budget: 4 },
    ]);
  });

  it("of tasks caps those that name its values, and lets others pass", async ({ pool }) => {
    await pool.configure({
      groups: { licences: { of: "tasks", dimensions: { tool: "matlab" }, maxRunning: 1 } },
    });
    await pool.batch([
      { name: "first", dimensions: { tool: "matlab" } },
      { name: "second", dimensions: { tool: ["matlab", "git"] } },
      { name: "free", dimensions: { tool: "git" } },
    ]);
    expect(namesOf(await pool.takeAll("a", { dimensions: { tool: ["matlab", "git"] } }))).toEqual([
      "first",
      "free",
    ]);
  });

  it("may overlap another, and both caps hold", async ({ pool }) => {
    await pool.configure({
      groups: { macs: { ...MAC, maxRunning: 2 }, all: { dimensions: {}, maxRunning: 3 } },
    });
    await pool.fill(9);
    expect(await pool.takeAll("mac", MAC)).toHaveLength(2);
    expect(await pool.takeAll("linux")).toHaveLength(1);
  });

  it("counts tasks that were running before it was made", async ({ pool }) => {
    await pool.fill(5);
    const held = await pool.takeAll("a", { ...MAC, capacity: 3 });
    await pool.configure({ groups: { macs: { ...MAC, maxRunning: 3 } } });
    expect(await pool.idle("b", MAC)).toBe("group_limit");
    await pool.finish(held[0].lease);
    expect(await pool.takeAll("b", MAC)).toHaveLength(1);
  });

  it("is given back what a bot took, though the bot has changed since", async ({ pool }) => {
    await pool.configure({ groups: { macs: { ...MAC, maxRunning: 1 } } });
    await pool.fill(2);
    const { lease } = await pool.take("a", MAC);
    await pool.register("a", { dimensions: { os: "linux" } });
    await pool.finish(lease);
    expect((await pool.stats()).groups).toMatchObject([{ running: 0, used: 0 }]);
  });

  it("holds across servers", async ({ pool, second }) => {
    await pool.configure({ groups: { all: { dimensions: {}, maxRunning: 5 } } });
    await pool.fill(30);
    const taken = await Promise.all(
      times(20, (index) => (index % 2 ? pool : second).takeAll(`bot-${index}`)),
    );
    expect(taken.flat()).toHaveLength(5);
  });

  it("runs a task over its whole budget only alone, in a runAlone pool", async ({ pool }) => {
    await pool.configure({ groups: { all: { dimensions: {}, budget: 2 } } });
    const id = await pool.submit({ cost: 3 });
    expect(await pool.takeAll("a")).toEqual([]);
    await pool.configure({ oversize: "runAlone" });
    await pool.submit();
    expect(idsOf(await pool.takeAll("a"))).toEqual([id]);
  });
});

describe("control", () => {
  const HUB = { role: "control", capacity: 2 };

  it("takes controlCost on a controller for each attempt", async ({ pool }) => {
    await pool.configure({ controlCost: 1 });
    const [first, second, third] = await pool.fill(3);
    expect(await pool.takeAll("a")).toEqual([]);
    await pool.register("hub", HUB);
    const held = await pool.takeAll("a");
    expect(held).toMatchObject([{ controller: "hub" }, { controller: "hub" }]);
    expect((await pool.task(first!)).attempts).toMatchObject([{ bot: "a", controller: "hub" }]);
    const hub = await pool.bot("hub");
    expect({ ...hub, controlling: hub.controlling.sort() }).toMatchObject({
      used: 2,
      controlling: [first, second].sort(),
    });
    await pool.finish(held[0].lease);
    expect(idsOf(await pool.takeAll("a"))).toEqual([third]);
  });

  it("is done by a hybrid for its own tasks", async ({ pool }) => {
    await pool.configure({ controlCost: 1 });
    await pool.register("hub", { ...HUB, capacity: 100 });
    await pool.fill(3, () => ({ cost: 2 }));
    const held = await pool.takeAll("both", { role: "hybrid", capacity: 8 });
    expect(held).toMatchObject([{ controller: "both" }, { controller: "both" }]);
    expect((await pool.bot("both")).used).toBe(6);
  });

  it("keeps control tasks and execution tasks to their own bots", async ({ pool }) => {
    const pair = [{ name: "job" }, { name: "sync", runsOn: "control" }];
    await pool.batch(pair);
    expect(await pool.order({ role: "control" })).toEqual(["sync"]);
    await pool.batch(pair);
    expect(await pool.order()).toEqual(["job", "job"]);
    await pool.batch(pair);
    expect(await pool.order({ role: "hybrid" })).toEqual(["sync", "job", "sync"]);
  });

  it("is not given to a drained or offline controller", async ({ pool }) => {
    await pool.configure({ controlCost: 1 });
    await pool.register("gone", HUB);
    await pool.advance(121);
    await pool.register("drained", HUB);
    await pool.drain("drained");
    await pool.submit();
    expect(await pool.takeAll("a")).toEqual([]);
  });

  it("may end before the attempt does", async ({ pool }) => {
    await pool.configure({ controlCost: 1 });
    await pool.register("hub", HUB);
    await pool.submit();
    const { lease } = await pool.take("a");
    await pool.removeBot("hub");
    await pool.register("hub", HUB);
    expect((await pool.finish(lease)).state).toBe("succeeded");
    expect(await pool.bot("hub")).toMatchObject({ used: 0, controlling: [] });
  });
});
