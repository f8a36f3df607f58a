import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { startMuster } from "../support/api.ts";
import { bodyOf, eventually, poolOn, refusal, times } from "./pool.ts";

const MIB = 1 << 20;

async function twoPools(signal) {
  const muster = await startMuster();
  onTestFinished(() => muster.close());
  const used = async () => {
    const info = String(await muster.redis.call("INFO", "memory"));
    const field = (name) => Number(new RegExp(`\n${name}:(\\d+)`).exec(info)[1]);
    return field("used_memory") - field("mem_not_counted_for_evict");
  };
  const [heavy, quiet] = ["heavy", "quiet"].map((name) => poolOn(muster, name, signal));
  const reading = () => muster.scheduler.memory.readingFor(muster.scheduler.gateway("heavy").keys);
  /** Sets the ceiling so that what is used now is this share of it. */
  async function fillTo(share) {
    const ceiling = Math.round((await used()) / share);
    await muster.redis.call("CONFIG", "SET", "maxmemory", ceiling);
    await reading().renew();
    await reading().renew();
    return ceiling;
  }
  return { muster, heavy, quiet, used, fillTo };
}

async function runWithLog(pool, bytes, task = {}) {
  const id = await pool.submit(task);
  const { lease } = await pool.take("bot");
  await bodyOf(pool.server.post(`/v1/leases/${lease}/output?offset=0`, "x".repeat(bytes), TEXT));
  await pool.finish(lease);
  await pool.advance(1);
  return id;
}

const TEXT = { headers: { "content-type": "text/plain" } };
const logOf = async (pool, id) => (await pool.server.get(`/v1/tasks/${id}/output`)).text.length;

test("old output goes first, and only as much as is needed", async ({ signal }) => {
  const { muster, heavy, quiet, fillTo } = await twoPools(signal);
  const kept = await runWithLog(quiet, 1000);
  const ids = [];
  for (let n = 0; n < 20; n++) ids.push(await runWithLog(heavy, MIB / 2, { idempotencyKey: `key-${n}` }));
  await fillTo(0.89);
  await heavy.advance(1);

  // Replies take memory too, so reading near the ceiling could cost another log.
  await fillTo(0.1);
  const sizes = await Promise.all(ids.map((id) => logOf(heavy, id)));
  const dropped = sizes.filter((size) => size < MIB / 2).length;
  expect(dropped).toBeGreaterThan(0);
  expect(dropped).toBeLessThan(8);
  expect(sizes.slice(dropped)).toEqual(times(20 - dropped, () => MIB / 2));
  expect(await heavy.statuses(ids)).toEqual(times(20, () => "succeeded"));
  expect((await heavy.send.submit({ idempotencyKey: "key-0" })).body.id).toBe(ids[0]);
  expect(await logOf(quiet, kept)).toBe(1000);

  const { store } = await heavy.stats();
  expect(store.trimmed).toMatchObject({ outputs: dropped, tasks: 0 });
  expect(store.poolBytes).toBeGreaterThan(100 * (await quiet.stats()).store.poolBytes);
  expect(muster.logs.join()).toMatch(/trimmed a pool early/);
  expect((await muster.get("/metrics")).text).toMatch(
    /muster_trimmed_total\{pool="heavy",\w+="outputs"\} [1-9]/,
  );
});

test("just under the mark, a new log is kept and an old one goes", async ({ signal }) => {
  const { heavy, fillTo } = await twoPools(signal);
  const ids = [];
  for (let n = 0; n < 20; n++) ids.push(await runWithLog(heavy, MIB / 2));
  await fillTo(0.845);
  const newest = await runWithLog(heavy, MIB / 2);
  expect(await logOf(heavy, newest)).toBe(MIB / 2);
  expect(await logOf(heavy, ids[0])).toBeLessThan(MIB / 2);
  expect(await logOf(heavy, ids[15])).toBe(MIB / 2);
});

test("a pool that fills the store is refused, and a quiet one loses nothing", async ({ signal }) => {
  const { heavy, quiet, fillTo } = await twoPools(signal);
  const result = await runWithLog(quiet, 1000);
  await heavy.fill(40, () => ({ payload: "x".repeat(100_000) }));
  await heavy.fill(40, () => ({ payload: "x".repeat(100_000) }));
  await fillTo(0.91);
  await heavy.advance(3600);
  await refusal(heavy.send.submit(), 503, "store_full");
  expect(await quiet.status(result)).toBe("succeeded");
  expect(await logOf(quiet, result)).toBe(1000);
  expect(await logOf(quiet, await runWithLog(quiet, 1000))).toBe(1000);
  await heavy.run("bot");
});

test("an ended task outlasts pressure for ten minutes, and then the oldest go", async ({ signal }) => {
  const { heavy, fillTo } = await twoPools(signal);
  const ids = [];
  for (let n = 0; n < 80; n++) {
    ids.push(await heavy.submit({ payload: "x".repeat(100_000) }));
    await heavy.cancel(ids[n]);
  }
  await fillTo(0.92);
  await heavy.advance(590);
  await refusal(heavy.send.submit(), 503, "store_full");
  expect((await heavy.stats()).store.trimmed.tasks).toBe(0);

  await heavy.advance(20);
  await heavy.submit();
  const found = await Promise.all(ids.map(async (id) => (await heavy.server.get(`/v1/tasks/${id}`)).status));
  const erased = found.lastIndexOf(404) + 1;
  expect(found).toEqual(times(80, (n) => (n < erased ? 404 : 200)));
  expect(erased).toBeLessThan(30);
  expect((await heavy.stats()).store.trimmed.tasks).toBe(erased);
});

test("the notices of a failing webhook go before any task", async ({ signal }) => {
  const { heavy, quiet, fillTo } = await twoPools(signal);
  const receiver = createServer((_, response) => response.writeHead(500).end());
  await once(receiver.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => receiver.close().closeAllConnections());
  const secret = `whsec_${Buffer.alloc(32).toString("base64")}`;
  await heavy.configure({ webhook: { url: `http://127.0.0.1:${receiver.address().port}`, secret } });
  const tags = Object.fromEntries(times(40, (key) => [`key-${key}`, "x".repeat(250)]));
  await heavy.fill(300, () => ({ tags }));
  await heavy.cancelAll({ tags: { "key-0": tags["key-0"] } });
  await eventually(async () => expect((await heavy.stats()).webhooks.failing).toBe(300));
  await fillTo(0.92);
  await heavy.advance(700);
  const { store, webhooks } = await heavy.stats();
  expect(store.trimmed).toMatchObject({ notices: webhooks.dropped, tasks: 0 });
  expect(webhooks.dropped).toBeGreaterThan(0);
  await heavy.submit();
  await quiet.submit();
});

test("bots with large dimensions are refused before Redis passes its ceiling", async ({ signal }) => {
  const { heavy, quiet, used, fillTo } = await twoPools(signal);
  await quiet.register("known");
  await heavy.register("known");
  const ceiling = await fillTo(0.25);
  const dimensions = (bot) =>
    Object.fromEntries(times(100, (key) => [`key-${key}`, `${bot}`.padEnd(250, "x")]));
  let reply;
  for (let n = 0; n < 2000 && reply?.status !== 503; n++)
    reply = await heavy.send.poll(`bot-${n}`, { dimensions: dimensions(n) });
  expect(reply.body.code).toBe("store_full");
  expect(await used()).toBeLessThan(ceiling);
  await heavy.register("known");
  await quiet.submit();
  await quiet.run("new");
});
