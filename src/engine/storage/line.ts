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
  /** Its first entry, if that is known. */
  first?: Entry;
  hasAdded?: true;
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
  line.first = undefined;
  line.hasAdded = true;
  if (line.added !== undefined) heapPush(line.added, { id, number });
}

export function leave(line: Line, id: string): void {
  line.changes ??= scoresOf(line.key);
  line.changes.set(id, false);
  line.first = undefined;
}

function readAhead(line: Line, expected: number): void {
  // The first read is the head and the one behind it; each later one reads further.
  const wanted = Math.min(Math.max(line.read * 3, Math.floor(expected)) + 2, MOST_READ);
  line.window = list("ZRANGE", line.key, line.read, line.read + wanted - 1, "WITHSCORES");
  line.at = 0;
  line.read += wanted;
  line.exhausted = line.window.length < wanted * 2;
}

function firstStored(line: Line, expected: number): Entry | undefined {
  const { changes } = line;
  while (true) {
    const { window, at } = line;
    const id = window[at];
    if (id === undefined) {
      if (line.exhausted) return undefined;
      readAhead(line, expected);
    } else if (changes === undefined || changes.get(id) === undefined) {
      return { id, number: tonumber(window[at + 1])! };
    } else line.at = at + 2;
  }
}

function firstAdded(line: Line, changes: NonNullable<Line["changes"]>): Entry | undefined {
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
  if (line.first !== undefined) return line.first;
  let entry = firstStored(line, expected);
  if (line.hasAdded) {
    const added = firstAdded(line, line.changes!);
    if (added !== undefined && (entry === undefined || added.number < entry.number)) entry = added;
  }
  line.first = entry;
  return entry;
}

/** The stored entries that have been read and not yet passed, but for the last, which is only a look ahead. */
export function upcoming({ window, at }: Line): string[] {
  const ids: string[] = [];
  for (const place of $range(at + 1, window.length - 2, 2)) ids.push(window[place - 1]!);
  return ids;
}
