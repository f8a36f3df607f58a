import { setTimeout as sleep } from "node:timers/promises";
import type { Cluster, Redis } from "ioredis";
import type { Logger } from "pino";
import { type Client, createClient, open, primariesOf, whenReconnected } from "./redis-clients.ts";
import { countReplicas, type Durability, findHazard, readInfo } from "./redis-safety.ts";
import { parseRedisUrl, type RedisTarget } from "./redis-url.ts";
import { replicaConfirmation } from "./replica-confirmation.ts";

export interface RedisConnection {
  /** For engine calls. A command fails at once while Redis is away, and in 4 seconds at the latest. */
  readonly client: Redis | Cluster;
  /** For plain commands; never blocked by WAIT. */
  readonly reader: Redis | Cluster;
  /**
   * Resolves once enough replicas hold what `client` has written to the node that owns `key`, and
   * rejects if too few do. Call it right after the write's reply, with no other wait between.
   */
  confirmWrites(key: string): Promise<void>;
  /** Resubscribes by itself after a reconnect. */
  subscribe(channel: string, onMessage: (message: string) => void): Promise<void>;
  /** Called when `client` is ready again after a lost connection or a failover. */
  onReconnect(listener: () => void): void;
  isReady(): Promise<boolean>;
  close(): Promise<void>;
}

export interface ConnectOptions {
  /** A URL, or the path of a Unix socket. */
  url: string;
  /** 1 by default with Sentinel or Cluster, otherwise 0. */
  minReplicas?: number;
  allowVolatile?: boolean;
  log: Logger;
}

const READY_TIMEOUT_MS = 2000;
const RESUBSCRIBE_MS = 3000;

async function refuseUnsafe(reader: Client, target: RedisTarget, durability: Durability): Promise<void> {
  const inCluster = target.kind === "cluster";
  for (const node of primariesOf(reader)) {
    const hazard = findHazard(await readInfo(node), inCluster, durability);
    const where = inCluster ? `${node.options.host}:${node.options.port}` : target.label;
    if (hazard) throw new Error(`Redis at ${where} ${hazard}.`);
  }
}

/** One line for each outage, however many attempts it takes. Error objects may hold credentials. */
function logOutages(client: Client, target: RedisTarget, log: Logger): void {
  let away = false;
  let cause: string | undefined;
  client.on("error", (error: Error) => (cause = error.message));
  client.on("reconnecting", () => {
    if (!away) log.warn({ redis: target.label, cause }, "lost the connection to Redis");
    away = true;
  });
  whenReconnected(client, () => {
    log.info({ redis: target.label }, "connected to Redis again");
    away = false;
    cause = undefined;
  });
}

async function acceptsWrites(reader: Client, minReplicas: number): Promise<boolean> {
  const infos = await Promise.all(primariesOf(reader).map((node) => readInfo(node, "replication")));
  return infos.length > 0 && infos.every((it) => it.role === "master" && countReplicas(it) >= minReplicas);
}

export async function connectRedis(options: ConnectOptions): Promise<RedisConnection> {
  const target = parseRedisUrl(options.url);
  const { minReplicas = target.kind === "single" ? 0 : 1, allowVolatile = false } = options;
  const clients = [createClient(target), createClient(target), createClient(target)] as const;
  const [client, reader, subscriber] = clients;
  const disconnect = (): void => clients.forEach((each) => each.disconnect());

  try {
    await Promise.all(clients.map(open)).catch((error: NodeJS.ErrnoException) => {
      const cause = (error.message || error.code)?.replace(/\.$/, "");
      throw new Error(`Cannot use Redis at ${target.label}: ${cause}.`);
    });
    await refuseUnsafe(reader, target, { minReplicas, allowVolatile });
  } catch (error) {
    disconnect();
    throw error;
  }
  logOutages(client, target, options.log);

  // A subscriber only listens, so it would never notice a dead peer. Asking again makes it time out.
  const channels = new Set<string>();
  const resubscribe = setInterval(() => {
    if (channels.size > 0) subscriber.subscribe(...channels).catch(() => {});
  }, RESUBSCRIBE_MS).unref();

  return {
    client,
    reader,
    confirmWrites: replicaConfirmation(client, minReplicas),
    async subscribe(channel, onMessage) {
      channels.add(channel);
      subscriber.on("message", (from: string, message: string) => from === channel && onMessage(message));
      await subscriber.subscribe(channel);
    },
    onReconnect: (listener) => whenReconnected(client, listener),
    async isReady() {
      if (client.status !== "ready") return false;
      const answer = acceptsWrites(reader, minReplicas).catch(() => false);
      return Promise.race([answer, sleep(READY_TIMEOUT_MS, false, { ref: false })]);
    },
    async close() {
      clearInterval(resubscribe);
      disconnect();
    },
  };
}
