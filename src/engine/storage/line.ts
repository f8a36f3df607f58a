// A sorted set that is served from its low end, seen together with this call's changes to it.
import { keyPrefix } from "./call.ts";
import { type Entry, heapPop, heapPush } from "./heap.ts";
import { list } from "./redis.ts";
import { scoresOf } from "./writes.ts";

export interface Line {
  key: string;
  changes?: LuaMap<string, number | false>;
  /** The stored entries read last, as ZRANGE gives them, and the place of the first not yet passed. */
  window: string[];
  at: number;
  read: number;
  exhausted: boolean;
  /** Entries added in this call. Built only if the line is also served in it. */
  added?: Entry[];
}

const MOST_READ = 256;
const lines = new LuaMap<string, Line>();

export function lineNamed(name: string): Line {
  let line = lines.get(name);
  if (line === undefined) {
    line = { key: keyPrefix + name, window: [], at: 0, read: 0, exhausted: false };
    lines.set(name, line);
  }
  return line;
}

export function join(line: Line, id: string, number: number): void {
  line.changes ??= scoresOf(line.key);
  line.changes.set(id, number);
  if (line.added !== undefined) heapPush(line.added, { id, number });
}

export function leave(line: Line, id: string): void {
  line.changes ??= scoresOf(line.key);
  line.changes.set(id, false);
}

function firstStored(line: Line, expected: number): Entry | undefined {
  while (true) {
    if (line.at >= line.window.length) {
      if (line.exhausted) return undefined;
      // The first read is the head and the one behind it; each later one reads more ahead.
      const wanted = Math.min(Math.max(line.read * 3, Math.floor(expected)) + 2, MOST_READ);
      line.window = list("ZRANGE", line.key, line.read, line.read + wanted - 1, "WITHSCORES");
      line.at = 0;
      line.read += wanted;
      line.exhausted = line.window.length < wanted * 2;
    } else {
      const id = line.window[line.at]!;
      if (line.changes?.get(id) === undefined) return { id, number: tonumber(line.window[line.at + 1])! };
      line.at += 2;
    }
  }
}

function firstAdded(line: Line): Entry | undefined {
  const { changes } = line;
  if (changes === undefined) return undefined;
  if (line.added === undefined) {
    line.added = [];
    for (const [id, number] of changes) if (number !== false) heapPush(line.added, { id, number });
  }
  const { added } = line;
  while (added[0] !== undefined && changes.get(added[0].id) !== added[0].number) heapPop(added);
  return added[0];
}

/** `expected` is how many entries the caller thinks it will take. */
export function first(line: Line, expected = 0): Entry | undefined {
  const stored = firstStored(line, expected);
  const added = firstAdded(line);
  return added === undefined || (stored !== undefined && stored.number <= added.number) ? stored : added;
}

/** The stored entries that have been read and not yet passed, but for the last, which is only a look ahead. */
export function upcoming({ window, at }: Line): string[] {
  const ids: string[] = [];
  for (const place of $range(at + 1, window.length - 2, 2)) ids.push(window[place - 1]!);
  return ids;
}
