import { describe, expect } from "vitest";
import { bodyOf, idsOf, it, refusal } from "./pool.ts";

const SHORT = { leaseSecs: 10 };
const outcomesOf = (task: { attempts: { outcome: string }[] }) => task.attempts.map(({ outcome }) => outcome);

describe("a lease", () => {
  it("lapses without heartbeats, and the task is queued again", async ({ pool }) => {
    const id = await pool.submit();
    await pool.take("a", SHORT);
    await pool.advance(9.9);
    expect(await pool.status(id)).toBe("running");
    await pool.advance(0.2);
    expect(await pool.task(id)).toMatchObject({ state: "queued", attempts: [{ outcome: "bot_lost" }] });
    expect(await pool.stats()).toMatchObject({ lostLeases: 1, capacity: { used: 0 } });
  });

  it("gets a full term from each heartbeat", async ({ pool }) => {
    const id = await pool.submit();
    const { lease } = await pool.take("a", SHORT);
    for (let beat = 0; beat < 5; beat++) {
      await pool.advance(9);
      expect(await pool.heartbeat(lease)).toBeNull();
    }
    await pool.advance(10.1);
    expect(await pool.status(id)).toBe("queued");
  });

  it("is worth nothing once another bot has the task", async ({ pool }) => {
    const id = await pool.submit();
    const old = await pool.take("a", SHORT);
    await pool.advance(11);
    const current = await pool.take("b");
    expect(current).toMatchObject({ id, attempt: 2 });
    expect(await refusal(pool.send.heartbeat(old.lease), 409, "lease_lost")).toMatch(
      /heartbeat.*leaseSecs|leaseSecs.*heartbeat/i,
    );
    await refusal(pool.send.finish(old.lease, "failed", "from a"), 409, "lease_lost");
    await refusal(pool.send.release(old.lease), 409, "lease_lost");
    await pool.finish(current.lease, "succeeded", "from b");
    await refusal(pool.send.finish(old.lease, "failed", "from a"), 409, "lease_lost");
    expect(await pool.task(id)).toMatchObject({ state: "succeeded", result: "from b" });
  });

  it("with a wrong secret is refused", async ({ pool }) => {
    const id = await pool.submit();
    const { lease } = await pool.take("a");
    await refusal(
      pool.send.finish(lease.slice(0, -1) + (lease.endsWith("a") ? "b" : "a")),
      409,
      "lease_lost",
    );
    expect(await pool.status(id)).toBe("running");
  });

  it("is released with no attempt spent", async ({ pool }) => {
    const id = await pool.submit({ maxAttempts: 1 });
    const { lease } = await pool.take("a");
    expect(await pool.release(lease)).toEqual({ id, state: "queued" });
    await refusal(pool.send.heartbeat(lease), 409, "lease_lost");
    expect(await pool.take("a")).toMatchObject({ id, attempt: 1 });
    await refusal(pool.send.finish(lease), 409, "lease_lost");
  });
});

describe("a finish", () => {
  it("may be repeated, and the first stands", async ({ pool }) => {
    const id = await pool.submit();
    const { lease } = await pool.take("a");
    await pool.finish(lease, "succeeded", 1);
    expect(await pool.finish(lease, "failed", 2)).toEqual({ id, state: "succeeded" });
    expect((await pool.task(id)).result).toBe(1);
    expect((await pool.stats()).tasks).toMatchObject({ succeeded: 1, failed: 0 });
  });

  it("may be repeated while the next attempt runs", async ({ pool }) => {
    const id = await pool.submit();
    const { lease } = await pool.run("a", "bot_error");
    await pool.take("b");
    expect(await pool.finish(lease, "bot_error")).toEqual({ id, state: "running" });
    expect(outcomesOf(await pool.task(id))).toEqual(["bot_error", null]);
  });

  it.for([0, 60])(
    "is taken late while no newer attempt has begun (retry delay %i)",
    async (retryDelaySecs, { pool }) => {
      const id = await pool.submit({ retryDelaySecs });
      const { lease } = await pool.take("a", SHORT);
      await pool.advance(11);
      expect(await pool.finish(lease, "succeeded", "late")).toEqual({ id, state: "succeeded" });
      await pool.advance(60);
      expect(await pool.task(id)).toMatchObject({ result: "late", attempts: [{ outcome: "succeeded" }] });
      expect(await pool.idle("b")).toBe("no_work");
      expect((await pool.stats()).tasks).toMatchObject({ blocked: 0, queued: 0, running: 0, succeeded: 1 });
    },
  );

  it("is refused once the lapse has made the task final", async ({ pool }) => {
    const id = await pool.submit({ maxAttempts: 1 });
    const { lease } = await pool.take("a", SHORT);
    await pool.advance(11);
    await refusal(pool.send.finish(lease), 409, "lease_lost");
    expect(await pool.status(id)).toBe("failed: bot_lost");
  });

  it("stands when its result is too large to keep", async ({ pool }) => {
    const id = await pool.submit();
    const reply = await pool.finish((await pool.take("a")).lease, "succeeded", "x".repeat(300_000));
    expect(reply).toMatchObject({ state: "succeeded", warning: expect.stringContaining("256 KiB") });
    expect(await pool.task(id)).toMatchObject({ result: null, resultDropped: expect.any(String) });
  });

  it("in a poll is applied first, and each is judged alone", async ({ pool }) => {
    const [first, second, third] = await pool.fill(3);
    const [good, stale] = await pool.takeAll("a", { capacity: 2 });
    await pool.cancel(second!, { force: true });
    const finished = [stale, good].map(({ lease }) => ({ lease, outcome: "succeeded", result: "done" }));
    const reply = await pool.poll("a", { capacity: 1, finished });
    expect(reply.finished).toEqual([
      { lease: stale.lease, accepted: false, code: "lease_lost" },
      { lease: good.lease, accepted: true, code: null },
    ]);
    expect(idsOf(reply.tasks)).toEqual([third]);
    expect(await pool.task(first!)).toMatchObject({ state: "succeeded", result: "done" });
  });
});

describe("retries", () => {
  it("follow bot errors and lost bots, up to maxAttempts", async ({ pool }) => {
    const id = await pool.submit();
    await pool.run("a", "bot_error");
    await pool.take("b", SHORT);
    await pool.advance(11);
    expect(await pool.run("c", "bot_error")).toMatchObject({ attempt: 3 });
    expect(await pool.status(id)).toBe("failed: bot_error");
    expect(outcomesOf(await pool.task(id))).toEqual(["bot_error", "bot_lost", "bot_error"]);
  });

  it("follow a failure only when retryOn says so", async ({ pool }) => {
    const ids = await pool.batch([{}, { retryOn: [] }, { retryOn: ["failed"], maxAttempts: 2 }]);
    await pool.run("a", "failed");
    await pool.run("a", "bot_error");
    await pool.run("a", "failed");
    expect(await pool.statuses(ids)).toEqual(["failed", "failed: bot_error", "queued"]);
    await pool.run("a", "failed");
    expect(await pool.status(ids[2]!)).toBe("failed");
  });

  it("wait for a delay that doubles", async ({ pool }) => {
    const id = await pool.submit({ retryDelaySecs: 10, retryOn: ["failed"], maxAttempts: 4 });
    for (const delay of [10, 20, 40]) {
      await pool.run("a", "failed");
      await pool.advance(delay - 0.1);
      expect(await pool.status(id)).toBe("blocked");
      await pool.advance(0.1);
      expect(await pool.status(id)).toBe("queued");
    }
  });
});

describe("an attempt past timeoutSecs", () => {
  it("is told to stop, and counts as a timeout whatever it reports", async ({ pool }) => {
    const id = await pool.submit({ timeoutSecs: 60 });
    const { lease } = await pool.take("a");
    await pool.advance(59);
    expect(await pool.heartbeat(lease)).toBeNull();
    await pool.advance(1);
    expect(await pool.heartbeat(lease)).toBe("timeout");
    await pool.finish(lease, "succeeded");
    expect(await pool.task(id)).toMatchObject({
      state: "failed",
      reason: "timeout",
      attempts: [{ outcome: "timeout" }],
    });
  });

  it("is retried when retryOn says so", async ({ pool }) => {
    const id = await pool.submit({ timeoutSecs: 5, retryOn: ["timeout"] });
    const { lease } = await pool.take("a");
    await pool.advance(6);
    expect(await pool.finish(lease)).toEqual({ id, state: "queued" });
  });

  it("cannot be kept alive by heartbeats", async ({ pool }) => {
    const id = await pool.submit({ timeoutSecs: 5 });
    const { lease } = await pool.take("a", SHORT);
    await pool.advance(6);
    expect(await pool.heartbeat(lease)).toBe("timeout");
    await pool.advance(9);
    expect(await pool.heartbeat(lease)).toBe("timeout");
    await pool.advance(1.1);
    expect(await pool.status(id)).toBe("failed: timeout");
  });

  it("cannot escape by a release", async ({ pool }) => {
    const id = await pool.submit({ timeoutSecs: 5 });
    const { lease } = await pool.take("a");
    await pool.advance(6);
    await pool.release(lease);
    expect(await pool.status(id)).toBe("failed: timeout");
  });
});

describe("a heartbeat that waits", () => {
  it("hears of a cancel made on another server", async ({ pool, second }) => {
    const id = await pool.submit();
    const stop = pool.heartbeat((await pool.take("a")).lease, { waitSecs: 140 });
    await pool.stats();
    await second.cancel(id);
    expect(await stop).toBe("canceled");
  });

  it("hears of the timeout", async ({ pool }) => {
    await pool.submit({ timeoutSecs: 100 });
    const stop = pool.heartbeat((await pool.take("a")).lease, { waitSecs: 140 });
    await pool.stats();
    await pool.advance(100);
    expect(await stop).toBe("timeout");
  });

  it("hears that its lease is gone", async ({ pool }) => {
    const id = await pool.submit();
    const reply = pool.send.heartbeat((await pool.take("a")).lease, { waitSecs: 140 });
    await pool.stats();
    await pool.cancel(id, { force: true });
    await refusal(reply, 409, "lease_lost");
  });

  it("waits for half the lease at most", async ({ pool }) => {
    await pool.submit();
    const { lease } = await pool.take("a", { leaseSecs: 1 });
    expect(await bodyOf(pool.send.heartbeat(lease, { waitSecs: 300 }))).toEqual({ stop: null });
  });
});

describe("a claimId", () => {
  it("gets the same leases again, from any server", async ({ pool, second }) => {
    await pool.fill(4, (index) => ({ payload: index }));
    const poll = { claimId: "c1", capacity: 4, maxTasks: 2 };
    const { tasks } = await pool.poll("a", poll);
    expect(tasks).toMatchObject([{ attempt: 1 }, { attempt: 1 }]);
    expect((await second.poll("a", poll)).tasks).toEqual(tasks);
    expect((await pool.stats()).tasks).toMatchObject({ queued: 2, running: 2 });
  });

  it("sent twice while nothing is queued claims once for both", async ({ pool, second }) => {
    const poll = { claimId: "c1", capacity: 4, waitSecs: 10 };
    const parked = [await pool.park("a", poll), await second.park("a", poll)];
    const [id] = await pool.fill(2);
    expect(await Promise.all(parked.map(({ ids }) => ids()))).toEqual([[id], [id]]);
  });

  it("belongs to its bot", async ({ pool }) => {
    const ids = await pool.fill(2);
    expect(idsOf([await pool.take("a", { claimId: "1" }), await pool.take("b", { claimId: "1" })])).toEqual(
      ids,
    );
  });

  it("does not bring back a lease that has ended", async ({ pool }) => {
    const [, next] = await pool.fill(2);
    await pool.run("a", "succeeded", { claimId: "c1" });
    expect(await pool.take("a", { claimId: "c1" })).toMatchObject({ id: next });
  });
});
