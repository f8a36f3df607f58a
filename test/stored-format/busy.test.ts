import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { Redis } from "ioredis";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { bodyOf, eventually, idsOf, poolOn, refusal } from "../scheduling/pool.ts";
import { type Muster, type Reply, startMuster, type TestServer } from "../support/api.ts";
import { auditPool } from "../support/audit.ts";
import { POOLS, restoreKeys, saved } from "./busy-store.ts";
import { firstEvents } from "./events.ts";

const { ids, leases, requests } = saved;
const only = (name: string) => ({ dimensions: { for: name } });
const poolNamed = (name = "default") => poolOn(muster, name, new AbortController().signal, server);
const notices: unknown[] = [];
const receiver = createServer(async (request, response) => {
  notices.push(await json(request));
  response.end();
});

let muster: Muster;
let server: TestServer;
let client: Redis;

beforeAll(async () => {
  muster = await startMuster();
  await muster.stop();
  client = new Redis({ path: muster.redis.socket });
  await restoreKeys(client, saved.keys);
  muster.clock.nowMs = saved.nowMs;
  server = await muster.addServer();
  await once(receiver.listen(0, "127.0.0.1"), "listening");
});

afterAll(async () => {
  client.disconnect();
  await muster.close();
  receiver.close();
});

async function auditAll() {
  await server.scheduler.tick();
  for (const name of POOLS) await auditPool(client, "muster", name);
}

describe("a busy store of format 2, just opened", () => {
  test("answers as the released server did", async () => {
    for (const [path, answer] of Object.entries<Reply["body"]>(saved.answers)) {
      // These two are measured at the moment of asking.
      delete answer.pools?.[0].store;
      delete answer.points?.at(-1).capacity;
      const { body, text } = await server.get(path);
      expect.soft({ answer: body ?? text }, path).toMatchObject({ answer });
    }
  });

  test("passes its audit, and has no key of the old format", auditAll);

  test("has its events under the same ids, without the label of an erased task", async () => {
    const unlabeled = (event: { task: string }) =>
      event.task === ids.erased ? { ...event, name: null, tags: {} } : event;
    expect(JSON.stringify(saved.events)).toContain("label-of-an-erased-task");
    expect(await firstEvents(server, "default", saved.events.length)).toMatchObject(
      saved.events.map(unlabeled),
    );
    expect(JSON.stringify(await client.xrange("muster:{default}:pool:log:events", "-", "+"))).not.toContain(
      "label-of",
    );
  });

  test("takes its tokens", async () => {
    await bodyOf(server.get("/v1/tasks", { token: saved.token }));
  });

  test("finishes deleting a pool", async () => {
    await eventually(async () => expect(await client.keys("muster:{doomed}:*")).toEqual([]));
  });

  test("tells the rest of a failed task's dependents, and a retry finds each once", async () => {
    const pool = poolNamed("cascade");
    expect((await pool.stats()).tasks).toMatchObject({ blocked: 0, queued: 30, canceled: 2970 });
    expect((await pool.retry(ids.root, { dependents: true })).dependents).toHaveLength(3000);
    await pool.cancel((await pool.task(ids.root)).retriedAs);
  });

  test("finds tasks on pages that were marked as having any tag", async () => {
    const pool = poolNamed("tagged");
    for (const place of [0, 399]) expect(await pool.list("tasks", `tag=place:${place}`)).toHaveLength(1);
    expect(await pool.list("tasks", "tag=t7:x&limit=1000")).toHaveLength(400);
  });
});

describe("its work goes on", () => {
  test.for(Object.keys(saved.order))(
    "in the order that the released server gave in the %s pool",
    async (name) => {
      expect(await poolNamed(name).order()).toEqual(saved.order[name]);
    },
  );

  test("a repeated poll gets its lease, whose output goes on", async () => {
    const pool = poolNamed();
    const again = await pool.take("claimed", {
      ...only("claimed"),
      capacity: 4,
      session: "one",
      claimId: "claim-1",
    });
    expect(again).toMatchObject({ lease: leases.claimed, cost: 2.5 });
    await bodyOf(server.post(`/v1/leases/${again.lease}/output?offset=9`, " more"));
    await pool.finish(again.lease);
    expect((await server.get(`/v1/tasks/${ids.claimed}/output`)).text).toBe("compiling more");
    expect(await pool.heartbeat(leases.stopping)).toBe("canceled");
  });

  test("bots keep their sessions and drains, and a controller its load", async () => {
    const pool = poolNamed();
    await refusal(pool.send.poll("restarted", { session: "old" }), 409, "bot_replaced");
    expect(await pool.idle("plain")).toBe("draining");
    const controlled = poolNamed("controlled");
    expect((await controlled.poll("second-runner")).tasks).toEqual([]);
    await controlled.finish(leases.controlled);
    await controlled.take("runner");
  });

  test("a request with an idempotency key is known again", async () => {
    const pool = poolNamed();
    expect((await bodyOf(pool.send.submit(requests.keyed))).id).toBe(ids.keyed);
    await refusal(pool.send.submit({ ...requests.keyed, priority: 1 }), 409, "idempotency_conflict");
    const { tasks } = await bodyOf(
      server.post("/v1/tasks/batch", requests.batch, { headers: { "idempotency-key": "batch" } }),
    );
    expect(idsOf(tasks)).toEqual(requests.batchIds);
    expect(tasks.map(({ state }: { state: string }) => state)).toEqual(["queued", "blocked", "canceled"]);
  });

  test("only a real run is reused, and for the needs that it ran with", async () => {
    const pool = poolNamed();
    const reuse = async (fields: object) => pool.task(await pool.submit({ reuse: true, ...fields }));
    const built = { ...only("built"), payload: { a: "r".repeat(600), b: 1 } };
    expect(await reuse(built)).toMatchObject({ reusedFrom: ids.built, result: "result".repeat(600) });
    const payload = "f".repeat(600);
    expect(await reuse({ ...only("spare"), payload })).toMatchObject({ reusedFrom: ids["fell-back"] });
    expect(await reuse({ ...only("fell-back"), payload })).toMatchObject({ state: "queued" });
    await pool.erase(ids.built);
    expect(await reuse(built)).toMatchObject({ state: "queued" });
  });

  test("a holder that passed an earlier one keeps its key, which then goes in order", async () => {
    const pool = poolNamed();
    const line = [ids.first, ids.second, ids.third, ids.early];
    await pool.run("a", "succeeded", only("gate"));
    expect(await pool.statuses(line)).toEqual(["blocked", "running", "blocked", "queued"]);
    await pool.finish(leases.second);
    expect(await pool.statuses(line)).toEqual(["queued", "succeeded", "blocked", "queued"]);
    await pool.run("a", "succeeded", only("first"));
    expect(await pool.status(ids.third)).toBe("queued");
  });

  test("only the newest request of a superseding key may be retried", async () => {
    await refusal(server.post(`/v1/tasks/${ids["deploy-1-again"]}/retry`), 409, "wrong_state");
    await poolNamed().retry(ids["deploy-2"]);
  });

  test("dependents follow a retry, and wait for all of a long list", async () => {
    const pool = poolNamed();
    expect((await pool.retry(ids.flaky, { dependents: true })).dependents).toMatchObject([
      { retryOf: ids.fallen },
    ]);
    const parts = await pool.takeAll("many", only("part"));
    for (const { lease } of parts.slice(1)) await pool.finish(lease);
    expect(await pool.status(ids.joined)).toBe("blocked");
    await pool.finish(parts[0].lease);
    expect(await pool.status(ids.joined)).toBe("queued");
  });

  test("a pending webhook is delivered, and delays end on time", async () => {
    const url = `http://127.0.0.1:${(receiver.address() as AddressInfo).port}/`;
    await poolNamed("hooks").configure({ webhook: { url, secret: "s".repeat(32) } });
    const waiting = () => poolNamed().statuses([ids.delayed, ids.pausing]);
    await muster.advance(150);
    await eventually(() => expect(JSON.stringify(notices)).toContain(ids.notified));
    expect(JSON.stringify(notices)).toContain('"commit":"abc"');
    expect(await waiting()).toEqual(["blocked", "blocked"]);
    await muster.advance(50);
    expect(await waiting()).toEqual(["queued", "blocked"]);
    await muster.advance(100);
    expect(await waiting()).toEqual(["queued", "queued"]);
  });

  test("until every pool can be deleted without a trace", async () => {
    await auditAll();
    for (const name of POOLS) {
      const pool = poolNamed(name);
      for (const state of ["blocked", "queued", "running"])
        for (const { id } of await pool.list("tasks", `state=${state}`))
          await pool.cancel(id, { force: true });
      await bodyOf(server.del(`/v1/pools/${name}`), 204);
    }
    expect(await client.keys("muster:{*}:pool*")).toEqual([]);
  });
});
