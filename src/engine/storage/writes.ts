// Redis cannot roll back, so nothing is written until every operation of a call has run. The writes wait
// here, and leave as a few variadic commands.
import { type Argument, list, writeAll } from "./redis.ts";

const commands: Argument[][] = [];
const sortedSets = new LuaMap<string, LuaMap<string, number | false>>();
const sets = new LuaMap<string, LuaMap<string, boolean>>();
const lists = new LuaMap<string, string[]>();

/** `pending` is also set by a repeated request that changes nothing, so that replicas confirm the first. */
export const writes = { pending: false };

/** Runs before the buffered changes to sets and lists. */
export function defer(...command: Argument[]): void {
  writes.pending = true;
  commands.push(command);
}

function newBuffer<T extends object>(buffers: LuaMap<string, T>, key: string): T {
  const buffer = {} as T;
  buffers.set(key, buffer);
  writes.pending = true;
  return buffer;
}

/** The changes to a sorted set so far: a member's new score, or false to remove it. */
export function scoresOf(key: string): LuaMap<string, number | false> {
  return sortedSets.get(key) ?? newBuffer(sortedSets, key);
}

/** The changes to a set so far: whether each member is to be in it. */
export function membersOf(key: string): LuaMap<string, boolean> {
  return sets.get(key) ?? newBuffer(sets, key);
}

/** What is to be added to the end of a list. */
export function tailOf(key: string): string[] {
  return lists.get(key) ?? newBuffer(lists, key);
}

export function deleteKey(key: string): void {
  sortedSets.delete(key);
  sets.delete(key);
  lists.delete(key);
  defer("UNLINK", key);
}

/** Some members of a set as this call has left it: all of them, if it has no more than `most`. */
export function someMembers(key: string, most: number): string[] {
  const changes = sets.get(key) ?? new LuaMap<string, boolean>();
  const members: string[] = [];
  let changed = 0;
  for (const [member, present] of changes) {
    changed++;
    if (present) members.push(member);
  }
  for (const member of list("SRANDMEMBER", key, most + changed)) {
    if (changes.get(member) === undefined) members.push(member);
  }
  return members;
}

/** Some entries of a list from a place on, as this call has left it. None only past its end. */
export function someEntries(key: string, from: number, most: number): string[] {
  const stored = list("LRANGE", key, from, from + most - 1);
  if (stored.length > 0) return stored;
  const skipped = from - (redis.call("LLEN", key) as number);
  return (lists.get(key) ?? []).slice(skipped, skipped + most);
}

export function flushWrites(): void {
  for (const command of commands) redis.call(...command);
  for (const [key, scores] of sortedSets) {
    const added: Argument[] = [];
    const removed: string[] = [];
    let length = 0;
    for (const [member, score] of scores) {
      if (score === false) removed.push(member);
      else {
        // Redis 7.0 is slow to spell a number. Every score is whole.
        added[length] = string.format("%d", score);
        added[length + 1] = member;
        length += 2;
      }
    }
    writeAll("ZADD", key, added);
    writeAll("ZREM", key, removed);
  }
  for (const [key, members] of sets) {
    const added: string[] = [];
    const removed: string[] = [];
    for (const [member, present] of members) (present ? added : removed).push(member);
    writeAll("SADD", key, added);
    writeAll("SREM", key, removed);
  }
  for (const [key, entries] of lists) writeAll("RPUSH", key, entries);
}
