import { describe, expect } from "vitest";
import { it, type Pool, times } from "./pool.ts";

const keyed = (more = {}) => ({ concurrency: { key: "deploy", ...more } });
const SUPERSEDED = "canceled: superseded";

const ENDINGS: Record<string, (pool: Pool, holder: string) => Promise<unknown>> = {
  succeeds: (pool) => pool.run("a"),
  fails: (pool) => pool.run("a", "failed"),
  "ends in a bot error": (pool) => pool.run("a", "bot_error"),
  expires: (pool) => pool.advance(10),
  "is cancelled in the queue": (pool, holder) => pool.cancel(holder),
  "is cancelled in bulk": (pool) => pool.cancelAll({ tags: { holder: "yes" } }),
  "is deleted in the queue": (pool, holder) => pool.erase(holder),
  "is deleted while it runs": (pool, holder) => pool.take("a").then(() => pool.erase(holder)),
  "is cancelled by force": (pool, holder) => pool.take("a").then(() => pool.cancel(holder, { force: true })),
  "loses its bot to a removal": (pool) => pool.take("a").then(() => pool.removeBot("a")),
  "loses its bot to a restart": (pool) =>
    pool.take("a", { session: "1" }).then(() => pool.register("a", { session: "2" })),
  async "times out on a silent bot"(pool) {
    await pool.take("a", { leaseSecs: 10 });
    await pool.advance(100);
    await pool.advance(11);
  },
  async "is cancelled on a silent bot"(pool, holder) {
    await pool.take("a", { leaseSecs: 10 });
    await pool.advance(20);
    await pool.cancel(holder);
    await pool.advance(0.001);
  },
};

describe("a concurrency key", () => {
  it.for(Object.keys(ENDINGS))("passes on when its holder %s", async (ending, { pool }) => {
    const limits = { maxAttempts: 1, queueTimeoutSecs: 10, timeoutSecs: 100 };
    const holder = await pool.submit({ ...keyed(), ...limits, tags: { holder: "yes" } });
    const waiting = [await pool.submit(keyed()), await pool.submit(keyed())];
    expect(await pool.statuses(waiting)).toEqual(["blocked", "blocked"]);
    await ENDINGS[ending]!(pool, holder);
    expect(await pool.statuses(waiting)).toEqual(["queued", "blocked"]);
  });

  it("passes over holders that end as soon as they have it", async ({ pool }) => {
    await pool.submit({ ...keyed(), reuse: true });
    const ids = [
      await pool.submit({ ...keyed(), reuse: true }),
      await pool.submit({ ...keyed(), waitForBot: false, dimensions: { gpu: "*" } }),
      await pool.submit(keyed()),
    ];
    await pool.run("a");
    expect(await pool.statuses(ids)).toEqual(["succeeded: reused", "expired: no_matching_bot", "queued"]);
  });

  it("admits `limit` holders, in order of arrival and not of priority", async ({ pool }) => {
    const ids = [];
    for (const priority of [100, 100, 100, 1])
      ids.push(await pool.submit({ ...keyed({ limit: 2 }), priority }));
    ids.push(await pool.submit(keyed({ key: "other" })));
    await pool.run("a");
    expect(await pool.statuses(ids)).toEqual(["succeeded", "queued", "queued", "blocked", "queued"]);
  });

  it("is kept through a retry and its delay", async ({ pool }) => {
    await pool.submit({ ...keyed(), retryDelaySecs: 5 });
    const next = await pool.submit(keyed());
    await pool.run("a", "bot_error");
    expect(await pool.status(next)).toBe("blocked");
  });

  it("is held by a whole batch until its last task ends", async ({ pool }) => {
    await pool.batch([
      { ...keyed(), alias: "one" },
      { ...keyed(), alias: "two" },
      { ...keyed(), dependsOn: ["one", "two"] },
    ]);
    const next = await pool.submit(keyed());
    const shards = await pool.takeAll("a");
    expect(shards).toHaveLength(2);
    for (const { lease } of shards) await pool.finish(lease);
    expect(await pool.status(next)).toBe("blocked");
    await pool.run("a");
    expect(await pool.status(next)).toBe("queued");
  });

  it("goes to batches in the order that they came, whichever build ends first", async ({ pool }) => {
    const pipeline = (name: string) =>
      pool.batch([{ alias: "build" }, { name, ...keyed(), dependsOn: ["build"] }]);
    const [[, older], [, newer]] = [await pipeline("older"), await pipeline("newer")];
    const builds = await pool.takeAll("a");
    await pool.finish(builds[1].lease);
    expect(await pool.explain(newer!)).toMatchObject({ reason: "concurrency", blockedBy: [older] });
    await pool.finish(builds[0].lease);
    expect(await pool.order()).toEqual(["older", "newer"]);
  });

  it("passes on from a batch whose build fails", async ({ pool }) => {
    await pool.batch([{ alias: "build" }, { ...keyed(), dependsOn: ["build"] }]);
    const hotfix = await pool.submit(keyed());
    await pool.run("a", "failed");
    expect(await pool.status(hotfix)).toBe("queued");
  });

  it("keeps a silent bot's lease, unless it supersedes all", async ({ pool }) => {
    const ids = await pool.batch([keyed(), keyed({ key: "tests", supersede: "all" })]);
    const [{ lease }] = await pool.takeAll("a", { leaseSecs: 10 });
    await pool.advance(1000);
    expect(await pool.statuses(ids)).toEqual(["running", "queued"]);
    expect(await pool.heartbeat(lease)).toBeNull();
  });
});

describe("superseding", () => {
  it("all cancels the last commit's shards, not a batch's own", async ({ pool }) => {
    const shards = times(40, () => keyed({ supersede: "all" }));
    const old = await pool.batch(shards);
    const { lease } = await pool.take("a");
    const fresh = await pool.batch(shards);
    expect(await pool.heartbeat(lease)).toBe("canceled");
    expect(await pool.statuses(fresh)).toEqual(times(40, () => "blocked"));
    await pool.finish(lease);
    expect(await pool.statuses(old)).toEqual(times(40, () => SUPERSEDED));
    expect(await pool.statuses(fresh)).toEqual(times(40, () => "queued"));
  });

  it("waiting spares a holder that has started", async ({ pool }) => {
    const task = keyed({ supersede: "waiting" });
    const started = await pool.batch([task, task]);
    await pool.run("a");
    const later = [await pool.submit(task), await pool.submit(task)];
    expect(await pool.statuses([...started, ...later])).toEqual([
      "succeeded",
      "queued",
      SUPERSEDED,
      "blocked",
    ]);
  });

  it("waiting cancels a holder that is queued or delayed, and takes its key", async ({ pool }) => {
    const task = keyed({ supersede: "waiting" });
    const ids = [
      await pool.submit(task),
      await pool.submit({ ...task, delaySecs: 9 }),
      await pool.submit(task),
    ];
    expect(await pool.statuses(ids)).toEqual([SUPERSEDED, SUPERSEDED, "queued"]);
  });

  it("does not happen again for a repeated submit", async ({ pool }) => {
    const task = keyed({ supersede: "all" });
    await pool.submit({ ...task, idempotencyKey: "commit-1" });
    const newer = await pool.submit(task);
    await pool.send.submit({ ...task, idempotencyKey: "commit-1" });
    expect(await pool.status(newer)).toBe("queued");
  });
});

describe("a batch that has a key and waits for other tasks", () => {
  it("does not take the key from an earlier holder that it depends on", async ({ pool }) => {
    const earlier = await pool.submit({ name: "earlier", delaySecs: 10, ...keyed() });
    const between = await pool.submit({ name: "between", dependsOn: [earlier] });
    const [first] = await pool.batch([
      { name: "first", ...keyed() },
      { name: "last", dependsOn: [between], ...keyed() },
    ]);
    expect(await pool.explain(first!)).toMatchObject({
      reason: "concurrency",
      blockedBy: [earlier],
      message: expect.stringContaining(`held by ${earlier}`),
    });
    await pool.submit({ name: "later", ...keyed() });
    expect(await pool.order()).toEqual([]);
    await pool.advance(10);
    expect(await pool.order()).toEqual(["earlier", "between", "first", "last", "later"]);
  });

  it("does not deadlock with one that takes two keys in the other order", async ({ pool }) => {
    const pipeline = (name: string, outer: string, inner: string) =>
      pool.batch([
        { name: `${name}1`, alias: "1", concurrency: { key: outer } },
        { name: `${name}2`, alias: "2", dependsOn: ["1"], concurrency: { key: inner } },
        { name: `${name}3`, dependsOn: ["2"], concurrency: { key: outer } },
      ]);
    await pipeline("a", "x", "y");
    await pipeline("b", "y", "x");
    expect(await pool.order()).toEqual(["a1", "a2", "a3", "b1", "b2", "b3"]);
  });

  it("waits for an earlier holder that is delayed", async ({ pool }) => {
    await pool.submit({ name: "delayed", delaySecs: 10, ...keyed() });
    await pool.batch([
      { name: "first", alias: "first", ...keyed() },
      { name: "last", dependsOn: ["first"], ...keyed() },
    ]);
    expect(await pool.order()).toEqual([]);
    await pool.advance(10);
    expect(await pool.order()).toEqual(["delayed", "first", "last"]);
  });
});
