import { join } from "node:path";
import { pino } from "pino";
import { type Dispatcher, request } from "undici";
import { vi } from "vitest";
import type { FileSettings } from "../../src/files/file-store.ts";
import { FolderStore } from "../../src/files/folder-store.ts";
import type { Clock } from "../../src/pools/index.ts";
import { type ServerOptions, startServer } from "../../src/server/start.ts";
import { connectRedis } from "../../src/store/connection.ts";
import { type RedisSetUp, startRedis, type TestRedis } from "./redis.ts";

export interface MusterSetUp extends Partial<
  Pick<ServerOptions, "prefix" | "limits" | "tls" | "port" | "heapLimit">
> {
  /** Settings for a new Redis, or a running one to share, which `close` then leaves alone. */
  redis?: RedisSetUp | TestRedis;
  /** Use Redis's own time. `advance` then only runs the timers that are due. */
  realTime?: boolean;
  /** The files go to a folder beside Redis's own. */
  files?: Partial<FileSettings>;
}

export interface SendOptions {
  /** The admin token when left out; null sends none. */
  token?: string | null;
  headers?: Record<string, string>;
  signal?: AbortSignal;
  dispatcher?: Dispatcher;
}

export interface Reply {
  status: number;
  /** By lower-case name. */
  headers: Record<string, string>;
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- tests read replies freely
  body: any;
  text: string;
}

export const ADMIN_TOKEN = "admin-token-for-tests-0123456789";
const START_MS = Date.UTC(2030, 0, 1);

/** Requests to one server. A body that is a string or bytes is sent as it is. */
export function httpClient(url: string, defaultToken = ADMIN_TOKEN) {
  async function send(
    method: string,
    path: string,
    body?: unknown,
    options: SendOptions = {},
  ): Promise<Reply> {
    const { token = defaultToken, headers, ...rest } = options;
    const response = await request(url + path, {
      method,
      headers: { ...(token !== null && { authorization: `Bearer ${token}` }), ...headers },
      body: typeof body === "string" || body instanceof Uint8Array ? body : JSON.stringify(body),
      ...rest,
    });
    const text = Buffer.from(await response.body.arrayBuffer()).toString();
    const isJson = text !== "" && response.headers["content-type"]?.includes("json");
    return {
      status: response.statusCode,
      headers: response.headers as Reply["headers"],
      body: isJson ? JSON.parse(text) : undefined,
      text,
    };
  }
  return {
    send,
    get: (path: string, options?: SendOptions) => send("GET", path, undefined, options),
    post: (path: string, body?: unknown, options?: SendOptions) => send("POST", path, body, options),
    patch: (path: string, body?: unknown, options?: SendOptions) => send("PATCH", path, body, options),
    del: (path: string, options?: SendOptions) => send("DELETE", path, undefined, options),
  };
}

async function startOneServer(
  redis: TestRedis,
  clock: Clock | undefined,
  { prefix = "muster", limits, tls, port = 0, heapLimit, files }: MusterSetUp,
) {
  /** Every line logged, at debug level. Errors are also printed. */
  const logs: string[] = [];
  const write = (line: string) => {
    logs.push(line);
    if (JSON.parse(line).level >= pino.levels.values.error!) console.error(line);
  };
  const log = pino({ level: "debug" }, { write });
  const connection = await connectRedis({ url: redis.url, log });
  const server = await startServer({
    port,
    host: "127.0.0.1",
    redis: connection,
    prefix,
    adminToken: ADMIN_TOKEN,
    log,
    clock,
    tls,
    limits,
    heapLimit,
    files: { objects: new FolderStore(join(redis.dir, "files")), ...files },
  });
  const { url, scheduler } = server;
  return {
    url,
    token: ADMIN_TOKEN,
    scheduler,
    files: server.files,
    logs,
    ...httpClient(url),
    /** Resolves once exactly this many polls are parked on this server. */
    parked: (count: number) =>
      vi.waitFor(
        () => {
          if (scheduler.parkedPolls !== count)
            throw new Error(`${scheduler.parkedPolls} polls are parked, not ${count}`);
        },
        { timeout: 20_000, interval: 2 },
      ),
    /** Shuts this server down and leaves Redis running. */
    async stop() {
      await server.close();
      await connection.close();
    },
  };
}

export type TestServer = Awaited<ReturnType<typeof startOneServer>>;
export type Muster = Awaited<ReturnType<typeof startMuster>>;

/** A server in this process, on a real, throwaway Redis. Its clock stands still until `advance`. */
export async function startMuster(setUp: MusterSetUp = {}) {
  const shared = setUp.redis && "socket" in setUp.redis ? setUp.redis : undefined;
  const redis = shared ?? (await startRedis(setUp.redis as RedisSetUp));
  const clock: Clock = { nowMs: START_MS, outageMs: 0 };
  const running = new Set<TestServer>();

  /** Another server on the same Redis and clock. */
  async function addServer(changes: MusterSetUp = {}): Promise<TestServer> {
    const server = await startOneServer(redis, setUp.realTime ? undefined : clock, {
      ...setUp,
      port: 0,
      ...changes,
    });
    running.add(server);
    return { ...server, stop: () => (running.delete(server), server.stop()) };
  }

  return {
    ...(await addServer({ port: setUp.port })),
    redis,
    clock,
    addServer,
    /** Moves the clock, then runs the timers that are due. */
    async advance(secs: number) {
      clock.nowMs += Math.round(secs * 1000);
      for (const server of running) await server.scheduler.tick();
    },
    async close() {
      await Promise.all([...running].map((server) => server.stop()));
      if (!shared) await redis.stop();
    },
  };
}
