import { describe, expect } from "vitest";
import { bodyOf, it } from "./pool.ts";

const GPU = { dimensions: { gpu: "a100" } };
const LINUX = { dimensions: { os: "linux" } };

describe("a task that no live bot matches", () => {
  it("is queued with a warning", async ({ pool }) => {
    await pool.register("a", LINUX);
    expect(await bodyOf(pool.send.submit(GPU), 201)).toMatchObject({
      state: "queued",
      warning: expect.stringContaining("gpu"),
    });
    const { tasks } = await bodyOf(pool.send.batch([LINUX, GPU]), 201);
    expect(tasks.map((task: object) => "warning" in task)).toEqual([false, true]);
  });

  it("has no warning once a bot has registered, on any server", async ({ pool, second }) => {
    await pool.submit(GPU);
    await second.register("a", GPU);
    expect(await bodyOf(pool.send.submit(GPU), 201)).not.toHaveProperty("warning");
  });

  it("expires at once without waitForBot", async ({ pool }) => {
    await pool.register("a", LINUX);
    const { id, state } = await bodyOf(pool.send.submit({ ...GPU, waitForBot: false }), 201);
    expect([state, await pool.status(id)]).toEqual(["expired", "expired: no_matching_bot"]);
  });

  it.for([
    ["too small", { capacity: 1 }, 0],
    ["kept for other work", { onlyFor: ["tpu"] }, 0],
    ["a controller", { role: "control" }, 0],
    ["offline", {}, 121],
  ] as const)("is not matched by a bot that is %s", async ([, fields, secs], { pool }) => {
    await pool.register("a", { ...GPU, ...fields });
    await pool.advance(secs);
    const task = { ...GPU, cost: 2 };
    expect(await bodyOf(pool.send.submit(task), 201)).toHaveProperty("warning");
    expect((await pool.stats()).queues).toMatchObject([{ stranded: true }]);
    expect(await pool.status(await pool.submit({ ...task, waitForBot: false }))).toBe(
      "expired: no_matching_bot",
    );
  });

  it("is matched by a busy bot, known to another server", async ({ pool, second }) => {
    await second.submit(GPU);
    await second.take("a", GPU);
    expect(await pool.status(await pool.submit({ ...GPU, waitForBot: false }))).toBe("queued");
  });

  it("is judged as it enters the queue, not while it is blocked", async ({ pool }) => {
    const ids = await pool.batch(
      [GPU, LINUX].map((needs) => ({ ...needs, waitForBot: false, delaySecs: 5 })),
    );
    await pool.register("a", GPU);
    await pool.advance(5);
    expect(await pool.statuses(ids)).toEqual(["queued", "expired: no_matching_bot"]);
  });
});

describe("fallbacks", () => {
  it("are skipped to at once while no bot matches", async ({ pool }) => {
    await pool.register("a", LINUX);
    const id = await pool.submit({
      ...GPU,
      payload: "own",
      fallbacks: [{ dimensions: { gpu: "t4" } }, LINUX],
    });
    expect(await pool.task(id)).toMatchObject({
      state: "queued",
      fallback: 2,
      dimensions: { gpu: ["a100"] },
    });
    const task = await pool.take("a", LINUX);
    expect([task.payload, task.dimensions]).toEqual(["own", { os: ["linux"] }]);
  });

  it("give each step five minutes and the last a day", async ({ pool }) => {
    await pool.register("a", GPU);
    const id = await pool.submit({ ...GPU, fallbacks: [LINUX] });
    await pool.advance(299);
    expect((await pool.task(id)).fallback).toBe(0);
    await pool.advance(1);
    expect(await pool.idle("a", GPU)).toBe("no_work");
    await pool.advance(86_399);
    expect(await pool.task(id)).toMatchObject({ state: "queued", fallback: 1 });
    await pool.advance(1);
    expect(await pool.status(id)).toBe("expired: queue_timeout");
  });

  it("have their own time, payload and queue", async ({ pool }) => {
    const fallbacks = [
      { dimensions: { gpu: "t4" }, waitForBot: true, queueTimeoutSecs: 20 },
      { ...LINUX, payload: null },
    ];
    const id = await pool.submit({
      ...GPU,
      payload: "fast",
      waitForBot: true,
      queueTimeoutSecs: 10,
      fallbacks,
    });
    await pool.advance(10);
    await pool.advance(19);
    const { queue } = await pool.task(id);
    expect((await pool.stats()).queues).toMatchObject([
      { id: queue, dimensions: { gpu: ["t4"] }, queued: 1 },
    ]);
    await pool.advance(1);
    expect(await pool.take("a", LINUX)).toMatchObject({ id, payload: null });
  });

  it("end in no_matching_bot when the last does not wait", async ({ pool }) => {
    const id = await pool.submit({ ...GPU, fallbacks: [{ ...LINUX, waitForBot: false }] });
    expect(await pool.status(id)).toBe("expired: no_matching_bot");
  });

  it("are not used by a task that starts in time", async ({ pool }) => {
    await pool.register("a", GPU);
    const id = await pool.submit({ ...GPU, payload: "fast", fallbacks: [{ ...LINUX, payload: "slow" }] });
    expect(await pool.take("a", { ...GPU, leaseSecs: 900 })).toMatchObject({ payload: "fast" });
    await pool.advance(400);
    expect(await pool.task(id)).toMatchObject({ state: "running", fallback: 0 });
  });
});
