import { mkdirSync, rmdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { FileCatalog } from "../../src/store/file-catalog.ts";
import { freePort } from "../support/network.ts";
import { startRedis } from "../support/redis.ts";
import { startCluster, until } from "../support/redis-topologies.ts";
import { documented } from "./documented.ts";
import { connect, forThisTest, keptLog, serveOn } from "./fixtures.ts";

const config = (name, value) => (redis) => redis.call("config", "set", name, value);
const acl = (rule) => (redis) => redis.call("acl", "setuser", "default", ...rule.split(" "));

async function failSnapshot(redis) {
  mkdirSync(join(redis.dir, "dump.rdb"));
  await redis.call("config", "set", "save", "3600 1");
  await redis.call("bgsave");
  await until("the snapshot fails", async () => /bgsave_status:err/.test(await redis.call("info")));
}

async function mendSnapshot(redis) {
  rmdirSync(join(redis.dir, "dump.rdb"));
  await redis.call("save");
}

/** The trouble fails the check however often it is made, is logged once, and passes by itself. */
async function expectNamed({ isReady }, lines, trouble: RegExp, mend) {
  expect([await isReady(), await isReady()]).toEqual([false, false]);
  await mend();
  await until("it is ready again", isReady);
  expect(lines.map(({ msg }) => msg)).toEqual(["Redis takes no writes", "Redis takes writes again"]);
  expect(`${lines[0].cause}. ${lines[0].fix}`).toMatch(trouble);
}

test.each([
  [/MISCONF.*disk/, failSnapshot, mendSnapshot],
  [
    /NOREPLICAS.*min-replicas-to-write/,
    config("min-replicas-to-write", 1),
    config("min-replicas-to-write", 0),
  ],
  [/NOPERM.*eval.*ACL/, acl("-@scripting"), acl("+@all")],
  [/NOPERM.*zadd.*ACL/, acl("-@sortedset"), acl("+@all")],
  [/NOPERM.*key.*ACL/, acl("resetkeys ~other:*"), acl("allkeys")],
  [/NOPERM.*spublish.*ACL/, acl("resetchannels"), acl("allchannels")],
])("a refusal says its name: %s", async (trouble, cause, mend) => {
  const redis = await forThisTest(startRedis());
  const { log, lines } = keptLog();
  const connection = await connect(redis.url, { log });
  await cause(redis);
  await expectNamed(connection, lines, trouble, () => mend(redis));
});

test("a server logs a refusal that nobody asks about, and fails /readyz", async () => {
  const redis = await forThisTest(startRedis());
  const server = await serveOn(redis.url);
  await redis.call("config", "set", "min-replicas-to-write", 1);
  await until("it is logged", () => server.output().includes("NOREPLICAS"));
  expect(await server.isReady()).toBe(false);
  await redis.call("config", "set", "min-replicas-to-write", 0);
  await until("it is ready again", server.isReady);
  await server.submit();
});

test("a refusal that the probe cannot see counts once it is reported", async () => {
  const redis = await forThisTest(startRedis());
  const { log, lines } = keptLog();
  const connection = await connect(redis.url, { log });
  await acl("-ltrim")(redis);
  connection.reportError(new Error("Command timed out"));
  expect(await connection.isReady()).toBe(true);
  await connection.client.eval("redis.call('ltrim', KEYS[1], 0, 0)", 1, "list").catch(connection.reportError);
  await expectNamed(connection, lines, /ACL/, () => acl("+@all")(redis));
});

test("a full Redis is ready, and the probe writes nothing to it", async () => {
  const redis = await forThisTest(startRedis({ config: { maxmemory: 1 } }));
  expect(await (await connect(redis.url)).isReady()).toBe(true);
  expect(await redis.call("info", "persistence")).toContain("aof_current_size:0\r");
});

test("a replica that is syncing or frozen does not count", async () => {
  const primary = await forThisTest(
    startRedis({ port: await freePort(), config: { "repl-diskless-sync-delay": 99 } }),
  );
  const replica = await forThisTest(startRedis({ config: { replicaof: `127.0.0.1 ${primary.port}` } }));
  await until("the replica is connected", async () => /connected_slaves:1/.test(await primary.call("info")));
  const { log, lines } = keptLog();
  const connection = await connect(primary.url, { minReplicas: 1, log });
  await expectNamed(connection, lines, /1 syncing/, () => config("repl-diskless-sync-delay", 0)(primary));

  lines.length = 0;
  replica.pause();
  await expectNamed(connection, lines, /1 not answering.*--min-replicas/, replica.resume);
  expect(await primary.call("dbsize")).toBe(0);
});

async function listAndRetirePack(url) {
  const catalog = new FileCatalog(await connect(url, { minReplicas: 0, prefix: "muster" }), "muster");
  await catalog.hold("p", await catalog.claim("store"), "manifest");
  await catalog.add("p", "1-50-a");
  expect((await catalog.packsAfter("p", "0")).added).toEqual(["1-50-a"]);
  await catalog.retire("p", ["1-50-a"], await catalog.survey("p", 0));
  await catalog.forget("p", "1-50-a");
  await catalog.tidy("p");
  expect([await catalog.storeId(), await catalog.takeTurn(1000)]).toEqual([undefined, true]);
}

/** Makes the documented user on these nodes, and runs a task's whole life as that user. */
async function liveUnderLeastAcl(nodes, url) {
  const [, ...words] = documented("ACL SETUSER")
    .replaceAll("\\\n", "")
    .replaceAll("'", "")
    .trim()
    .split(/\s+/);
  for (const node of nodes) await node.call("acl", ...words.slice(1));
  const start = () => serveOn(url.replace("//", "//muster:PASSWORD@"), { args: ["--min-replicas", "0"] });
  const [first, second] = await Promise.all([start(), start()]);

  const { id: tokenId } = await first.ok("POST", "/v1/tokens", { name: "bots", role: "bot" });
  const trust = { name: "t", issuer: first.url, audience: "a", claims: { a: "b" }, role: "read" };
  await first.ok("POST", "/v1/trusts", trust);
  await second.ok("DELETE", "/v1/trusts/t");
  expect((await first.ok("GET", "/v1/audit")).items).toHaveLength(3);
  await first.ok("PATCH", "/v1/pools/default", { maxWaiting: 100 });
  const parked = second.poll({ bot: "bot", waitSecs: 30 });
  const id = await first.submit({ idempotencyKey: "once", tags: { commit: "abc" } });
  const dependent = await second.submit({ dependsOn: [id] });
  const [{ lease }] = await parked;
  await first.ok("POST", `/v1/leases/${lease}/heartbeat`);
  await second.ok("POST", `/v1/leases/${lease}/output?offset=0`, "hello");
  await first.finish(lease);
  await second.ok("POST", `/v1/tasks/${dependent}/cancel`);
  await second.ok("POST", `/v1/tasks/${dependent}/retry`);
  expect(await first.ok("GET", `/v1/tasks/${id}/output`)).toContain("hello");
  await first.stop();

  expect((await second.task(id)).state).toBe("succeeded");
  for (const path of ["tasks", "tasks?tag=commit:abc", "bots", "queues", "stats", "stats/series", "tokens"])
    await second.ok("GET", `/v1/${path}`);
  await second.ok("DELETE", `/v1/tasks/${id}`);
  await second.ok("DELETE", `/v1/tokens/${tokenId}`);
  await listAndRetirePack(url.replace("//", "//muster:PASSWORD@"));
  expect(await second.isReady()).toBe(true);
  // The client library offers its version to a Redis that knows that command, and does without.
  for (const node of nodes)
    expect((await node.call("acl", "log")).filter((entry) => !entry.includes("client|setinfo"))).toEqual([]);
}

test("the documented ACL is enough on one Redis", async () => {
  const redis = await forThisTest(startRedis({ port: await freePort() }));
  await liveUnderLeastAcl([redis], `${redis.url}/1`);
});

test("the documented ACL is enough on a Cluster, where a refusal names its node", async () => {
  const cluster = await forThisTest(startCluster({ replicas: false }));
  await liveUnderLeastAcl(cluster.nodes, cluster.url);

  const { log, lines } = keptLog();
  const connection = await connect(cluster.url, { minReplicas: 0, log });
  for (const node of cluster.nodes) {
    lines.length = 0;
    await config("min-replicas-to-write", 1)(node);
    await expectNamed(connection, lines, /NOREPLICAS/, () => config("min-replicas-to-write", 0)(node));
    expect(lines[0].redis).toBe(`127.0.0.1:${node.port}`);
  }
});
