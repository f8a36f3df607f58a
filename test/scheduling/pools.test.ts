import { describe, expect } from "vitest";
import { bodyOf, eventually, it, refusal } from "./pool.ts";

describe("a pool", () => {
  it("is empty before its first write, and reading does not make it", async ({ pool }) => {
    for (const list of ["tasks", "bots", "queues", "history"]) expect(await pool.list(list)).toEqual([]);
    expect(await pool.stats()).toMatchObject({
      tasks: { queued: 0 },
      capacity: { total: 0 },
      queuedSecs: null,
    });
    expect(await pool.read("backlog")).toEqual({ queued: 0, running: 0, demand: 0 });
    const names = async () =>
      (await bodyOf(pool.server.get("/v1/pools"))).items.map((each: { pool: string }) => each.pool);
    expect(await names()).not.toContain(pool.name);
    await pool.submit({ pool: pool.name.toUpperCase() });
    expect(await names()).toContain(pool.name);
  });

  it("is `default` when none is named", async ({ muster }) => {
    const { id } = await bodyOf(muster.post("/v1/tasks"), 201);
    expect((await bodyOf(muster.post("/v1/poll", { bot: "a" }))).tasks).toMatchObject([{ id }]);
    expect((await bodyOf(muster.get(`/v1/tasks/${id}`))).pool).toBe("default");
  });

  it("starts with the default settings", async ({ pool, muster }) => {
    await pool.register("a");
    expect(await bodyOf(muster.get(`/v1/pools/${pool.name}`))).toEqual({
      pool: pool.name,
      order: "fifo",
      paused: false,
      maxWaiting: 2_000_000,
      retentionSecs: 604_800,
      retentionTasks: 100_000,
      botTimeoutSecs: 120,
      agingSecs: null,
      placement: "spread",
      oversize: "wait",
      backfill: true,
      preemption: { priorityGap: 10, minRunSecs: 60, maxTimes: 3 },
      costs: {},
      weights: {},
      controlCost: 0,
      groups: {},
      maxOutputBytes: 2 ** 30,
      webhook: null,
    });
  });

  it("that is paused takes tasks and hands out none, on every server at once", async ({ pool, second }) => {
    await second.register("a");
    await pool.configure({ paused: true });
    await second.submit();
    expect(await second.idle("a")).toBe("paused");
    await pool.configure({ paused: null });
    await second.take("a");
  });
});

describe("a change of settings", () => {
  it("merges into the old ones, and null resets", async ({ pool }) => {
    await pool.configure({ maxWaiting: 5, placement: "pack", costs: { a: 1, b: 2 } });
    const merged = await pool.configure({ maxWaiting: null, costs: { a: null, c: 3 } });
    expect([merged.maxWaiting, merged.placement, merged.costs]).toEqual([2_000_000, "pack", { b: 2, c: 3 }]);
  });

  it("is not lost to one made at the same time on another server", async ({ pool, second }) => {
    await Promise.all(
      ["a", "b", "c", "d"].map((kind, index) =>
        (index % 2 ? pool : second).configure({ costs: { [kind]: 1 } }),
      ),
    );
    expect((await pool.configure({})).costs).toEqual({ a: 1, b: 1, c: 1, d: 1 });
  });

  it("is refused when it contradicts another", async ({ pool }) => {
    await pool.configure({ order: "lifo" });
    expect(await refusal(pool.send.configure({ agingSecs: 60 }), 400, "invalid_request")).toContain("fifo");
  });

  it.for([{ order: "lifo" }, { order: "fair" }, { agingSecs: 60 }])(
    "to %j waits for the queue to empty",
    async (change, { pool }) => {
      await pool.submit();
      await refusal(pool.send.configure(change), 409, "wrong_state");
      await pool.configure({ order: "fifo", agingSecs: null });
      await pool.run("a");
      expect(await pool.configure(change)).toMatchObject(change);
    },
  );

  it("of order also ranks a task that was running then", async ({ pool }) => {
    await pool.submit({ name: "old" });
    const { lease } = await pool.take("a");
    await pool.configure({ order: "lifo" });
    await pool.submit({ name: "new" });
    await pool.release(lease);
    expect(await pool.order()).toEqual(["new", "old"]);
  });
});

describe("deleting a pool", () => {
  it.for([{}, { delaySecs: 9 }])(
    "is refused while a task %j is unfinished",
    async (task, { pool, muster }) => {
      await pool.submit(task);
      await refusal(muster.del(`/v1/pools/${pool.name}`), 409, "wrong_state");
    },
  );

  it("removes all of its keys, and its name starts afresh on every server", async ({
    pool,
    second,
    muster,
  }) => {
    await pool.configure({ maxWaiting: 5000, order: "fair" });
    const [id] = await pool.fill(3000, (n) => ({
      tags: { all: "yes", n: `${n}` },
      owner: `${n % 9}`,
      idempotencyKey: `${n}`,
    }));
    const { lease } = await second.take("a");
    await bodyOf(muster.post(`/v1/leases/${lease}/output`, "log"));
    await second.finish(lease);
    await pool.cancelAll({ tags: { all: "yes" } });
    await bodyOf(muster.del(`/v1/pools/${pool.name}`), 204);
    await eventually(async () => expect(await muster.redis.call("keys", `*${pool.name}}*`)).toEqual([]));
    await pool.advance(1);
    await refusal(muster.get(`/v1/tasks/${id}`), 404, "not_found");
    const next = await second.submit({ idempotencyKey: "0" });
    expect(next).not.toBe(id);
    expect(await pool.take("b")).toMatchObject({ id: next });
    expect(await second.list("bots")).toMatchObject([{ bot: "b" }]);
    expect(await second.configure({})).toMatchObject({ order: "fifo" });
  });

  it("answers the polls that were parked on it", async ({ pool, muster }) => {
    const parked = await pool.park("a", { waitSecs: 200 });
    await bodyOf(muster.del(`/v1/pools/${pool.name}`), 204);
    expect(await parked.ids()).toEqual([]);
  });
});
