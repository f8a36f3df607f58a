// Runs the engine's script in Redis.
import { readFileSync } from "node:fs";
import { Packr } from "msgpackr";
import type { Call, Reply } from "../engine/wire/call.ts";
import type { RedisConnection } from "./connection.ts";

/** The same path from src/store and from dist/store. */
const SCRIPT = new URL("../../dist/engine.lua", import.meta.url);

/** Plain MessagePack, which is all that Redis reads. */
const packer = new Packr({
  useRecords: false,
  encodeUndefinedAsNil: true,
  variableMapSize: true,
  int64AsType: "number",
});

interface WithEngine {
  musterEngineBuffer(poolKey: string, absentKey: string, ...args: Buffer[]): Promise<Buffer[]>;
}

export class Engine {
  readonly redis: RedisConnection;
  readonly prefix: string;
  /** Bytes of all pools' operations that wait for Redis, or are with it. */
  pendingBytes = 0;

  constructor(redis: RedisConnection, prefix: string) {
    this.redis = redis;
    this.prefix = prefix;
    redis.client.defineCommand("musterEngine", { numberOfKeys: 2, lua: readFileSync(SCRIPT, "utf8") });
  }

  /** The braces put all of a pool's keys in one Cluster slot. */
  keyOf(pool: string): string {
    return `${this.prefix}:{${pool}}:pool`;
  }

  /** Attachments are counted from 1 in both directions. */
  async run(poolKey: string, call: Call, attachments: Buffer[]): Promise<[Reply, Buffer[]]> {
    const client = this.redis.client as unknown as WithEngine;
    // Naming a key that never exists makes a Cluster refuse the call while the pool's slot is moving,
    // rather than run it with half of the pool's keys gone.
    const parts = await client.musterEngineBuffer(
      poolKey,
      `${poolKey}:absent`,
      packer.pack(call),
      ...attachments,
    );
    return [packer.unpack(parts[0]!) as Reply, parts];
  }
}
