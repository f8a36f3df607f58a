import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { describe, expect, onTestFinished } from "vitest";
import { type Muster, startMuster } from "../support/api.ts";
import { behind, bodyOf, eventually, idsOf, it, lossy, type Pool, poolOn, refusal, times } from "./pool.ts";

/** A proxy to Redis that can keep replies back for a while. */
async function startGate(path: string) {
  const clients: Socket[] = [];
  const server = createServer((client) => {
    const upstream = connect(path);
    client
      .on("error", () => {})
      .pipe(upstream)
      .on("error", () => {})
      .pipe(client);
    clients.push(client);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return {
    port: (server.address() as AddressInfo).port,
    shut: () => clients.forEach((client) => client.cork()),
    open: () => clients.forEach((client) => client.uncork()),
  };
}

async function scriptCalls(muster: Muster) {
  return Number(
    /cmdstat_evalsha:calls=(\d+)/.exec(String(await muster.redis.call("info", "commandstats")))![1],
  );
}

describe("a call whose reply from Redis is lost", () => {
  it("submits once", async ({ muster, pool }) => {
    const { far, lose } = await lossy(muster, pool);
    const [, ids] = await Promise.all([lose(":requests"), far.fill(3)]);
    expect(idsOf(await pool.list("tasks")).reverse()).toEqual(ids);
  });

  it("claims once, and the bot gets that lease", async ({ muster, pool }) => {
    const { far, lose } = await lossy(muster, pool);
    const [id] = await pool.fill(3, () => ({ payload: "the-payload" }));
    const [, task] = await Promise.all([lose(":progress"), far.take("a", { capacity: 3 })]);
    expect(task).toMatchObject({ id, attempt: 1, payload: "the-payload" });
    expect((await pool.stats()).tasks).toMatchObject({ queued: 2, running: 1 });
    expect(await pool.heartbeat(task.lease)).toBeNull();
  });

  it("releases once, and is not told that its lease is lost", async ({ muster, pool }) => {
    const { far, lose } = await lossy(muster, pool);
    const id = await pool.submit();
    const { lease } = await far.take("a");
    expect((await Promise.all([lose(":progress"), far.release(lease)]))[1]).toEqual({ id, state: "queued" });
  });
});

describe("a server that has not heard the news", () => {
  it.for([1, 1000])(
    "keeps the order, with %i queues that it does not know",
    async (count, { muster, pool, second }) => {
      const has = { dimensions: { cores: 5000 } };
      await second.fill(2);
      await second.run("a", "succeeded", has);
      await muster.redis.call("client", "kill", "type", "pubsub");
      const ids = await pool.fill(count, (n) => ({
        dimensions: { cores: `>=${n}` },
        priority: n === count - 1 ? 1 : 2,
      }));
      expect(await second.take("a", has)).toMatchObject({ id: ids.at(-1) });
    },
  );

  it("still answers a parked poll", async ({ muster, pool, second }) => {
    const parked = await second.park("a", { waitSecs: 10 });
    await muster.redis.call("client", "kill", "type", "pubsub");
    const id = await pool.submit();
    expect(await parked.ids()).toEqual([id]);
  });
});

describe("a task claimed for a poll that has closed", () => {
  /** Has a slow server claim for a poll, closes the poll, and returns what lets that server go on. */
  async function claimAndHangUp(muster: Muster, pool: Pool, id: string) {
    const gate = await startGate(muster.redis.socket);
    const slow = await behind(gate.port, muster, pool);
    await slow.register("a");
    await slow.stats();
    const abort = new AbortController();
    gate.shut();
    const poll = slow.send.poll("a", { claimId: "c1" }, abort.signal).catch(() => {});
    await eventually(async () => expect(await pool.status(id)).toBe("running"));
    abort.abort();
    await poll;
    await bodyOf(slow.server.get("/healthz"));
    return async () => {
      gate.open();
      for (let call = 0; call < 3; call++) await slow.task(id);
    };
  }

  it("goes back with no attempt spent", async ({ muster, pool }) => {
    const id = await pool.submit({ maxAttempts: 1 });
    await (
      await claimAndHangUp(muster, pool, id)
    )();
    expect(await pool.task(id)).toMatchObject({ state: "queued", attempts: [] });
  });

  it("stays with the bot that has since repeated the poll elsewhere", async ({ muster, pool }) => {
    const id = await pool.submit();
    const goOn = await claimAndHangUp(muster, pool, id);
    const { lease } = await pool.take("a", { claimId: "c1" });
    await goOn();
    expect(await pool.heartbeat(lease)).toBeNull();
  });
});

describe("an outage", () => {
  it("costs no lease and no bot until a full term after it", async ({ muster, pool }) => {
    const [heard, silent] = await pool.fill(2);
    const { lease } = await pool.take("heard", { leaseSecs: 30 });
    await pool.take("silent", { leaseSecs: 30 });
    await pool.register("idle");
    muster.clock.outageMs += 600_000;
    await pool.advance(600);
    await pool.advance(29);
    expect(await pool.statuses([heard!, silent!])).toEqual(["running", "running"]);
    expect((await pool.bot("idle")).state).toBe("idle");
    await pool.heartbeat(lease);
    await pool.advance(2);
    expect(await pool.statuses([heard!, silent!])).toEqual(["running", "queued"]);
    await pool.advance(90);
    expect((await pool.bot("idle")).state).toBe("offline");
  });
});

describe("large work goes in steps:", () => {
  const MANY = 10_000;
  const tags = { bulk: "yes" };

  it.for(["a bulk cancel", "expiry", "a cascade"])("%s", async (kind, { muster, pool }) => {
    const root = await pool.submit();
    await pool.fill(MANY, () => ({
      tags,
      queueTimeoutSecs: 5,
      dependsOn: kind === "a cascade" ? [root] : [],
    }));
    const before = await scriptCalls(muster);
    if (kind === "a bulk cancel") expect((await pool.cancelAll({ tags })).canceled).toBe(MANY);
    else if (kind === "a cascade") await pool.cancel(root);
    await pool.advance(5);
    expect((await scriptCalls(muster)) - before).toBeGreaterThan(MANY / 2000);
    const { canceled, expired } = (await pool.stats()).tasks;
    expect(canceled + expired).toBeGreaterThanOrEqual(MANY);
  });

  it("a poll for many large payloads gets them over several replies, in order", async ({ pool }) => {
    const ids = await Promise.all(times(80, () => pool.submit({ payload: "x".repeat(250_000) })));
    const replies = [];
    for (let tasks; (tasks = await pool.takeAll("a")).length > 0;) replies.push(idsOf(tasks));
    expect(replies.length).toBeGreaterThan(1);
    expect(replies.flat()).toEqual(idsOf(await pool.list("tasks")).reverse());
    expect(replies.flat()).toHaveLength(ids.length);
  });

  it("the removal of a bot with thousands of tasks", async ({ pool }) => {
    await pool.fill(4000, () => ({ maxAttempts: 1 }));
    while ((await pool.takeAll("a", { capacity: 4000 })).length > 0);
    await pool.removeBot("a");
    expect((await pool.stats()).tasks).toMatchObject({ running: 0, failed: 4000 });
  });
});

describe("the store", () => {
  async function ownMuster(signal: AbortSignal) {
    const muster = await startMuster();
    onTestFinished(() => muster.close());
    return { ...muster, pool: poolOn(muster, "ci", signal) };
  }

  it("in a newer format is refused and left as it is", async ({ signal }) => {
    const { redis, pool } = await ownMuster(signal);
    await pool.submit();
    const keys = (await redis.call("keys", "*ci}*")) as string[];
    const formats = await Promise.all(keys.map((key) => redis.call("hget", key, "format").catch(() => null)));
    const key = keys[formats.findIndex((format) => format !== null)]!;
    const format = await redis.call("hincrby", key, "format", 1);
    expect(await refusal(pool.send.submit(), 503, "store_unavailable")).toMatch(/upgrade/i);
    await refusal(pool.send.poll("a"), 503, "store_unavailable");
    await redis.call("hset", key, "format", Number(format) - 1);
    expect((await pool.stats()).tasks).toMatchObject({ queued: 1, running: 0 });
  });

  it("and the server shrink back once unique needs, tags, owners, keys and bots pass retention", async ({
    signal,
  }) => {
    const { redis, pool, scheduler } = await ownMuster(signal);
    await pool.configure({ order: "fair" });
    await pool.fill(1500, (n) => ({
      dimensions: { id: `bot-${n}`, [`key-${n}`]: "*" },
      tags: { commit: `${n}` },
      owner: `${n}`,
      payload: n,
      idempotencyKey: `${n}`,
      concurrency: { key: `${n}` },
      reuse: true,
    }));
    await eventually(async () => expect((await pool.stats()).tasks.queued).toBe(1500));
    const work = (n: number) =>
      pool.run(`bot-${n}`, "succeeded", { dimensions: { [`key-${n}`]: "yes" }, claimId: "c" });
    for (let done = 0; done < 1500; done += 100) await Promise.all(times(100, (n) => work(done + n)));
    for (let day = 0; day < 9; day++) await pool.advance(86_400);

    // Lists and streams are the logs and histories, which have a fixed length.
    const counters: Record<string, string> = { hash: "hlen", set: "scard", zset: "zcard" };
    const keys = (await redis.call("keys", "*")) as string[];
    expect(keys.length).toBeLessThan(20);
    for (const key of keys) {
      const counter = counters[String(await redis.call("type", key))];
      if (counter) expect(await redis.call(counter, key), key).toBeLessThan(500);
    }
    const { fleet, queues, pages, policies, heapBytes } = scheduler.gateway("ci").leader!.pool;
    expect([fleet.bots.size, fleet.profiles.size, queues.size, policies.fairShare.size]).toEqual([
      0, 0, 0, 0,
    ]);
    expect([pages.size, heapBytes]).toEqual([1, 0]);
  });
});
