// Starts each system under test in processes of its own, on a Redis of its own with the same settings.
import { type ChildProcess, spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { killAtExit, outputMatching, spawnServer } from "../../test/support/process.ts";
import { startRedis, type TestRedis } from "../../test/support/redis.ts";
import type { Target } from "./connection.ts";

export interface System extends Target {
  redis: TestRedis;
  pid: number;
  /** Loads a backlog, whose calls are reported apart. */
  loading(load: () => Promise<unknown>): Promise<unknown>;
  stop(): Promise<void>;
}

/** As Muster's private Redis has them: every write is on disk before its reply. */
export const startDurableRedis = (): Promise<TestRedis> =>
  startRedis({
    config: { appendfsync: "always", "slowlog-log-slower-than": 2000, "slowlog-max-len": 100_000 },
  });

/** In milliseconds, the longest script call while each backlog was loaded, and in the rest of each Muster's life. */
export const longestCalls = { loading: [] as number[], otherwise: [] as number[] };

export async function startMuster(): Promise<System> {
  const redis = await startDurableRedis();
  const { url, token, child, stop } = await spawnServer({ args: ["--redis", redis.url] });
  const system: System = {
    url,
    token,
    redis,
    pid: child.pid!,
    async loading(load) {
      longestCalls.otherwise.push(await longestCallMs(system));
      await load();
      longestCalls.loading.push(await longestCallMs(system));
    },
    async stop() {
      longestCalls.otherwise.push(await longestCallMs(system));
      await stop().then(redis.stop);
    },
  };
  return system;
}

function spawnPeer(name: string, ...args: string[]): ChildProcess {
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
    loading: (load) => load(),
    stop: () => (child.kill("SIGKILL"), redis.stop()),
  };
}

export async function using<T>(starting: Promise<System>, use: (system: System) => Promise<T>): Promise<T> {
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

/** The longest script call since the last time that this was asked. Calls under 2 ms are not logged. */
export async function longestCallMs({ redis }: System): Promise<number> {
  const entries = (await redis.call("SLOWLOG", "GET", -1)) as [number, number, number, string[]][];
  await redis.call("SLOWLOG", "RESET");
  return entries.reduce(
    (most, [, , micros, [command]]) => (/^eval/i.test(command!) ? Math.max(most, micros / 1000) : most),
    0,
  );
}
