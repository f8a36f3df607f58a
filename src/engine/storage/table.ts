// Records packed into the fields of one hash. Each is read at most once in a call, and written once.
import { keyPrefix } from "./call.ts";
import { readAll, writeAll } from "./redis.ts";
import { writes } from "./writes.ts";

export interface Table<T> {
  key: string;
  encode: (this: void, record: T) => string;
  decode: (this: void, packed: string, id: string) => T;
  fetched: LuaMap<string, string | false>;
  records: LuaMap<string, T | false>;
  changed: LuaMap<string, T | false>;
}

const tables: Table<never>[] = [];

/** Without a codec, records are packed with their field names. */
export function defineTable<T>(
  name: string,
  encode?: Table<T>["encode"],
  decode?: Table<T>["decode"],
): Table<T> {
  const defined: Table<T> = {
    key: keyPrefix + name,
    encode: encode ?? cmsgpack.pack,
    decode: decode ?? ((packed) => cmsgpack.unpack(packed) as T),
    fetched: new LuaMap(),
    records: new LuaMap(),
    changed: new LuaMap(),
  };
  tables.push(defined as unknown as Table<never>);
  return defined;
}

/** A table whose records are strings. */
export function defineTexts(name: string): Table<string> {
  const same = (value: string): string => value;
  return defineTable(name, same, same);
}

export function find<T>(from: Table<T>, id: string): T | undefined {
  let record = from.records.get(id);
  if (record === undefined) {
    let packed = from.fetched.get(id);
    if (packed === undefined) packed = redis.call("HGET", from.key, id) as string | false;
    record = packed !== false && from.decode(packed, id);
    from.records.set(id, record);
  }
  if (record === false) return undefined;
  return record;
}

export function isFetched<T>(from: Table<T>, id: string): boolean {
  return from.fetched.get(id) !== undefined || from.records.get(id) !== undefined;
}

/** Reads many records with one command. They are unpacked only if used. */
export function prefetch<T>(from: Table<T>, ids: string[]): void {
  const { fetched, records } = from;
  const missing: string[] = [];
  let count = 0;
  for (const id of ids) {
    if (fetched.get(id) === undefined && records.get(id) === undefined) {
      fetched.set(id, false);
      missing[count] = id;
      count++;
    }
  }
  readAll(from.key, missing, from.fetched);
}

/** Has it written, but leaves what `find` gives as it is. That is enough for a record that was changed in place. */
export function noteChange<T>(within: Table<T>, id: string, record: T | false): void {
  within.changed.set(id, record);
  writes.pending = true;
}

export function save<T>(into: Table<T>, id: string, record: T | false): void {
  into.records.set(id, record);
  noteChange(into, id, record);
}

export function remove<T>(from: Table<T>, id: string): void {
  save(from, id, false);
}

export function flushTables(): void {
  for (const each of tables) {
    if (next(each.changed) === undefined) continue;
    const { key, encode, changed } = each;
    const pairs: string[] = [];
    const removed: string[] = [];
    let length = 0;
    for (const [id, record] of changed) {
      if (record === false) removed.push(id);
      else {
        pairs[length] = id;
        pairs[length + 1] = encode(record);
        length += 2;
      }
    }
    if (length > 0) writeAll("HSET", key, pairs);
    if (removed.length > 0) writeAll("HDEL", key, removed);
  }
}
