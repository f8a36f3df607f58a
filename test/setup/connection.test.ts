import { RedisLink } from "../../src/store/redis-link.ts";
import { join } from "node:path";
import { pino } from "pino";
import { describe, expect, onTestFinished, test } from "vitest";
import { connect, forThisTest, temporaryDir } from "../production/fixtures.ts";
import { freePort, startProxy } from "../support/network.ts";
import { startRedis } from "../support/redis.ts";
import { until } from "../support/redis-topologies.ts";

const redisWith = (config = {}, port = 0) => forThisTest(startRedis({ config, port }));
const reconnected = (connection) => new Promise<void>((resolve) => connection.onReconnect(resolve));

async function primaryAndReplica(config = {}) {
  const primary = await redisWith({ "repl-diskless-sync-delay": 0, ...config }, await freePort());
  const replica = await redisWith({ replicaof: `127.0.0.1 ${primary.port}` });
  await until("the replica is online", async () => /state=online/.test(await primary.call("info")));
  return { primary, replica };
}

describe("at start", () => {
  test("refuses a Redis that may evict, even if it may be volatile", async () => {
    const { url } = await redisWith({ "maxmemory-policy": "allkeys-lru" });
    await expect(connect(url, { allowVolatile: true })).rejects.toThrow("Set maxmemory-policy to noeviction");
  });

  test("refuses a Redis that keeps nothing, unless that is allowed", async () => {
    const { url } = await redisWith({ appendonly: "no" });
    await expect(connect(url)).rejects.toThrow(/Set appendonly to yes.*--allow-volatile-redis/);
    expect(await (await connect(url, { allowVolatile: true })).isReady()).toBe(true);
  });

  test("takes a replica in place of an append-only file, but not as the primary", async () => {
    const { primary, replica } = await primaryAndReplica({ appendonly: "no" });
    expect(await (await connect(primary.url)).isReady()).toBe(true);
    await expect(connect(replica.url)).rejects.toThrow("is a replica");
    await expect(connect(primary.url, { minReplicas: 2 })).rejects.toThrow(/1 of the 2.*--min-replicas/);
  });

  test("checks a Redis that has no CONFIG command", async () => {
    const { url } = await redisWith({ "rename-command": 'CONFIG ""', "maxmemory-policy": "allkeys-lfu" });
    await expect(connect(url)).rejects.toThrow("allkeys-lfu");
  });

  test("names the right scheme for a Sentinel and for a Cluster's node", async () => {
    const sentinel = await forThisTest(startRedis({ sentinel: true, port: await freePort() }));
    await expect(connect(sentinel.url)).rejects.toThrow("redis+sentinel://");
    await expect(connect(`redis+sentinel://127.0.0.1:${sentinel.port}/absent`)).rejects.toThrow(
      "No such master",
    );
    const node = await redisWith(
      { "cluster-enabled": "yes", "cluster-port": await freePort() },
      await freePort(),
    );
    await expect(connect(node.url)).rejects.toThrow("redis+cluster://");
    await expect(connect(`redis+cluster://127.0.0.1:${node.port}`)).rejects.toThrow("Cannot use Redis");
  });

  test("says why it cannot connect, without the password", async () => {
    await expect(connect(join(temporaryDir(), "absent.sock"))).rejects.toThrow(/Cannot use Redis.*ENOENT/);
    const { port } = await redisWith({ requirepass: "right" }, await freePort());
    const { message } = await connect(`redis://:hunter2@127.0.0.1:${port}`).catch((error) => error);
    expect(message).toContain("WRONGPASS");
    expect(message).not.toContain("hunter2");
    await expect(connect(`redis://127.0.0.1:${port}`)).rejects.toThrow("NOAUTH");
    await expect(connect(`redis://:right@127.0.0.1:${port}/99`)).rejects.toThrow("DB index");
    await expect(connect(`redis+cluster://:right@127.0.0.1:${port}`)).rejects.toThrow(
      "cluster support disabled",
    );
  });
});

describe("while running", () => {
  test("fails commands while Redis is away, then reconnects and resubscribes", async () => {
    const redis = await redisWith({ requirepass: "hunter2" }, await freePort());
    const lines: string[] = [];
    const log = pino({}, { write: (line) => lines.push(line) });
    const connection = await connect(`redis://:hunter2@127.0.0.1:${redis.port}`, { log });
    const heard: string[] = [];
    const link = new RedisLink(connection, "muster");
    onTestFinished(() => link.close());
    await link.subscribe("news", (message) => heard.push(message));

    await redis.kill();
    await expect(connection.client.get("a")).rejects.toThrow();
    expect(await connection.isReady()).toBe(false);

    await Promise.all([reconnected(connection), redis.restart()]);
    await until("it has resubscribed", () => redis.call("spublish", "news", "back"));
    await until("the message is heard", () => heard.length > 0);
    expect(heard).toEqual(["back"]);
    expect(lines.map((line) => JSON.parse(line).msg)).toEqual([
      "lost the connection to Redis",
      "connected to Redis again",
    ]);
    expect(lines.join()).not.toContain("hunter2");
  });

  test("gives up on a frozen Redis, and never resends what it gave up on", async () => {
    const redis = await redisWith();
    const connection = await connect(redis.url);
    redis.pause();
    await expect(connection.client.incr("runs")).rejects.toThrow("timed out");
    expect(await connection.isReady()).toBe(false);
    redis.resume();
    await reconnected(connection);
    expect(Number(await connection.client.get("runs"))).toBeLessThanOrEqual(1);
  });

  test("a write counts only once a replica has confirmed it", async () => {
    const { primary, replica } = await primaryAndReplica();
    const { client, confirmWrites, isReady } = await connect(primary.url, { minReplicas: 1 });
    const write = (value) => client.set("key", value).then(() => confirmWrites("key"));
    await until("the replica confirms", () => write("first").then(() => true));
    expect(await replica.call("get", "key")).toBe("first");

    replica.pause();
    await expect(write("second")).rejects.toThrow("Only 0 of 1");
    await replica.kill();
    await until("it is no longer ready", async () => !(await isReady()));
  });

  test("a confirmation that crossed a reconnect does not count", async () => {
    const { primary } = await primaryAndReplica();
    const proxy = await forThisTest(startProxy({ path: primary.socket }));
    const { client, confirmWrites } = await connect(`redis://127.0.0.1:${proxy.port}`, { minReplicas: 1 });
    await client.set("key", "value");
    void proxy.dropReplies(1);
    await expect(confirmWrites("key")).rejects.toThrow("reconnected");
  });
});
