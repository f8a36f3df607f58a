// A sorted set that is served from its low end, seen together with this call's changes to it.
import { keyPrefix } from "./call.ts";
import { heapPop, heapPush } from "./heap.ts";
import { list } from "./redis.ts";
import { scoresOf } from "./writes.ts";

interface Entry {
  id: string;
  number: number;
}

export interface Line {
  key: string;
  changes?: LuaMap<string, number | false>;
  /** The stored entries read last, as ZRANGE gives them, and the place of the first not yet passed. */
  window: string[];
  at: number;
  read: number;
  exhausted: boolean;
  /** Its first member, if that is known. `first` leaves that member's number in `lowest`. */
  first?: string;
  lowest: number;
  hasAdded?: true;
  /** Entries added in this call. Built only if the line is also served in it. */
  added?: Entry[];
}

const MOST_READ = 256;
const isLower = (left: Entry, right: Entry): boolean => left.number < right.number;
const lines = new LuaMap<string, Line>();

export function lineNamed(name: string): Line {
  let line = lines.get(name);
  if (line === undefined) {
    line = { key: keyPrefix + name, window: [], at: 0, read: 0, exhausted: false, lowest: 0 };
    lines.set(name, line);
  }
  return line;
}

export function join(line: Line, id: string, number: number): void {
  line.changes ??= scoresOf(line.key);
  line.changes.set(id, number);
  line.first = undefined;
  line.hasAdded = true;
  if (line.added !== undefined) heapPush(line.added, { id, number }, isLower);
}

export function leave(line: Line, id: string): void {
  line.changes ??= scoresOf(line.key);
  line.changes.set(id, false);
  if (line.window[line.at] === id) line.at += 2;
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

function firstStored(line: Line, expected: number): string | undefined {
  const { changes } = line;
  while (true) {
    const { window, at } = line;
    const id = window[at];
    if (id === undefined) {
      if (line.exhausted) return undefined;
      readAhead(line, expected);
    } else if (changes === undefined || changes.get(id) === undefined) {
      line.lowest = tonumber(window[at + 1])!;
      return id;
    } else line.at = at + 2;
  }
}

function firstAdded(line: Line, changes: NonNullable<Line["changes"]>): Entry | undefined {
  if (line.added === undefined) {
    line.added = [];
    for (const [id, number] of changes) if (number !== false) heapPush(line.added, { id, number }, isLower);
  }
  const { added } = line;
  while (added[0] !== undefined && changes.get(added[0].id) !== added[0].number) heapPop(added, isLower);
  return added[0];
}

/** `expected` is how many entries the caller thinks it will take. */
export function first(line: Line, expected = 0): string | undefined {
  if (line.first !== undefined) return line.first;
  let id = firstStored(line, expected);
  const added = line.hasAdded ? firstAdded(line, line.changes!) : undefined;
  if (added !== undefined && (id === undefined || added.number < line.lowest)) {
    id = added.id;
    line.lowest = added.number;
  }
  line.first = id;
  return id;
}

/** The stored entries that have been read and not yet passed, but for the last, which is only a look ahead. */
export function upcoming({ window, at }: Line): string[] {
  const ids: string[] = [];
  for (const place of $range(at + 1, window.length - 2, 2)) ids.push(window[place - 1]!);
  return ids;
}
