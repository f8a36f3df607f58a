import { describe, expect } from "vitest";
import { bodyOf, eventually, idsOf, it } from "./pool.ts";

const DAY = 86_400;

describe("a reused result", () => {
  it("is as old as the real run, and always names it", async ({ pool }) => {
    await pool.configure({ retentionSecs: 100 });
    const task = { reuse: true, payload: "same" };
    const real = await pool.submit(task);
    await pool.run("bot");
    for (const secs of [40, 40]) {
      await pool.advance(secs);
      expect(await pool.task(await pool.submit(task))).toMatchObject({ reason: "reused", reusedFrom: real });
    }
    await pool.advance(40);
    await eventually(() => bodyOf(pool.server.get(`/v1/tasks/${real}`), 404));
    expect(await pool.status(await pool.submit(task))).toBe("queued");
  });

  it("comes from a run on a fallback, and serves a fallback", async ({ pool }) => {
    const mac = { dimensions: { os: "mac" } };
    const task = { reuse: true, dimensions: { os: "gone" }, fallbacks: [mac] };
    await pool.register("mac", mac);
    const real = await pool.submit(task);
    await pool.run("mac", "succeeded", mac);
    for (const again of [task, { reuse: true, ...mac }, { ...task, dimensions: { os: "other" } }])
      expect((await pool.task(await pool.submit(again))).reusedFrom).toBe(real);
    expect(await pool.status(await pool.submit({ ...task, fallbacks: [] }))).toBe("queued");
  });
});

describe("a drain", () => {
  it("outlasts the bot's leaving, until a resume", async ({ pool }) => {
    await pool.register("sick", { session: "one" });
    await pool.drain("sick", "bad disk");
    await pool.poll("sick", { session: "one", leave: true });
    await pool.submit();
    expect(await pool.idle("sick", { session: "two" })).toBe("draining");
    await pool.resume("sick");
    await pool.take("sick", { session: "two" });
  });

  it("outlasts the bot's removal, which says so", async ({ pool }) => {
    await pool.register("sick");
    await pool.drain("sick", "bad disk");
    expect(await bodyOf(pool.server.del(pool.inPool("/v1/bots/sick")))).toMatchObject({
      state: "offline",
      drain: { reason: "bad disk" },
      warning: expect.stringContaining("drain stays"),
    });
    await pool.submit();
    expect(await pool.idle("sick")).toBe("draining");
  });

  it("lasts for 30 days offline", async ({ pool }) => {
    await pool.register("sick");
    await pool.drain("sick");
    await pool.advance(29 * DAY);
    expect(await pool.idle("sick")).toBe("draining");
    await pool.advance(29 * DAY);
    expect((await pool.bot("sick")).drain).not.toBeNull();
    await pool.advance(2 * DAY);
    await pool.submit();
    await pool.take("sick");
  });
});

describe("an attempt is recorded as canceled", () => {
  const concurrency = { key: "branch", supersede: "all" };

  it.for(["canceled", "forced", "superseded"])("when its task is %s", async (how, { pool }) => {
    const id = await pool.submit({ concurrency });
    const { lease } = await pool.take("bot");
    if (how === "superseded") await pool.submit({ concurrency });
    else await pool.cancel(id, { force: how === "forced" });
    if (how !== "forced") await pool.finish(lease, "failed");
    expect(await pool.task(id)).toMatchObject({ state: "canceled", attempts: [{ outcome: "canceled" }] });
  });
});

it("after a release, a follower is told, and gets the new output from its start", async ({ pool }) => {
  const id = await pool.submit();
  const write = (lease: string, text: string) =>
    bodyOf(pool.server.post(`/v1/leases/${lease}/output?offset=0`, text));
  const read = (offset: string) => pool.server.get(`/v1/tasks/${id}/output?offset=${offset}`);
  const { lease } = await pool.take("first");
  await write(lease, "first\n");
  const before = await read("0");
  await pool.release(lease);
  await write((await pool.take("second")).lease, "the second bot's start\n");
  const after = await read(before.headers["muster-next-offset"]!);
  expect(after.text).toMatch(/^\n\[muster: .*starts again\]\nthe second bot's start\n$/);
  expect((await read(after.headers["muster-next-offset"]!)).text).toBe("");
  expect((await read("0")).text).toBe("the second bot's start\n");
});

it("one oversize task is all that is counted, explained and canceled as stranded", async ({ pool }) => {
  await pool.register("small", { capacity: 4 });
  const [oversize, ...others] = await pool.batch([{ cost: 64 }, {}, { cost: 4 }]);
  expect(await pool.stats()).toMatchObject({ strandedTasks: 1, queues: [{ queued: 3, strandedTasks: 1 }] });
  expect(idsOf(await pool.list("tasks", "stranded=true"))).toEqual([oversize]);
  expect((await pool.explain(others[0]!)).reason).not.toBe((await pool.explain(oversize!)).reason);
  expect((await pool.cancelAll({ stranded: true })).canceled).toBe(1);
  expect(await pool.statuses(others)).toEqual(["queued", "queued"]);
  expect(await pool.stats()).toMatchObject({ strandedTasks: 0, strandedQueues: 0 });
});
