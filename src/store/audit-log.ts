import type { AuditEntry } from "../protocol/audit.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { RedisConnection } from "./connection.ts";
import { reaching } from "./record-hash.ts";

/** Each is bounded by itself, so that a submitter's cancels cannot push out what admins did. */
const SHELVES = ["admins", "submitters"] as const;
export type Shelf = (typeof SHELVES)[number];

const CHUNK = 250;

const APPEND = `
local id = redis.call("INCR", KEYS[1])
local now = redis.call("TIME")
local at = ARGV[3] ~= "" and ARGV[3] or now[1] .. string.format("%03d", now[2] / 1000)
redis.call("ZADD", KEYS[2], id, string.format("[%d,%s,%s]", id, at, ARGV[1]))
redis.call("ZREMRANGEBYRANK", KEYS[2], 0, -1 - ARGV[2])`;

type Action = Omit<AuditEntry, "id" | "at">;

function parseEntry(text: string): AuditEntry {
  const [id, atMs, action] = JSON.parse(text) as [number, number, Action];
  return { id, at: new Date(atMs).toISOString(), ...action };
}

/** Keeps the fields that fit, and says so of the others. */
function withinLimit(details: Action["details"]): Action["details"] {
  let left: number = LIMITS.auditDetailBytes;
  const kept = Object.entries(details).map(([field, value]) => {
    const bytes = Buffer.byteLength(JSON.stringify(value) ?? "");
    if (bytes > left) return [field, "(too long to keep)"];
    left -= bytes;
    return [field, value];
  });
  return Object.fromEntries(kept);
}

/** The latest actions of operators. */
export class AuditLog {
  readonly #redis: RedisConnection;
  readonly #key: string;
  readonly #clock: { nowMs: number } | undefined;

  constructor(redis: RedisConnection, prefix: string, clock?: { nowMs: number }) {
    this.#redis = redis;
    this.#key = `${prefix}:{@audit}`;
    this.#clock = clock;
  }

  async append(shelf: Shelf, action: Action): Promise<void> {
    const text = JSON.stringify({ ...action, details: withinLimit(action.details) });
    const keys = [this.#key, `${this.#key}:${shelf}`];
    await reaching(
      this.#redis.reader.eval(APPEND, 2, ...keys, text, LIMITS.auditEntries, this.#clock?.nowMs ?? ""),
    );
  }

  /** Newest first, from the one before an id. */
  async *entries(beforeId = Number.MAX_SAFE_INTEGER): AsyncGenerator<AuditEntry> {
    for (;;) {
      const read = (shelf: Shelf): Promise<string[]> =>
        this.#redis.reader.zrevrangebyscore(`${this.#key}:${shelf}`, `(${beforeId}`, 0, "LIMIT", 0, CHUNK);
      const texts = (await reaching(Promise.all(SHELVES.map(read)))).flat();
      const chunk = texts.map(parseEntry).sort((a, b) => b.id - a.id);
      yield* chunk.slice(0, CHUNK);
      if (chunk.length < CHUNK) return;
      beforeId = chunk[CHUNK - 1]!.id;
    }
  }
}
