// Starts each system under test in processes of its own, on a Redis of its own with the same settings.
import { type ChildProcess, spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { killAtExit, outputMatching, type ServerProcess, spawnServer } from "../../test/support/process.ts";
import { startRedis, type TestRedis } from "../../test/support/redis.ts";
import { ask, type Target } from "./connection.ts";

export interface System extends Target {
  redis: TestRedis;
  pid: number;
  /** If `url` is that of a server that does not lead. */
  leaderUrl?: string;
  stop(): Promise<void>;
}

/** As Muster's private Redis has them: every write is on disk before its reply. */
export const startDurableRedis = (): Promise<TestRedis> => startRedis({ config: { appendfsync: "always" } });

export async function startMuster(env?: NodeJS.ProcessEnv): Promise<System & { child: ChildProcess }> {
  const redis = await startDurableRedis();
  const { url, token, child, stop } = await spawnServer({ args: ["--redis", redis.url], env });
  return { url, token, redis, child, pid: child.pid!, stop: () => stop().then(redis.stop) };
}

export const joinMuster = ({ redis, token }: System): Promise<ServerProcess> =>
  spawnServer({ args: ["--redis", redis.url], env: { MUSTER_ADMIN_TOKEN: token } });

/** Two servers. Requests go to the one that does not lead the default pool, and `pid` is the leader's. */
export async function startRelayedMuster(): Promise<System> {
  const leader = await startMuster();
  await ask(leader, "PATCH", "/v1/pools/default", { paused: false });
  const relay = await joinMuster(leader);
  return { ...leader, url: relay.url, leaderUrl: leader.url, stop: () => relay.stop().then(leader.stop) };
}

export function spawnPeer(name: string, ...args: string[]): ChildProcess {
  const file = fileURLToPath(new URL(`../peers/${name}.ts`, import.meta.url));
  return killAtExit(spawn(process.execPath, ["--import", "tsx", file, ...args]));
}

export async function startPeer(name: "bullmq" | "ceiling"): Promise<System> {
  const redis = await startDurableRedis();
  const child = spawnPeer(name, redis.socket);
  const [, url] = await outputMatching(child, /listening on (\S+)/);
  return {
    url: url!,
    token: "none",
    redis,
    pid: child.pid!,
    stop: () => (child.kill("SIGKILL"), redis.stop()),
  };
}

export async function using<S extends System, T>(
  starting: Promise<S>,
  use: (system: S) => Promise<T>,
): Promise<T> {
  const system = await starting;
  return use(system).finally(system.stop);
}

/** Starts them one at a time, so that none is timed while another takes the machine. */
export async function usingAll<T extends Pick<System, "stop">, Result>(
  starters: (() => Promise<T>)[],
  use: (systems: T[]) => Promise<Result>,
): Promise<Result> {
  const systems: T[] = [];
  try {
    for (const start of starters) systems.push(await start());
    return await use(systems);
  } finally {
    await Promise.all(systems.map((system) => system.stop()));
  }
}

export async function redisInfo(redis: TestRedis, field: string): Promise<number> {
  return Number(new RegExp(`\n${field}:(.*)`).exec((await redis.call("INFO")) as string)![1]);
}

/** Seconds of processor time so far. The server's is read from Linux's /proc. */
export async function cpuSecs({
  redis,
  pid,
}: {
  redis?: TestRedis;
  pid: number;
}): Promise<{ server: number; redis: number }> {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(" ").slice(13, 15).map(Number);
  return {
    server: (user! + system!) / 100,
    redis: redis ? (await redisInfo(redis, "used_cpu_user")) + (await redisInfo(redis, "used_cpu_sys")) : 0,
  };
}

export function residentBytes({ pid }: System): number {
  return Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))![1]) * 1024;
}
