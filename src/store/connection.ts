import type { Cluster, Redis } from "ioredis";
import type { Logger } from "pino";
import { addressOf, type Client, createClient, open, primariesOf, whenReconnected } from "./redis-clients.ts";
import { type Durability, findHazard, readInfo } from "./redis-safety.ts";
import { RedisTls } from "./redis-tls.ts";
import { parseRedisUrl, type RedisTarget } from "./redis-url.ts";
import { replicaConfirmation } from "./replica-confirmation.ts";
import { WriteWatch } from "./write-watch.ts";

export interface RedisConnection {
  /** For commits. A command fails at once while Redis is away, and in 4 seconds at the latest. */
  readonly client: Redis | Cluster;
  /** For plain commands; never blocked by WAIT. */
  readonly reader: Redis | Cluster;
  /**
   * Resolves once enough replicas hold what `client` has written to the node that owns `key`, and
   * rejects if too few do. Call it right after the write's reply, with no other wait between.
   */
  confirmWrites(key: string): Promise<void>;
  /** Called when `client` is ready again after a lost connection or a failover. */
  onReconnect(listener: () => void): void;
  /** Whether every primary takes a write now, and enough replicas confirm it. */
  isReady(): Promise<boolean>;
  /** Takes any error from Redis. A refusal of writes is logged once, with its fix, and fails `isReady`. */
  reportError(error: unknown): void;
  close(): Promise<void>;
}

export interface ConnectOptions {
  /** A URL, or the path of a Unix socket. */
  url: string;
  /** The start of every key and channel, which an ACL may hold Muster to. */
  prefix?: string;
  /** 1 by default with Sentinel or Cluster, otherwise 0. */
  minReplicas?: number;
  allowVolatile?: boolean;
  log: Logger;
}

async function findUnsafe(
  reader: Client,
  target: RedisTarget,
  durability: Durability,
): Promise<string | undefined> {
  const inCluster = target.kind === "cluster";
  for (const node of primariesOf(reader)) {
    const hazard = findHazard(await readInfo(node), inCluster, durability);
    if (hazard) return `Redis at ${inCluster ? addressOf(node) : target.label} ${hazard}.`;
  }
  return undefined;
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

export async function connectRedis(options: ConnectOptions): Promise<RedisConnection> {
  const target = parseRedisUrl(options.url);
  const { minReplicas = target.kind === "single" ? 0 : 1, allowVolatile = false } = options;
  const { prefix = "muster", log } = options;
  const tls = target.tls && new RedisTls(target.tls, target.hosts);
  const create = (): Client => createClient(target, tls);
  const clients = [create(), create(), create()] as const;
  const [client, reader, prober] = clients;
  const disconnect = (): void => clients.forEach((each) => each.disconnect());

  const refusal = await Promise.all(clients.map(open))
    .then(() => findUnsafe(reader, target, { minReplicas, allowVolatile }))
    .catch((error: NodeJS.ErrnoException) => {
      const cause = tls?.explainFailure() ?? (error.message || error.code)?.replace(/\.$/, "");
      return `Cannot use Redis at ${target.label}: ${cause}.`;
    });
  if (refusal) {
    disconnect();
    throw new Error(refusal);
  }
  logOutages(client, target, log);
  const writes = new WriteWatch(prober, { prefix, minReplicas, label: target.label, log });

  return {
    client,
    reader,
    confirmWrites: replicaConfirmation(client, minReplicas),
    onReconnect: (listener) => whenReconnected(client, listener),
    isReady: async () => client.status === "ready" && reader.status === "ready" && writes.areTaken(),
    reportError: (error) => writes.report(error),
    async close() {
      writes.stop();
      disconnect();
    },
  };
}
