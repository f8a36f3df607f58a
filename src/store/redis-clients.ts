import { Cluster, Command, Redis, type RedisOptions } from "ioredis";
import type { RedisTls } from "./redis-tls.ts";
import type { RedisTarget } from "./redis-url.ts";

export type Client = Redis | Cluster;

/** A connection that owes a reply and stays silent this long is replaced. */
const SOCKET_TIMEOUT_MS = 3000;
/** Bounds a command across reconnects and redirections. */
const COMMAND_TIMEOUT_MS = 4000;

const reconnectDelay = (attempt: number): number => Math.min(attempt * 25, 500);

const everyConnection = {
  protocol: 2,
  connectionName: "muster",
  connectTimeout: SOCKET_TIMEOUT_MS,
  socketTimeout: SOCKET_TIMEOUT_MS,
  commandTimeout: COMMAND_TIMEOUT_MS,
  disconnectTimeout: 100,
  maxLoadingRetryTime: 250,
} satisfies RedisOptions;

/** ioredis resends even a command that has timed out, which could claim tasks for a poll long gone. */
class RedisWithoutLateResends extends Redis {
  override sendCommand(...args: Parameters<Redis["sendCommand"]>): unknown {
    const [command] = args;
    return command.isSettled ? command.promise : super.sendCommand(...args);
  }
}

function createCluster({ hosts, options }: RedisTarget, tls?: RedisTls): Cluster {
  const nodes = hosts.map((node) => ({ ...node, ...tls?.forNode(node.host) }));
  return new Cluster(nodes, {
    ...tls?.forCluster(),
    lazyConnect: true,
    enableOfflineQueue: false,
    clusterRetryStrategy: reconnectDelay,
    slotsRefreshInterval: 2000,
    // A certificate is for a name, so names are not turned into addresses first.
    dnsLookup: (name, done) => done(null, name),
    redisOptions: { ...everyConnection, ...options, ...tls?.forNode(hosts[0]!.host) },
  });
}

function createRedis({ kind, hosts, options }: RedisTarget, tls?: RedisTls): Redis {
  let wasReady = false;
  const address =
    kind === "sentinel"
      ? {
          sentinels: hosts,
          failoverDetector: true,
          sentinelCommandTimeout: 1000,
          sentinelRetryStrategy: (attempt: number) => (wasReady ? reconnectDelay(attempt) : null),
          sentinelReconnectStrategy: () => 1000,
          ...tls?.forSentinels(),
        }
      : { ...hosts[0], ...tls?.forNode(hosts[0]!.host) };
  const redis = new RedisWithoutLateResends({
    ...everyConnection,
    ...options,
    ...address,
    lazyConnect: true,
    enableOfflineQueue: false,
    maxRetriesPerRequest: 3,
    retryStrategy: reconnectDelay,
    // The primary has become a replica; its name may lead to the new one.
    reconnectOnError: (error) => error.message.startsWith("READONLY"),
  });
  return redis.once("ready", () => (wasReady = true));
}

export const createClient = (target: RedisTarget, tls?: RedisTls): Client =>
  target.kind === "cluster" ? createCluster(target, tls) : createRedis(target, tls);

/** Going by the slots, since ioredis's own list of primaries may hold a node that only redirected it. */
const primaryAddresses = (cluster: Cluster): string[] => [
  ...new Set(cluster.slots.flatMap(([primary]) => primary ?? [])),
];

export function nodeAt(cluster: Cluster, address: string | undefined): Redis {
  const node = cluster.nodes().find((each) => addressOf(each) === address);
  if (!node) throw new Error(`There is no connection to the Redis primary at ${address}.`);
  return node;
}

export const addressOf = ({ options }: Redis): string => `${options.host}:${options.port}`;

/** The address of the primary that has this key's slot. */
export const ownerOf = (cluster: Cluster, key: string): string | undefined =>
  cluster.slots[new Command("get", [key]).getSlot() ?? -1]?.[0];

export const primariesOf = (client: Client): Redis[] =>
  client instanceof Cluster ? primaryAddresses(client).map((address) => nodeAt(client, address)) : [client];

/** Connects for the first time, and fails with the cause rather than with "Connection is closed". */
export function open(client: Client): Promise<void> {
  return new Promise((resolve, reject) => {
    client.on("error", (error: Error & { lastNodeError?: Error }) => reject(error.lastNodeError ?? error));
    // A Cluster that is not whole closes without an error, and its connect() never settles.
    client.once("close", () => setImmediate(reject, new Error("it is not ready for commands")));
    client.connect().then(resolve, (error) => setImmediate(reject, error));
  });
}

/** Calls `listener` when a lost connection is back, and when a Cluster's primaries have changed. */
export function whenReconnected(client: Client, listener: () => void): void {
  client.on("ready", listener);
  if (!(client instanceof Cluster)) return;
  let lostNode = false;
  const watch = (node: Redis): void => void node.once("ready", () => lostNode && listener());
  client.on("+node", watch).on("-node", () => (lostNode = true));
  let primaries = primaryAddresses(client).join();
  client.on("refresh", () => {
    const before = primaries;
    primaries = primaryAddresses(client).join();
    if (primaries !== before) listener();
  });
}
