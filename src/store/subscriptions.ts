// Sharded subscriptions, on one connection for each Redis primary that has any.
import { Cluster, type Redis } from "ioredis";
import { type Client, nodeAt, ownerOf } from "./redis-clients.ts";

/** A subscriber only listens, so it would never notice a dead peer. Asking again makes it time out. */
const CHECK_MS = 2000;
const RECONNECT_MS = 25;

interface Connection {
  redis: Redis;
  opened: Promise<void>;
  drop(this: void): void;
}

export class Subscriptions {
  readonly #client: Client;
  readonly #listeners = new Map<string, (message: string) => void>();
  readonly #connections = new Map<string, Connection>();
  readonly #checker = setInterval(() => this.#renewAll(), CHECK_MS).unref();
  #renewal: NodeJS.Timeout | undefined;
  #failures = 0;

  constructor(client: Client) {
    this.#client = client;
  }

  async add(channel: string, listener: (message: string) => void): Promise<void> {
    this.#listeners.set(channel, listener);
    const client = this.#client;
    await this.#subscribe(channel).catch(async (error: unknown) => {
      if (!(client instanceof Cluster)) throw error;
      // The slot may have moved.
      await new Promise((resolve) => client.refreshSlotsCache(resolve));
      await this.#subscribe(channel);
    });
  }

  remove(channel: string): void {
    if (!this.#listeners.delete(channel)) return;
    this.#connections
      .get(this.#addressOf(channel))
      ?.redis.sunsubscribe(channel)
      .catch(() => {});
  }

  /** For when Redis's primaries may have changed. */
  reconnect(): void {
    for (const { drop } of this.#connections.values()) drop();
  }

  close(): void {
    clearInterval(this.#checker);
    clearTimeout(this.#renewal);
    this.#listeners.clear();
    this.reconnect();
  }

  #addressOf(channel: string): string {
    return this.#client instanceof Cluster ? (ownerOf(this.#client, channel) ?? "") : "";
  }

  async #subscribe(channel: string): Promise<void> {
    const { redis, opened, drop } = this.#connectionTo(this.#addressOf(channel));
    await opened;
    if (!this.#listeners.has(channel)) return;
    try {
      await redis.ssubscribe(channel);
      this.#failures = 0;
    } catch (error) {
      drop();
      throw error;
    }
  }

  #connectionTo(address: string): Connection {
    const known = this.#connections.get(address);
    if (known) return known;
    const source = this.#client instanceof Cluster ? nodeAt(this.#client, address) : this.#client;
    // A connection is never mended, only replaced, so nothing depends on what ioredis would resubscribe.
    const redis = source.duplicate({
      lazyConnect: true,
      retryStrategy: null,
      sentinelRetryStrategy: () => null,
    });
    const forget = (): void => {
      if (this.#connections.get(address)?.redis !== redis) return;
      this.#connections.delete(address);
      redis.disconnect();
      this.#renewSoon();
    };
    redis.on("smessage", (channel: string, message: string) => this.#listeners.get(channel)?.(message));
    redis
      .on("error", () => {})
      .on("close", forget)
      .on("end", forget)
      .on("moved", forget);
    const connection = { redis, opened: redis.connect(), drop: forget };
    connection.opened.catch(forget);
    this.#connections.set(address, connection);
    return connection;
  }

  #renewSoon(): void {
    if (this.#renewal || this.#listeners.size === 0) return;
    if (this.#client instanceof Cluster) this.#client.refreshSlotsCache();
    this.#renewal = setTimeout(
      () => this.#renewAll(),
      Math.min(RECONNECT_MS * ++this.#failures, 500),
    ).unref();
  }

  #renewAll(): void {
    clearTimeout(this.#renewal);
    this.#renewal = undefined;
    for (const channel of this.#listeners.keys()) this.#subscribe(channel).catch(() => this.#renewSoon());
  }
}
