import { appendFileSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { lacksSpace } from "../../src/store/disk-space.ts";
import { startPrivateRedis } from "../../src/store/private-redis.ts";
import { findRedisProgram } from "../../src/store/redis-program.ts";
import { connect, forThisTest, keptLog, silentLog, temporaryDir } from "../production/fixtures.ts";
import { until } from "../support/redis-topologies.ts";

// Filling a real disk takes the right to mount one.
vi.mock("../../src/store/disk-space.ts", { spy: true });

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

test("on a full disk it says so once, keeps its log, and comes back when there is space", async () => {
  const dataDir = temporaryDir();
  // Past this limit on a file's size, Redis's writes fail and it exits, as it does on a full disk.
  const limited = join(dataDir, "limited-redis");
  const script = `#!/bin/sh\ntrap '' XFSZ; ulimit -f 200; exec ${findRedisProgram()} "$@"\n`;
  writeFileSync(limited, script, { mode: 0o755 });
  vi.stubEnv("MUSTER_REDIS_SERVER", limited);
  const { log, lines } = keptLog();
  const { url } = await forThisTest(startPrivateRedis({ dataDir, log }));
  const { client, isReady } = await connect(url);
  const starts = () => readFileSync(join(dataDir, "redis.log"), "utf8").match(/Server initialized/g)!.length;
  await client.set("kept", "yes");

  vi.mocked(lacksSpace).mockClear().mockResolvedValue(true);
  await expect(client.set("large", "x".repeat(300_000))).rejects.toThrow();
  await until("it has looked for space again", () => vi.mocked(lacksSpace).mock.calls.length > 2);
  expect([await isReady(), starts()]).toEqual([false, 1]);

  vi.mocked(lacksSpace).mockReset();
  await until("it is ready", isReady);
  expect([await client.get("kept"), starts()]).toEqual(["yes", 2]);
  expect(lines).toMatchObject([{ msg: expect.stringMatching(/no space left on the disk of .*Free some/) }]);

  await client.set("large", "x".repeat(300_000)).catch(() => {});
  await until("another cause is logged", () => /writing to the AOF file/.test(lines[1].msg));
});

test("names muster setup when no Redis is installed", async () => {
  vi.stubEnv("PATH", temporaryDir());
  vi.stubEnv("MUSTER_REDIS_SERVER", "");
  await expect(start(temporaryDir())).rejects.toThrow('Run "muster setup"');
});
