import { appendFileSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { startPrivateRedis } from "../../src/store/private-redis.ts";
import { connect, forThisTest, silentLog, temporaryDir } from "../production/fixtures.ts";

const start = (dataDir) => forThisTest(startPrivateRedis({ dataDir, log: silentLog }));

afterEach(() => vi.unstubAllEnvs());

/** Leaves one key in a stopped Redis, and returns its append-only file. */
async function storeOneKey(dataDir) {
  const redis = await start(dataDir);
  const connection = await connect(redis.url);
  await connection.client.set("kept", "yes");
  await connection.close();
  await redis.stop();
  const files = join(dataDir, "appendonlydir");
  return join(
    files,
    readdirSync(files).find((name) => name.endsWith(".incr.aof"))!,
  );
}

test("is durable, bounded, and open only to its owner", async () => {
  vi.stubEnv("MUSTER_REDIS_MAXMEMORY", "64 MB");
  const dataDir = join(temporaryDir(), "new dir");
  const { client } = await connect((await start(dataDir)).url);
  const setting = async (name) => (await client.config("GET", name))[1];
  const settings = await Promise.all(["port", "appendfsync", "maxmemory", "maxmemory-policy"].map(setting));
  expect(settings).toEqual(["0", "always", String(64 * 2 ** 20), "noeviction"]);
  expect(statSync(dataDir).mode & 0o777).toBe(0o700);
  expect(statSync(join(dataDir, "redis.sock")).mode & 0o777).toBe(0o600);
});

test("runs in a directory whose path is too long for a socket", async () => {
  const dataDir = join(temporaryDir(), "é".repeat(70));
  await storeOneKey(dataDir);
  const { client } = await connect((await start(dataDir)).url);
  expect(await client.get("kept")).toBe("yes");
  await expect(start(dataDir)).rejects.toThrow("Another Muster server");
});

test("of several that start together, one gets the directory", async () => {
  const dataDir = temporaryDir();
  const starts = await Promise.allSettled([start(dataDir), start(dataDir), start(dataDir)]);
  expect(starts.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected", "rejected"]);
});

test("loads a file whose last write was cut short", async () => {
  const dataDir = temporaryDir();
  appendFileSync(await storeOneKey(dataDir), "*3\r\n$3\r\nSET\r\n$4\r\nhal");
  const { client } = await connect((await start(dataDir)).url);
  expect(await client.keys("*")).toEqual(["kept"]);
});

test("refuses a damaged file, and says where to look", async () => {
  const dataDir = temporaryDir();
  writeFileSync(await storeOneKey(dataDir), "not a Redis file\r\n");
  await expect(start(dataDir)).rejects.toThrow(/did not start \(see .*redis\.log\).*check-aof/);
});

test("names muster setup when no Redis is installed", async () => {
  vi.stubEnv("PATH", temporaryDir());
  vi.stubEnv("MUSTER_REDIS_SERVER", "");
  await expect(start(temporaryDir())).rejects.toThrow('Run "muster setup"');
});
