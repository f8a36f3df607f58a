// Work and memory are counted here. The benchmarks time them.
import { expect, onTestFinished, test, vi } from "vitest";
import { SortedList } from "../../src/core/collections/sorted-list.ts";
import { startMuster } from "../support/api.ts";
import { bodyOf, idsOf, it, poolOn, refusal, times } from "./pool.ts";

const MIB = 1 << 20;

it("a bot with little room looks at few of 6,000 distinct costs", async ({ pool }) => {
  await pool.register("large", { capacity: 100 });
  await pool.fill(6000, (n) => ({ cost: 2 + n / 1000 }));
  const small = await pool.submit({ cost: 1 });
  await pool.idle("tiny", { capacity: 0.5 });
  const { find } = SortedList.prototype;
  let looks = 0;
  const spy = vi.spyOn(SortedList.prototype, "find").mockImplementation(function (passes, heaviest) {
    return find.call(this, (item) => (looks++, passes(item)), heaviest);
  });
  onTestFinished(() => spy.mockRestore());
  expect((await pool.take("small", { capacity: 1 })).id).toBe(small);
  expect(looks).toBeGreaterThan(0);
  expect(looks).toBeLessThan(500);
});

it("tasks with 1,000 dependencies each come in replies of a bounded size, and all arrive", async ({
  pool,
}) => {
  const shards = await pool.fill(1000);
  const leases = await pool.takeAll("shards");
  const finished = leases.map(({ lease }) => ({ lease, outcome: "succeeded", result: "r".repeat(100) }));
  await pool.poll("shards", { maxTasks: 0, capacity: 1000, finished });
  const joins = [];
  while (joins.length < 60) joins.push(...(await pool.batch(times(10, () => ({ dependsOn: shards })))));

  const received = [];
  while (received.length < joins.length) {
    const { text, body } = await pool.send.poll("joiner", { capacity: 1000, maxTasks: 1000 });
    expect(text.length).toBeLessThan(5 * MIB);
    expect(body.tasks.length).toBeLessThan(joins.length);
    received.push(...idsOf(body.tasks));
    expect((await pool.stats()).tasks.running).toBe(received.length);
  }
  expect(received).toEqual(joins);
});

it("a large batch is read as a small one is", async ({ pool }) => {
  const batch = (bytes, last) => [
    { alias: "First", dimensions: { OS: " Linux" }, payload: "x".repeat(bytes), idempotencyKey: `a${bytes}` },
    { dimensions: { os: "mac" }, payload: "x".repeat(bytes), name: null },
    last,
  ];
  for (const last of [
    { prority: 1 },
    { dimensions: { os: [] } },
    { dependsOn: ["frist"] },
    { alias: "first" },
    7,
  ]) {
    const details = [10, 200_000].map((bytes) =>
      refusal(pool.server.post("/v1/tasks/batch", { tasks: batch(bytes, last) }), 400, "invalid_request"),
    );
    expect(await details[1]).toBe(await details[0]);
  }
  const [first, , last] = await pool.batch(batch(200_000, { dependsOn: ["first"] }));
  expect(await pool.task(last)).toMatchObject({ dependsOn: [first] });
  expect((await pool.take("bot", { dimensions: { os: "linux" } })).id).toBe(first);
});

it("a list can leave out a backlog", async ({ pool }) => {
  const [running, ended, queued, blocked] = await pool.batch([{}, {}, {}, { delaySecs: 60 }]);
  await pool.take("bot");
  await pool.cancel(ended);
  expect(idsOf(await pool.list("tasks", "waiting=false"))).toEqual([ended, running]);
  expect(idsOf(await pool.list("tasks", "waiting"))).toEqual([blocked, queued]);
});

it("a page of large tasks ends at about 4 MiB, with its cursor", async ({ pool }) => {
  const tags = (n) => Object.fromEntries(times(64, (key) => [`key-${key}`, `${n}`.padEnd(250, "x")]));
  const ids = [];
  while (ids.length < 400) ids.push(...(await pool.batch(times(100, (n) => ({ tags: tags(n) })))));
  const { text, body } = await pool.server.get(pool.inPool("/v1/tasks", "limit=1000"));
  expect(text.length).toBeLessThan(5 * MIB);
  expect(body.nextCursor).not.toBeNull();
  expect(idsOf(await pool.list("tasks")).toSorted()).toEqual(ids.toSorted());
});

test("memory grows with bots plus queues, and a small heap leads them again", async ({ signal }) => {
  const muster = await startMuster({ heapLimit: 64 * MIB });
  onTestFinished(() => muster.close());
  const pool = poolOn(muster, "numbers", signal);
  const heapBefore = process.memoryUsage().heapUsed;
  for (let from = 0; from < 2000; from += 100)
    await Promise.all(
      times(100, (n) => pool.register(`bot-${from + n}`, { dimensions: { disk: from + n } })),
    );
  const ids = await pool.fill(2000, (n) => ({ dimensions: { disk: `>=${n}` } }));
  expect((await pool.explain(ids[500])).matchingBots).toBe(1500);
  // Two million pairs match. The margin is for garbage.
  expect(process.memoryUsage().heapUsed - heapBefore).toBeLessThan(150 * MIB);

  const next = pool.through(await muster.addServer());
  await muster.stop();
  expect((await next.take("bot-7", { dimensions: { disk: 7 } })).id).toBe(ids[0]);
});

test("a leader short of heap refuses the large pool, and serves a small one", async ({ signal }) => {
  const muster = await startMuster({ heapLimit: 4 * MIB });
  onTestFinished(() => muster.close());
  const [large, small] = ["large", "small"].map((name) => poolOn(muster, name, signal));
  const batch = times(1000, () => ({}));
  await small.submit();
  let reply;
  for (let n = 0; n < 20 && reply?.status !== 503; n++) reply = await large.send.batch(batch);
  expect(await refusal(Promise.resolve(reply), 503, "overloaded")).toMatch(/short of memory/);
  await small.submit();
  await large.run("bot");
  expect((await bodyOf(muster.get("/v1/stats?pool=small"))).pools[0].tasks.queued).toBe(2);
});
