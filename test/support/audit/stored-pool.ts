// A pool as it lies in Redis, read without a leader.
import type { Cluster, Redis } from "ioredis";

export type Client = Redis | Cluster;
export type StoredPool = Awaited<ReturnType<typeof readStoredPool>>;

/** A string is read as its length, and a stream as the number of its last item. */
async function readKey(client: Client, key: string): Promise<unknown> {
  switch (await client.type(key)) {
    case "hash":
      return new Map(Object.entries(await client.hgetall(key)));
    case "zset": {
      const flat = ((await client.call("ZRANGE", key, 0, -1, "WITHSCORES")) as unknown[]).flat();
      return new Map(flat.flatMap((member, at) => (at % 2 === 0 ? [[member, Number(flat[at + 1])]] : [])));
    }
    case "set":
      return (await client.smembers(key)).sort();
    case "list":
      return client.lrange(key, 0, -1);
    case "string":
      return client.strlen(key);
    case "stream":
      return parseInt((await client.xrevrange(key, "+", "-", "COUNT", 1))[0]?.[0] ?? "0");
  }
}

export async function readStoredPool(client: Client, header: string) {
  // As a script, so that a Cluster runs it on the node that holds the pool.
  const keys = (await client.eval("return redis.call('KEYS', KEYS[1] .. '*')", 1, header)) as string[];
  // A long message waits in a key for its receiver.
  const kept = keys.filter((key) => !key.startsWith(`${header}:to:`));
  const contents = new Map(
    await Promise.all(kept.map(async (key) => [key, await readKey(client, key)] as const)),
  );
  const unclaimed = new Set(kept);
  const take = <Value>(key: string, missing: Value) => (
    unclaimed.delete(key),
    (contents.get(key) as Value) ?? missing
  );
  return {
    contents,
    /** The keys that no check has asked for. */
    unclaimed,
    hash: (key: string) => take(key, new Map<string, string>()),
    scores: (key: string) => take(key, new Map<string, number>()),
    members: (key: string) => take<string[]>(key, []),
    number: (key: string) => take(key, 0),
  };
}
