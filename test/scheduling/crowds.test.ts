// Requests that arrive together share work in Redis, and so do a bot's attempts. Nobody may notice.
import { describe, expect } from "vitest";
import type { Muster } from "../support/api.ts";
import { eventually, idsOf, it, lossy, type Pool, times } from "./pool.ts";

/** Sends requests in order while Redis is paused, so that they wait side by side. */
async function together<T>(muster: Muster, { server }: Pool, requests: (() => Promise<T>)[]) {
  const replies: Promise<T>[] = [];
  await muster.redis.call("client", "pause", 2500, "write");
  for (const request of requests) {
    const waiting = server.scheduler.pendingBytes;
    let isAnswered = false;
    replies.push(request().finally(() => (isAnswered = true)));
    // The pause must end before the server gives up on Redis, so on a slow machine it may end early.
    await eventually(() => expect(isAnswered || server.scheduler.pendingBytes > waiting).toBe(true));
  }
  await muster.redis.call("client", "unpause");
  return Promise.all(replies);
}

describe("single submits that wait together", () => {
  it("are each answered as if alone, and keep their order", async ({ muster, pool }) => {
    const known = await pool.submit({ name: "known", idempotencyKey: "old" });
    const tasks = [
      { name: "a" },
      { name: "b", idempotencyKey: "new" },
      { name: "known", idempotencyKey: "old" },
      { name: "b", idempotencyKey: "new" },
      { name: "late", delaySecs: 60 },
      { name: "c" },
    ];
    const replies = await together(
      muster,
      pool,
      tasks.map((task) => () => pool.send.submit(task)),
    );
    expect(replies.map(({ status, body }) => `${status} ${body.state}`)).toEqual([
      "201 queued",
      "201 queued",
      "200 queued",
      "200 queued",
      "201 blocked",
      "201 queued",
    ]);
    expect([replies[2]!.body.id, replies[3]!.body.id]).toEqual([known, replies[1]!.body.id]);
    expect(await pool.order()).toEqual(["known", "a", "b", "c"]);
  });

  it("do not share a refusal", async ({ muster, pool }) => {
    await pool.configure({ maxWaiting: 4 });
    const tasks = [
      { name: "a" },
      { name: "b" },
      { kind: "unknown" },
      { name: "c" },
      { name: "d" },
      { name: "e" },
    ];
    const replies = await together(
      muster,
      pool,
      tasks.map((task) => () => pool.send.submit(task)),
    );
    expect(replies.map(({ status }) => status)).toEqual([201, 201, 400, 201, 201, 429]);
    expect(await pool.order()).toEqual(["a", "b", "c", "d"]);
  });

  it("do not become one holder of a concurrency key", async ({ muster, pool }) => {
    await pool.register("a");
    const submit = () => pool.send.submit({ concurrency: { key: "deploy" } });
    const replies = await together(muster, pool, [submit, submit, submit]);
    expect(replies.map(({ body }) => body.state)).toEqual(["queued", "blocked", "blocked"]);
  });
});

it("batches that are under way when the connection is lost each run once", async ({ muster, pool }) => {
  const { far, lose } = await lossy(muster, pool);
  const [, batches] = await Promise.all([
    lose(":requests"),
    together(
      muster,
      far,
      times(3, () => () => far.fill(100)),
    ),
  ]);
  expect(idsOf(await pool.list("tasks")).sort()).toEqual(batches.flat().sort());
});

it.for([3, 60, 150])(
  "each of a bot's two lots of %i leases lapses at its own time",
  async (count, { pool }) => {
    const running = async () => (await pool.stats()).tasks.running;
    await pool.fill(2 * count, () => ({ maxAttempts: 1 }));
    await pool.takeAll("a", { maxTasks: count, leaseSecs: 100 });
    const [kept] = await pool.takeAll("a", { maxTasks: count, leaseSecs: 10 });
    await pool.advance(9);
    await pool.heartbeat(kept.lease);
    expect(await running()).toBe(2 * count);
    await pool.advance(1);
    expect(await running()).toBe(count + 1);
    await pool.advance(89);
    expect(await running()).toBe(count);
    await pool.advance(1);
    expect(await running()).toBe(0);
  },
);

it("a bot is not kept live by a long lease that it has finished", async ({ pool }) => {
  await pool.batch([{}, { concurrency: { key: "deploy" } }]);
  await pool.run("a", "succeeded", { leaseSecs: 3600 });
  await pool.take("a", { leaseSecs: 10 });
  await pool.advance(121);
  expect((await pool.bot("a")).state).toBe("offline");
});

it("a batch with more tags than one call can index is found by each of them", async ({ pool, muster }) => {
  const tags = (n: number) => Object.fromEntries(times(64, (key) => [`k${key}`, `v${n}`]));
  const ids = await pool.fill(300, (n) => ({ tags: tags(n) }));
  const found = () =>
    Promise.all([0, 150, 299].map(async (n) => idsOf(await pool.list("tasks", `tag=k63:v${n}`))));
  expect(await found()).toEqual([[ids[0]], [ids[150]], [ids[299]]]);
  await muster.advance(0);
  expect(await found()).toEqual([[ids[0]], [ids[150]], [ids[299]]]);
});
