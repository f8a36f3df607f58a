import { describe, expect } from "vitest";
import { it, namesOf, times } from "./pool.ts";

describe("a batch that prefers a, b and a", () => {
  const batch = ["a", "b", "a"].map((id, n) => ({ name: `${id}${n}`, prefer: [{ id }] }));
  const roomy = { capacity: 2, maxTasks: 2 };

  it.for(["one server", "two servers"])("gives each its own, on %s", async (where, { pool, second }) => {
    const a = await pool.park("a", roomy);
    const b = await (where === "one server" ? pool : second).park("b", roomy);
    await second.batch(batch);
    expect(namesOf((await a.reply).tasks)).toEqual(["a0", "a2"]);
    expect(namesOf((await b.reply).tasks)).toEqual(["b1"]);
  });
});

it("a dry run ranks like bots as dispatch does", async ({ pool, second }) => {
  const names = ["c", "a", "d", "b"];
  const polls = [];
  for (const [at, name] of names.entries()) polls.push(await (at % 2 ? second : pool).park(name));
  for (const [at, name] of names.entries()) {
    expect((await pool.dryRun()).candidates[0].bot).toBe(name);
    const id = await pool.submit();
    expect(await polls[at].ids()).toEqual([id]);
  }
});

describe("a failing bot", () => {
  const fail = async (pool, bot, count) => {
    for (let n = 0; n < count; n++) await pool.run(bot, "failed");
  };

  it("is held back with a reason, while the others do not fail", async ({ pool }) => {
    const ids = await pool.fill(40);
    await pool.take("sound-1");
    await pool.take("sound-2");
    await fail(pool, "broken", 5);
    expect(await pool.idle("broken")).not.toBeNull();
    expect(await pool.bot("broken")).toMatchObject({ coolingReason: expect.stringMatching(/last 5 tasks/) });
    expect((await pool.explain(ids[7])).message).toMatch(/held back \("broken"/);
  });

  it("gets work again when it is resumed, and one task after each rest", async ({ pool }) => {
    await pool.configure({ botTimeoutSecs: 3600 });
    await pool.fill(40);
    await pool.take("sound", { leaseSecs: 3600 });
    await fail(pool, "broken", 5);
    await pool.advance(120);
    await fail(pool, "broken", 1);
    expect(await pool.idle("broken")).not.toBeNull();
    await pool.resume("broken");
    await pool.take("broken");
  });

  it("is never held back if it is the last that could run the tasks", async ({ pool }) => {
    await pool.fill(20, () => ({ dimensions: { os: "mac" } }));
    await pool.register("other", { dimensions: { os: "linux" } });
    for (let n = 0; n < 20; n++) await pool.run("only", "failed", { dimensions: { os: "mac" } });
    expect((await pool.stats()).tasks).toMatchObject({ failed: 20, queued: 0 });
  });

  it("slows nobody when a commit fails everywhere", async ({ pool }) => {
    await pool.fill(30);
    for (const bot of times(30, (n) => `bot-${n % 3}`)) await pool.run(bot, "failed");
    expect((await pool.stats()).tasks).toMatchObject({ failed: 30, queued: 0 });
  });
});
