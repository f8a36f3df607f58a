import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pino } from "pino";
import { onTestFinished } from "vitest";
import { type ConnectOptions, connectRedis } from "../../src/store/connection.ts";
import { type ServeSetUp, spawnServer, stopLeftoverRedis } from "../support/process.ts";
import { ADMIN_TOKEN, httpApi } from "./http.ts";

export const silentLog = pino({ level: "silent" });

/** A log whose lines can be read back. */
export function keptLog() {
  const lines = [];
  return { lines, log: pino({}, { write: (line) => void lines.push(JSON.parse(line)) }) };
}

/** Stops the thing when the test ends, after all that was started later. */
export async function forThisTest<T extends { stop(): unknown }>(starting: Promise<T>) {
  const started = await starting;
  onTestFinished(async () => void (await started.stop()));
  return started;
}

export function temporaryDir() {
  const dir = mkdtempSync(join(tmpdir(), "muster-"));
  onTestFinished(async () => {
    await stopLeftoverRedis(dir);
    rmSync(dir, { recursive: true, force: true, maxRetries: 3 });
  });
  return dir;
}

export async function connect(url: string, options: Partial<ConnectOptions> = {}) {
  const redis = await connectRedis({ url, log: silentLog, ...options });
  onTestFinished(() => redis.close());
  return redis;
}

/** A server process, with calls to its API. */
export async function serve(setUp: ServeSetUp = {}) {
  const server = await forThisTest(spawnServer(setUp));
  return { ...server, ...httpApi(server.url, server.token) };
}

export const serveOn = (redisUrl: string, { args = [], env, ...setUp }: ServeSetUp = {}) =>
  serve({ ...setUp, args: ["--redis", redisUrl, ...args], env: { MUSTER_ADMIN_TOKEN: ADMIN_TOKEN, ...env } });
