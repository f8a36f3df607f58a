// What the servers must agree on about stored files: which store they use, which packs count, and which
// manifests are being uploaded. No content is here. All keys share one Cluster slot.
import type { RedisConnection } from "./connection.ts";
import { storeUnavailable } from "./link.ts";

/** The first line of each script lets it run in a full Redis, where files must still be freed. */
const PRELUDE = `#!lua flags=allow-oom
local state, pools, packs, holds, retired = unpack(KEYS)
local pool = ARGV[1]
local time = redis.call("TIME")
local now = time[1] * 1e6 + time[2]
local function whole(number) return string.format("%.0f", number) end
local function count(pack, sign)
  local chunks, bytes = string.match(pack, "^(%d+)-(%d+)-")
  redis.call("HINCRBY", state, "chunks", sign .. chunks)
  redis.call("HINCRBY", state, "bytes", sign .. bytes)
end
local function removals() return redis.call("HGET", state, "removals:" .. pool) or "0" end
local function remove(pack)
  if redis.call("ZREM", packs, pack) == 1 then count(pack, "-") end
  redis.call("HSET", state, "removals:" .. pool, whole(now))
end
`;

const SCRIPTS = {
  claim: `if redis.call("SCARD", pools) == 0 then redis.call("HSET", state, "store", ARGV[2]) end
    return redis.call("HGET", state, "store")`,
  hold: `if redis.call("HGET", state, "store") ~= ARGV[2] then return false end
    redis.call("SADD", pools, pool)
    redis.call("ZADD", holds, whole(now), ARGV[3])
    return redis.call("HMGET", state, "bytes", "chunks")`,
  // A pack's score only grows, so a server can ask for those after the last that it knows.
  add: `if ARGV[3] ~= "" and ARGV[3] ~= removals() then return end
    local last = redis.call("ZRANGE", packs, -1, -1, "WITHSCORES")[2] or 0
    redis.call("SADD", pools, pool)
    if redis.call("ZADD", packs, "NX", whole(math.max(now, last + 1)), ARGV[2]) == 1 then count(ARGV[2], "") end`,
  packs: `local last = redis.call("ZRANGE", packs, -1, -1, "WITHSCORES")[2] or "0"
    return { redis.call("ZRANGE", packs, "(" .. ARGV[2], "+inf", "BYSCORE"), last, redis.call("ZCARD", packs) }`,
  survey: `redis.call("ZREMRANGEBYSCORE", holds, "-inf", whole(now - ARGV[2] * 1000))
    return { whole(now), removals(), redis.call("ZRANGE", holds, 0, -1), redis.call("SMEMBERS", retired) }`,
  retire: `if ARGV[2] ~= removals() then return false end
    local held = redis.call("ZRANGE", holds, ARGV[3], "+inf", "BYSCORE")
    for at = 4, #held == 0 and #ARGV or 0 do
      remove(ARGV[at])
      redis.call("SADD", retired, ARGV[at])
    end
    return { whole(now), removals(), held }`,
  drop: `remove(ARGV[2])`,
  forget: `redis.call("SREM", retired, ARGV[2])`,
  tidy: `if redis.call("EXISTS", packs, holds, retired) > 0 then return end
    redis.call("SREM", pools, pool)
    redis.call("HDEL", state, "removals:" .. pool)`,
};

export interface Usage {
  bytes: number;
  chunks: number;
}

/** How a pool's part of the catalog stood at one moment. */
export interface Survey {
  /** Redis's time. */
  at: string;
  /** Changes whenever a pack is taken out. */
  removals: string;
  /** Manifests that were lately checked or uploaded to. */
  held: string[];
}

function unavailable(): never {
  throw storeUnavailable();
}

/** A pack's name starts with `CHUNKS-BYTES-`, by which the usage is counted. */
export class FileCatalog {
  readonly #redis: RedisConnection;
  readonly #key: string;

  constructor(redis: RedisConnection, prefix: string) {
    this.#redis = redis;
    this.#key = `${prefix}:{@files}`;
  }

  /** The id of the store that has the files. Undefined while there are none. */
  async storeId(): Promise<string | undefined> {
    const { reader } = this.#redis;
    const reads = [reader.hget(this.#key, "store"), reader.scard(`${this.#key}:pools`)] as const;
    const [id, pools] = await Promise.all(reads).catch(unavailable);
    return pools > 0 ? id! : undefined;
  }

  /** Names the store, unless another has files. Returns the id that holds. */
  claim(storeId: string): Promise<string> {
    return this.#write("claim", "", storeId);
  }

  pools(): Promise<string[]> {
    return this.#redis.reader.smembers(`${this.#key}:pools`).catch(unavailable);
  }

  /** Keeps a manifest's chunks from the collector for a while. Undefined if the store is another. */
  async hold(pool: string, storeId: string, manifest: string): Promise<Usage | undefined> {
    const usage = await this.#write<string[] | null>("hold", pool, storeId, manifest);
    return usage ? { bytes: Number(usage[0]), chunks: Number(usage[1]) } : undefined;
  }

  /** With a survey, only if no pack has been taken out since. */
  async add(pool: string, pack: string, since?: Survey): Promise<void> {
    await this.#write("add", pool, pack, since?.removals ?? "");
  }

  /** The packs added after an earlier call's `last`, oldest first, and how many there are in all. */
  async packsAfter(pool: string, after: string): Promise<{ added: string[]; last: string; count: number }> {
    const [added, last, count] = await this.#run<[string[], string, number]>("packs", pool, after);
    return { added, last, count };
  }

  /** Ends the holds that are older than `holdMs`. `retired` packs may still be in the store. */
  async survey(pool: string, holdMs: number): Promise<Survey & { retired: string[] }> {
    type Reply = [string, string, string[], string[]];
    const [at, removals, held, retired] = await this.#write<Reply>("survey", pool, String(holdMs));
    return { at, removals, held, retired };
  }

  /**
   * Takes packs out, unless a manifest has been held since the survey: then `held` names those.
   * Undefined if somebody else has taken one out, perhaps the other copy of a chunk.
   */
  async retire(pool: string, packs: string[], since: Survey): Promise<Survey | undefined> {
    type Reply = [string, string, string[]] | null;
    const reply = await this.#write<Reply>("retire", pool, since.removals, since.at, ...packs);
    return reply ? { at: reply[0], removals: reply[1], held: reply[2] } : undefined;
  }

  /** Takes out a pack that the store has lost or damaged. */
  async drop(pool: string, pack: string): Promise<void> {
    await this.#write("drop", pool, pack);
  }

  /** A retired pack has been deleted. */
  async forget(pool: string, pack: string): Promise<void> {
    await this.#run("forget", pool, pack);
  }

  /** Forgets the pool if it has nothing left. */
  async tidy(pool: string): Promise<void> {
    await this.#run("tidy", pool);
  }

  /** True for one caller in each span. It only spares work: collectors are safe side by side. */
  async takeTurn(spanMs: number): Promise<boolean> {
    const turn = this.#redis.reader.set(`${this.#key}:turn`, "", "PX", Math.ceil(spanMs), "NX");
    return (await turn.catch(() => "OK")) === "OK";
  }

  #run<T>(script: keyof typeof SCRIPTS, pool: string, ...args: string[]): Promise<T> {
    const keys = ["", ":pools", `:packs:${pool}`, `:holds:${pool}`, `:retired:${pool}`].map(
      (it) => this.#key + it,
    );
    const reply = this.#redis.client.eval(PRELUDE + SCRIPTS[script], keys.length, ...keys, pool, ...args);
    return reply.catch(unavailable) as Promise<T>;
  }

  async #write<T>(script: keyof typeof SCRIPTS, pool: string, ...args: string[]): Promise<T> {
    const reply = await this.#run<T>(script, pool, ...args);
    await this.#redis.confirmWrites(this.#key).catch(unavailable);
    return reply;
  }
}
