import { Redis } from "ioredis";
import { pino } from "pino";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Scheduler } from "../../src/pools/index.ts";
import { connectRedis } from "../../src/store/connection.ts";
import { PoolKeys } from "../../src/store/pool/keys.ts";
import { RedisLink } from "../../src/store/redis-link.ts";
import { readStoredPool } from "../support/audit/stored-pool.ts";
import { startRedis, type TestRedis } from "../support/redis.ts";
import { restoreKeys, saved } from "./busy-store.ts";

const log = pino({ level: "silent" });
let redis: TestRedis;
let client: Redis;

beforeAll(async () => {
  redis = await startRedis();
  client = new Redis({ path: redis.socket });
});

afterAll(async () => {
  client.disconnect();
  await redis.stop();
});

/** Leaves the pool off the list, so that no server takes it up unasked. */
const restorePool = (name: string) =>
  restoreKeys(
    client,
    Object.fromEntries(Object.entries<string>(saved.keys).filter(([key]) => key.includes(`{${name}}`))),
  );

const isMigrated = async ({ header }: PoolKeys) =>
  String(await client.hmget(header, "format", "migratingFrom")) === "3,";

/** Runs a server that dies after so many commits, or at the end of the migration, with the last reply unread. */
async function leadFor(name: string, commits: number) {
  const connection = await connectRedis({ url: redis.url, log });
  const link = new RedisLink(connection, "muster");
  const [call, takeLead] = [link.call.bind(link), link.takeLead.bind(link)];
  const scheduler = await Scheduler.start({ link, log, clock: { nowMs: saved.nowMs, outageMs: 0 } });
  scheduler.stopWaiting();
  await new Promise<void>((die) => {
    link.takeLead = (...args) =>
      commits > 0 ? takeLead(...args) : takeLead(...args).then(() => new Promise(() => die()));
    link.call = async (keys, token, commit, writes, ...rest) => {
      const answer = await call(keys, token, commit, writes, ...rest);
      const isLast = writes.length > 0 && (commit === commits || (await isMigrated(keys)));
      return isLast ? new Promise(() => die()) : answer;
    };
    scheduler.tick(name).catch(() => {});
  });
  link.close();
  await connection.close();
  // As a leader that stops would, so that the next need not wait to see that it is gone.
  await client.hdel(new PoolKeys("muster", name).header, "lead");
}

async function contentsOf({ header }: PoolKeys) {
  const stored = await readStoredPool(client, header);
  stored.hash(header).delete("commit");
  const logs = [...stored.contents.keys()].filter((key) => key.includes(":log:")).sort();
  return [stored.contents, await Promise.all(logs.map((key) => client.xrange(key, "-", "+")))];
}

test.for(["default", "cascade", "hooks", "doomed"])(
  "the pool %s is the same if a server dies after every step",
  async (name) => {
    const keys = new PoolKeys("muster", name);
    await restorePool(name);
    await leadFor(name, Infinity);
    const uninterrupted = await contentsOf(keys);

    await restorePool(name);
    await leadFor(name, 0);
    let deaths = 0;
    for (; !(await isMigrated(keys)); deaths++) await leadFor(name, 1);
    expect(deaths).toBeGreaterThan(5);
    expect(await contentsOf(keys)).toEqual(uninterrupted);
  },
);

test("a released server is refused before anything is converted", async () => {
  const { header } = new PoolKeys("muster", "default");
  await restorePool("default");
  const before = await client.hgetBuffer(header, "state");
  await leadFor("default", 0);
  // Each of its calls begins by reading this field, and does nothing unless it is 2.
  expect(await client.hget(header, "format")).toBe("3");
  expect(await client.hgetBuffer(header, "state")).toEqual(before);
});

test("a task that cannot be read is left where it is, and the others open", async () => {
  const keys = new PoolKeys("muster", "default");
  const id = saved.ids.delayed.split("-")[1];
  await restorePool("default");
  const count = await client.hlen(`${keys.header}:tasks`);
  await client.hset(`${keys.header}:tasks`, id, "torn");
  await leadFor("default", Infinity);
  expect(await client.hgetall(`${keys.header}:tasks`)).toEqual({ [id]: "torn" });
  expect(await client.hlen(keys.requests)).toBe(count - 1);
});
