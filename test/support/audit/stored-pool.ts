// A pool as it lies in Redis, read without the engine.
import type { Cluster, Redis } from "ioredis";
import type { Pool } from "../../../src/engine/records/pool.ts";
import type { Text } from "../../../src/engine/records/texts.ts";
import type { Policy } from "../../../src/rules/policy.ts";
import { decodeBot, decodeTask, pointerIn, unpack } from "./layouts.ts";

export type Client = Redis | Cluster;
export type StoredPool = NonNullable<Awaited<ReturnType<typeof readStoredPool>>>;

function pairs<T>(flat: T[]): [T, T][] {
  return Array.from({ length: flat.length / 2 }, (_, at) => [flat[2 * at]!, flat[2 * at + 1]!]);
}

/** A string key is read as its length. */
async function readKey(client: Client, key: string): Promise<unknown> {
  switch (await client.type(key)) {
    case "hash":
      return new Map(Object.entries(await client.hgetallBuffer(key)));
    case "zset": {
      const flat = (await client.call("ZRANGE", key, 0, -1, "WITHSCORES")) as unknown[];
      return new Map(pairs(flat.flat()).map(([member, score]) => [member, Number(score)]));
    }
    case "set":
      return client.smembers(key);
    case "list":
      return client.lrange(key, 0, -1);
    case "string":
      return client.strlen(key);
  }
}

export async function readStoredPool(client: Client, poolKey: string) {
  // As a script, so that a Cluster runs it on the node that holds the pool.
  const keys = (await client.eval("return redis.call('KEYS', KEYS[1] .. ':*')", 1, poolKey)) as string[];
  const fields = await client.hgetallBuffer(poolKey);
  if (!fields.state && keys.length === 0) return undefined;
  if (!fields.state) throw new Error(`${poolKey} is gone, but left ${keys.join(", ")}`);

  const names = keys.map((key) => key.slice(poolKey.length + 1));
  const values = await Promise.all(keys.map((key) => readKey(client, key)));
  const contents = new Map(names.map((name, at) => [name, values[at]]));
  const unclaimed = new Set(names);
  const take = <T>(name: string, missing: T) => (
    unclaimed.delete(name),
    (contents.get(name) as T) ?? missing
  );

  function table<T>(name: string, decode: (packed: Buffer, id: string) => T = unpack) {
    const packed = take(name, new Map<string, Buffer>());
    return new Map([...packed].map(([id, record]) => [id, decode(record, id)]));
  }

  const texts = table("texts", String);
  return {
    fields: Object.keys(fields),
    pool: unpack<Pool>(fields.state),
    policy: unpack<Policy>(fields.policy!),
    tasks: table("tasks", decodeTask),
    bots: table("bots", decodeBot),
    texts,
    timers: take("timers", new Map<string, number>()),
    /** The keys that no check has asked for. */
    unclaimed,
    table,
    scores: (name: string) => take(name, new Map<string, number>()),
    members: (name: string) => take<string[]>(name, []),
    length: (name: string) => take(name, 0),
    text: (text: Text) => (pointerIn(text) ? (texts.get(pointerIn(text)![0]) ?? "") : text),
  };
}
