import { describe, expect } from "vitest";
import { idsOf, it, namesOf, type Pool } from "./pool.ts";

const EIGHT = { capacity: 8, leaseSecs: 3600 };

/** Half of the bot is taken for ten minutes, and the bot is kept for a large task. */
async function reserve(pool: Pool, cost = 8) {
  await pool.submit({ name: "running", cost: 4, expectedSecs: 600 });
  const { lease } = await pool.take("a", EIGHT);
  return { lease, large: await pool.submit({ name: "large", cost }) };
}

describe("room that is kept for a large task", () => {
  it("goes to those that end in time, the shortest first within a priority", async ({ pool }) => {
    await reserve(pool);
    const [long] = await pool.batch([
      { name: "long", expectedSecs: 601 },
      { name: "middling", expectedSecs: 600 },
      { name: "worse", expectedSecs: 1, priority: 101 },
      { name: "short", timeoutSecs: 60 },
      { name: "unknown" },
    ]);
    expect(namesOf(await pool.takeAll("a", EIGHT))).toEqual(["short", "middling", "worse"]);
    expect(await pool.explain(long)).toMatchObject({
      reason: "reserved",
      message: expect.stringContaining("only if it would end within 10 minutes"),
    });
  });

  it("goes to those that take only what the large one will not", async ({ pool }) => {
    const { lease, large } = await reserve(pool, 6);
    await pool.fill(5);
    expect(await pool.takeAll("a", EIGHT)).toHaveLength(2);
    await pool.finish(lease);
    expect(idsOf(await pool.takeAll("a", EIGHT))).toEqual([large]);
  });

  it("goes to those that need another resource", async ({ pool }) => {
    const box = { ...EIGHT, resources: { gpu: ["0"] } };
    await pool.batch([
      { name: "first", resources: { gpu: 1 } },
      { resources: { gpu: 1 } },
      { name: "plain" },
    ]);
    expect(namesOf(await pool.takeAll("a", box))).toEqual(["first", "plain"]);
  });

  it("reaches a parked poll, from the middle of a queue", async ({ pool }) => {
    await reserve(pool);
    await pool.submit();
    const parked = await pool.park("a", EIGHT);
    expect(await pool.dryRun({ expectedSecs: 5 })).toMatchObject({ reason: "ready", estimatedWaitSecs: 0 });
    const id = await pool.submit({ expectedSecs: 5 });
    expect(await parked.ids()).toEqual([id]);
  });

  it("is lent from a group's budget too", async ({ pool }) => {
    await pool.configure({ groups: { all: { dimensions: {}, budget: 8 } } });
    await reserve(pool);
    await pool.batch([{ name: "long" }, { name: "short", expectedSecs: 60 }]);
    expect(namesOf(await pool.takeAll("b"))).toEqual(["short"]);
  });

  it("is not lent with backfill off, and other bots keep the queue's order", async ({ pool }) => {
    await pool.configure({ backfill: false });
    await reserve(pool);
    await pool.batch([
      { name: "long", expectedSecs: 500 },
      { name: "short", expectedSecs: 5 },
    ]);
    expect(await pool.idle("a", EIGHT)).toBe("reserved");
    await pool.configure({ backfill: true });
    expect(namesOf(await pool.takeAll("b", { capacity: 2 }))).toEqual(["long", "short"]);
  });

  it("goes by what like tasks took, but not by a failure", async ({ pool }) => {
    for (const [name, secs, outcome] of [
      ["lint 1", 30],
      ["e2e", 900],
      ["flaky", 1, "failed"],
    ]) {
      await pool.submit({ name });
      const { lease } = await pool.take("a", EIGHT);
      await pool.advance(secs);
      await pool.finish(lease, outcome);
    }
    await reserve(pool);
    await pool.batch([
      { name: "e2e" },
      { name: "flaky" },
      { name: "lint 2" },
      { name: "lint 2", owner: "other" },
    ]);
    expect(namesOf(await pool.takeAll("a", EIGHT))).toEqual(["lint 2"]);
  });

  it("is lent no more once what it waits for is past its expectedSecs", async ({ pool }) => {
    await reserve(pool);
    await pool.advance(601);
    await pool.submit({ expectedSecs: 1 });
    expect(await pool.idle("a", EIGHT)).toBe("reserved");
  });
});

describe("the estimated wait", () => {
  it("is what is left of the running tasks, and the tasks ahead", async ({ pool }) => {
    const ids = await pool.fill(6, () => ({ expectedSecs: 600 }));
    for (const bot of ["a", "b"]) await pool.take(bot);
    await pool.advance(100);
    const waits = await Promise.all(
      ids.slice(2).map(async (id) => (await pool.explain(id)).estimatedWaitSecs),
    );
    expect(waits).toEqual([500, 500, 1100, 1100]);
  });

  it("is until there is room for the whole task", async ({ pool }) => {
    await pool.batch([60, 300, 900].map((expectedSecs) => ({ cost: 2, expectedSecs })));
    await pool.takeAll("a", EIGHT);
    expect((await pool.dryRun({ cost: 6 })).estimatedWaitSecs).toBe(300);
  });

  it("goes by a full group", async ({ pool }) => {
    await pool.configure({ groups: { all: { dimensions: {}, maxRunning: 1 } } });
    const ids = await pool.fill(3, () => ({ expectedSecs: 600 }));
    await pool.takeAll("a");
    expect((await pool.explain(ids[2])).estimatedWaitSecs).toBe(1200);
  });

  it("takes a long queue to be like its first tasks", async ({ pool }) => {
    const ids = await pool.fill(1501, () => ({ expectedSecs: 10 }));
    await pool.take("a");
    expect((await pool.explain(ids[1500])).estimatedWaitSecs).toBe(15_000);
  });
});
