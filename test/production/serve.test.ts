import { execSync, spawnSync } from "node:child_process";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Agent, request } from "undici";
import { describe, expect, test } from "vitest";
import { freePort, makeCertificate } from "../support/network.ts";
import { cleanEnv, MUSTER, spawnServer } from "../support/process.ts";
import { startRedis } from "../support/redis.ts";
import { until } from "../support/redis-topologies.ts";
import { connect, forThisTest, serve, serveOn, temporaryDir } from "./fixtures.ts";

const muster = (args, env) =>
  spawnSync(process.execPath, [MUSTER, ...args], { env: cleanEnv(env), encoding: "utf8", timeout: 50_000 });

/** The one line with which `muster serve` refuses to start. */
function refusal(args: string[], env = {}) {
  const { status, stdout, stderr } = muster(["serve", ...args], {
    MUSTER_PORT: "0",
    MUSTER_DATA_DIR: temporaryDir(),
    ...env,
  });
  expect(stdout + stderr).toMatch(/^muster: .+\n$/);
  expect(status).toBe(1);
  return stderr;
}

const privateRedis = (dataDir) => connect(join(dataDir, "redis.sock"));

async function killPrivateRedis(dataDir) {
  const redis = await privateRedis(dataDir);
  const [, pid] = /process_id:(\d+)/.exec(await redis.client.info("server"))!;
  await redis.close();
  process.kill(Number(pid), "SIGKILL");
}

describe("starting", () => {
  test("prints a curl that works, and other commands find the server unaided", async () => {
    const dataDir = join(temporaryDir(), "Ann's data");
    const server = await serve({ dataDir });
    expect(statSync(join(dataDir, "token")).mode & 0o777).toBe(0o600);
    expect(server.output()).not.toContain(server.token);

    await server.submit();
    const curl = /curl .*/.exec(server.output())![0];
    expect(JSON.parse(execSync(`${curl} --silent`).toString()).pools[0].tasks.queued).toBe(1);
    const { stdout } = muster(["stats", "--json"], { MUSTER_DATA_DIR: dataDir });
    expect(JSON.parse(stdout).pools[0].tasks.queued).toBe(1);
  });

  test("a second server on the directory or the port gets one line, and harms nothing", async () => {
    const first = await serve();
    const { port } = new URL(first.url);
    expect(refusal(["--data-dir", first.dataDir])).toContain("Another Muster server is using");
    expect(refusal(["--port", port])).toContain(`Port ${port} is already in use`);
    expect(readFileSync(join(first.dataDir, "url"), "utf8").trim()).toBe(first.url);
    expect(await first.isReady()).toBe(true);
  });

  test("a missing Redis, directory or certificate gets one line", () => {
    const dir = temporaryDir();
    const file = join(dir, "file");
    writeFileSync(file, "text");
    expect(refusal([], { PATH: dir, MUSTER_REDIS_SERVER: "" })).toContain("muster setup");
    expect(refusal(["--redis", join(dir, "absent.sock")])).toContain("Cannot use Redis");
    expect(refusal(["--data-dir", file])).toContain("Choose another --data-dir");
    expect(refusal(["--tls-cert", file, "--tls-key", file])).toContain("PEM certificate");
  });

  test("an unsafe Redis is refused, and only volatility can be allowed", async () => {
    const redis = await forThisTest(startRedis({ config: { appendonly: "no" } }));
    expect(refusal(["--redis", redis.url])).toContain("appendonly");
    await (await serveOn(redis.url, { args: ["--allow-volatile-redis"] })).submit();
    await redis.call("config", "set", "maxmemory-policy", "allkeys-random");
    expect(refusal(["--redis", redis.url, "--allow-volatile-redis"])).toContain("maxmemory-policy");
  });

  test("speaks TLS to clients and to Redis, and logs no password", async () => {
    const { cert, key } = makeCertificate(temporaryDir());
    const port = await freePort();
    const tls = { "tls-port": port, "tls-cert-file": cert, "tls-key-file": key, "tls-auth-clients": "no" };
    await forThisTest(startRedis({ config: { ...tls, requirepass: "hunter2" } }));
    const args = ["--redis", `rediss://:hunter2@127.0.0.1:${port}`, "--tls-cert", cert, "--tls-key", key];
    expect(refusal(args)).toMatch(/self.signed certificate/);

    const env = { NODE_EXTRA_CA_CERTS: cert, MUSTER_LOG_LEVEL: "trace" };
    const server = await forThisTest(spawnServer({ args, env }));
    const { statusCode } = await request(`${server.url}/v1/tasks`, {
      method: "POST",
      headers: { authorization: `Bearer ${server.token}` },
      dispatcher: new Agent({ connect: { ca: readFileSync(cert) } }),
    });
    expect([new URL(server.url).protocol, statusCode]).toEqual(["https:", 201]);
    expect(server.output()).not.toContain("hunter2");
  });
});

describe("stopping", () => {
  test.each(["SIGTERM", "SIGINT"])(
    "%s to the whole job answers parked polls, then stops Redis",
    async (signal) => {
      const server = await serve({ detached: true });
      const parked = server.call("POST", "/v1/poll", { bot: "waiting", waitSecs: 300 });
      await until("the poll is parked", async () => (await server.stats()).bots.idle === 1);
      process.kill(-server.child.pid!, signal);

      expect(await parked).toMatchObject({ status: 200, body: { tasks: [] } });
      expect(await server.exited).toBe(0);
      expect(server.output()).not.toMatch(/"level":[456]0/);
      await expect(privateRedis(server.dataDir)).rejects.toThrow("ENOENT");
    },
  );

  test.each([
    ["the server", { server: true, redis: false }],
    ["its Redis", { server: false, redis: true }],
    ["both", { server: true, redis: true }],
  ])("kill -9 of %s loses no acknowledged task or lease", async (_, victims) => {
    const dataDir = temporaryDir();
    let server = await serve({ dataDir });
    const { token } = server;
    await server.submit();
    const [running] = await server.poll({ bot: "working" });

    const acknowledged: string[] = [];
    let killed = false;
    const submitters = Array.from({ length: 8 }, async () => {
      while (!killed)
        await server.submit().then(
          (id) => acknowledged.push(id),
          () => (killed = true),
        );
    });
    await until("tasks stream in", () => acknowledged.length >= 100);
    if (victims.server) await server.kill();
    if (victims.redis) await killPrivateRedis(dataDir);
    killed = true;
    await Promise.all(submitters);

    if (victims.server) server = await serve({ dataDir });
    expect(server.token).toBe(token);
    const finished = await until("the lease is honoured", () => server.finish(running.lease));
    expect(finished.state).toBe("succeeded");
    for (const id of acknowledged) expect((await server.task(id)).state).toBe("queued");

    expect(await server.stop()).toBe(0);
    await expect(privateRedis(dataDir)).rejects.toThrow("ENOENT");
  });
});
