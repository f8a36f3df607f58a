import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Redis } from "ioredis";
import { findRedisProgram } from "../../src/store/redis-program.ts";
import { killAtExit, outputMatching } from "./process.ts";

export interface RedisSetUp {
  /** Lines of redis.conf, such as `{ maxmemory: "8mb" }`. They override the defaults. */
  config?: Record<string, string | number>;
  /** Also listen on this TCP port of the loopback address; `url` then names it. */
  port?: number;
  sentinel?: boolean;
  /** The port then speaks only TLS, to clients and to other nodes, and trusts this certificate alone. */
  tls?: { cert: string; key: string };
}

export type TestRedis = Awaited<ReturnType<typeof startRedis>>;

/** A real, throwaway Redis with an append-only file. MUSTER_REDIS_SERVER chooses the program. */
export async function startRedis({ config = {}, port = 0, sentinel = false, tls }: RedisSetUp = {}) {
  const dir = mkdtempSync(join(tmpdir(), "muster-redis-"));
  const socket = join(dir, "redis.sock");
  const storage = sentinel ? {} : { save: '""', appendonly: "yes", appendfsync: "no" };
  const secure = tls && {
    port: 0,
    "tls-port": port,
    "tls-cert-file": tls.cert,
    "tls-key-file": tls.key,
    "tls-ca-cert-file": tls.cert,
    "tls-replication": "yes",
    "tls-cluster": "yes",
  };
  const settings = { port, bind: "127.0.0.1", unixsocket: socket, dir, ...storage, ...secure, ...config };
  const configFile = join(dir, "redis.conf");
  writeFileSync(
    configFile,
    Object.entries(settings)
      .map(([name, value]) => `${name} ${value}\n`)
      .join(""),
  );

  async function launch() {
    const args = sentinel ? [configFile, "--sentinel"] : [configFile];
    const child = killAtExit(spawn(findRedisProgram(), args, { env: { ...process.env, LC_ALL: "C" } }));
    await outputMatching(child, sentinel ? /Sentinel ID is/ : /ready to accept connections/i);
    return child;
  }

  let child = await launch();

  /** Like `kill -9`; the files stay. */
  async function kill() {
    if (child.kill("SIGKILL")) await once(child, "exit");
  }

  return {
    url: port ? `redis://127.0.0.1:${port}` : socket,
    socket,
    port,
    dir,
    kill,
    pause: () => void child.kill("SIGSTOP"),
    resume: () => void child.kill("SIGCONT"),
    /** Starts it again from its files, after killing it if it still runs. */
    async restart() {
      await kill();
      child = await launch();
    },
    /** Runs one command on a connection of its own. */
    async call(command: string, ...args: (string | number)[]) {
      const password = config.requirepass?.toString();
      const client = new Redis({ path: socket, password, protocol: 2, retryStrategy: null });
      client.on("error", () => {});
      return client.call(command, ...args).finally(() => client.disconnect());
    },
    async stop() {
      await kill();
      rmSync(dir, { recursive: true, force: true, maxRetries: 3 });
    },
  };
}
