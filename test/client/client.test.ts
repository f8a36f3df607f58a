import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { describe, expect, onTestFinished, test } from "vitest";
import { allItems, type ClientOptions, connect, MusterClient } from "../../src/client/index.ts";
import { nodeTransport } from "../../src/client/node-transport.ts";
import { fetchTransport } from "../../src/client/transport.ts";
import { useFarm } from "../cli/farm.ts";
import { startProxy } from "../support/network.ts";

const newFarm = useFarm();

describe.each([
  ["node:http", nodeTransport],
  ["fetch", fetchTransport],
])("over %s", (_name, transport) => {
  /** `client` goes through a proxy that can lose replies; `direct` does not. */
  async function setUp() {
    const { server, pool, client: direct, submit } = newFarm();
    const proxy = await startProxy({ host: "127.0.0.1", port: Number(new URL(server.url).port) });
    onTestFinished(proxy.stop);
    const client = new MusterClient({ url: `127.0.0.1:${proxy.port}`, token: server.token, transport });
    const count = async () => (await direct.listTasks({ pool })).items.length;
    return { client, direct, proxy, pool, submit, count };
  }

  async function clientOf(listener: RequestListener, options: Partial<ClientOptions> = {}) {
    const server = createServer(listener);
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void server.close().closeAllConnections());
    return connect({
      url: `127.0.0.1:${(server.address() as AddressInfo).port}`,
      token: "t",
      transport,
      ...options,
    });
  }

  test("a payload and a result keep their values", async () => {
    const { client, pool } = await setUp();
    const value = [
      [],
      {},
      null,
      2n ** 63n - 1n,
      -9007199254740993n,
      1.5,
      "12n",
      'a"12n',
      "x:9007199254740993,",
      "é😀",
    ];
    const { id } = await client.submit({ pool, payload: value });
    const [task] = (await client.poll({ pool, bot: "b" })).tasks;
    expect(task!.payload).toEqual(value);
    await client.finish(task!.lease, { outcome: "succeeded", result: value });
    expect((await client.waitForTask(id)).result).toEqual(value);
  });

  test("a call whose reply is lost takes effect once", async () => {
    const { client, direct, proxy, pool, count } = await setUp();
    function losingReply<T>(call: () => Promise<T>) {
      return Promise.all([proxy.dropReplies(1), call()]).then(([, reply]) => reply);
    }
    const { id } = await losingReply(() => client.submit({ pool }));
    await losingReply(() => client.submitBatch([{ pool }, { pool }]));
    expect(await count()).toBe(3);

    const { tasks } = await losingReply(() => client.poll({ pool, bot: "b", capacity: 5 }));
    expect(tasks).toMatchObject([{ id, attempt: 1 }]);
    await losingReply(() => client.appendOutput(tasks[0]!.lease, Buffer.from("once"), { offset: 0 }));
    expect(Buffer.from((await direct.readOutput(id)).bytes).toString()).toBe("once");
    await losingReply(() => client.release(tasks[0]!.lease));
    await losingReply(() => client.deleteTask(id));
    expect(await count()).toBe(2);
  });

  test("a retry whose reply was lost is repeated, and makes one task", async () => {
    const { client, proxy, submit, count } = await setUp();
    const { id } = await client.cancelTask(await submit());
    void proxy.dropReplies(1);
    const retry = await client.retryTask(id);
    expect(await count()).toBe(2);
    const waiting = client.waitForStep(id);
    await client.cancelTask(retry.id);
    expect(await waiting).toMatchObject({ id: retry.id, retryOf: id });
  });

  test("a call that is not safe to repeat is not repeated", async () => {
    const { client, proxy, submit, pool } = await setUp();
    const id = await submit();
    const { lease } = (await client.poll({ pool, bot: "a" })).tasks[0]!;
    void proxy.dropReplies(1);
    await expect(client.appendOutput(lease, Buffer.from("once"))).rejects.toMatchObject({
      code: "unreachable",
    });
    expect(Buffer.from((await client.readOutput(id)).bytes).toString()).toBe("once");
  });

  test("a refusal carries the server's code and words", async () => {
    const { client, pool } = await setUp();
    await expect(client.submit({ pool, priority: 999 })).rejects.toMatchObject({
      name: "MusterError",
      code: "invalid_request",
      status: 400,
      message: expect.stringContaining("priority"),
    });
  });

  test("an abort ends a wait with its own reason", async () => {
    const { client, submit } = await setUp();
    const signal = AbortSignal.timeout(50);
    await expect(client.waitForTask(await submit(), { signal })).rejects.toMatchObject({
      name: "TimeoutError",
    });
  });

  test("allItems walks every page", async () => {
    const { client, pool } = await setUp();
    const tags = { note: "a:b &c" };
    const { tasks } = await client.submitBatch(Array.from({ length: 5 }, () => ({ pool, tags })));
    const ids = [];
    for await (const { id } of allItems((cursor) => client.listTasks({ pool, tags, limit: 2, cursor })))
      ids.unshift(id);
    expect(ids).toEqual(tasks.map(({ id }) => id));
  });

  test("the list and the events tell apart tags that differ only in where the key ends", async () => {
    const { client, pool } = await setUp();
    const all: Record<string, string>[] = [
      { "ci:stage": "a:b" },
      { "ci:stage:a": "b" },
      { ci: "stage:a:b" },
      { '"ci': 'stage":a:b' },
    ];
    for (const tags of all) {
      let submitted!: Promise<{ tasks: { id: string }[] }>;
      const onOpen = () => (submitted = client.submitBatch(all.map((tags) => ({ pool, tags }))));
      for await (const { data } of client.events({ pool, tags }, { onOpen })) {
        expect(data).toMatchObject({ tags });
        break;
      }
      await submitted;
      const { items } = await client.listTasks({ pool, tags });
      expect([...new Set(items.map((task) => JSON.stringify(task.tags)))]).toEqual([JSON.stringify(tags)]);
    }
  });

  test("events go on after a cut, with none lost or repeated, even before the first", async () => {
    const { client, proxy, pool, submit } = await setUp();
    const stop = new AbortController();
    let onOpen!: () => void;
    const opened = new Promise<void>((resolve) => (onOpen = resolve));
    const events = client.events({ pool }, { signal: stop.signal, onOpen });
    let next = events.next();
    await opened;
    for (let round = 0; round < 3; round++) {
      proxy.cutConnections();
      const task = await submit({ name: "é\n\u2028x" });
      expect((await next).value).toMatchObject({ event: "task", data: { task, state: "queued" } });
      next = events.next();
    }
    stop.abort();
    await expect(next).rejects.toMatchObject({ name: "AbortError" });
  });

  test("the remaining routes answer", async () => {
    const { client, pool, submit } = await setUp();
    const { id, queue, priority } = await client.moveTask(await submit(), { priority: 7 });
    expect(priority).toBe(7);
    expect(await client.backlog({ pool, dimension: ["os:linux"] })).toMatchObject({ queued: 1 });
    expect((await client.listQueues({ pool })).items).toMatchObject([{ id: queue }]);
    const [task] = (await client.poll({ pool, bot: "a b/c" })).tasks;
    expect(await client.heartbeat(task!.lease)).toEqual({ stop: null });
    expect(await client.getBot("a b/c", { pool })).toMatchObject({ tasks: [id] });
    expect((await client.getQueue(queue)).samples).toMatchObject([{ task: id }]);
    expect((await client.history({ pool })).items).toMatchObject([{ task: id }]);
    expect((await client.series({ pool, rangeSecs: 60 })).points).toBeInstanceOf(Array);
    expect(await client.whoami()).toMatchObject({ role: "admin" });
    expect(await client.metrics()).toContain("muster_");
  });

  test("a proxy's errors are ridden out", async () => {
    const statuses = [429, 502, 522, 530];
    const client = await clientOf((_request, reply) => {
      const status = statuses.shift();
      if (status) reply.writeHead(status).end("<html>");
      else reply.writeHead(200, { "content-type": "application/json" }).end('{"pools": []}');
    });
    expect(await client.stats()).toEqual({ pools: [] });
  });

  test.each([
    [429, () => "1", "text/html"],
    [503, () => new Date(Date.now() + 2000).toUTCString(), "application/problem+json"],
  ])("a proxy's %d is not repeated before its Retry-After", async (status, retryAfter, type) => {
    const times: number[] = [];
    const client = await clientOf((_request, reply) => {
      if (times.push(performance.now()) > 1) reply.writeHead(200, { "content-type": "application/json" });
      else reply.writeHead(status, { "retry-after": retryAfter(), "content-type": type });
      reply.end("{}");
    });
    await client.stats();
    expect(times[1]! - times[0]!).toBeGreaterThan(950);
  });

  test("a Retry-After beyond the call's patience is left to the caller", async () => {
    const client = await clientOf((_request, reply) => reply.writeHead(429, { "retry-after": "90" }).end());
    await expect(client.stats()).rejects.toMatchObject({ status: 429, retryAfterSecs: 90 });
  });

  test("a full pool is left to the caller", async () => {
    const { client, pool, submit } = await setUp();
    await client.patchPool(pool, { maxWaiting: 1 });
    await submit();
    await expect(client.submit({ pool }, { retrySecs: Infinity })).rejects.toMatchObject({
      code: "pool_full",
    });
  });

  test("a silent server is given up on", async () => {
    const client = await clientOf(() => {}, { timeoutSecs: 0.05, retrySecs: 0.1 });
    await expect(client.stats()).rejects.toThrow(/Cannot reach .*no answer in 0.05 s/);
  });

  test.each([200, 302, 404])("another kind of server, answering %d, is named as such", async (status) => {
    const client = await clientOf((_request, reply) =>
      reply.writeHead(status, { location: "/" }).end("<html>"),
    );
    await expect(client.stats()).rejects.toMatchObject({ code: "unexpected_reply", status });
  });
});
