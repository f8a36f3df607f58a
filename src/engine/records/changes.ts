// The log that servers' mirrors follow. An entry only names what changed; a reader looks up the rest.
import { call, keyPrefix } from "../storage/call.ts";
import { list, writeAll } from "../storage/redis.ts";
import { writes } from "../storage/writes.ts";
import { existed, pool } from "./pool.ts";

export const CHANGE = {
  settings: "s",
  gates: "g",
  queue: "q",
  openedLane: "o",
  lane: "l",
  bot: "b",
  botAndProfile: "p",
  task: "t",
} as const;

export type ChangeKind = (typeof CHANGE)[keyof typeof CHANGE];

const KEPT = 10_000;
const key = `${keyPrefix}changes`;
const storedVersion = pool.version;
const entries: string[] = [];
const logged = new LuaSet<string>();

export function logChange(kind: ChangeKind, subject: string): void {
  const entry = kind + subject;
  if (logged.has(entry)) return;
  logged.add(entry);
  entries.push(entry);
  pool.version++;
  writes.pending = true;
}

/** How many earlier changes the calling server has not seen, or undefined if the log cannot tell it. */
export function unseenCount(): number | undefined {
  const { createdAt, version } = call.known;
  if (createdAt !== undefined && (!existed || createdAt !== pool.createdAt)) return undefined;
  const unseen = storedVersion - version;
  return unseen >= 0 && unseen <= KEPT ? unseen : undefined;
}

let unseenEntries: string[] | undefined;

/** The oldest of those, up to a page. Call it before the log is flushed. */
export function unseenPage(): string[] {
  const unseen = unseenCount() ?? 0;
  unseenEntries ??= unseen === 0 ? [] : list("LRANGE", key, -unseen, Math.min(unseen, 500) - unseen - 1);
  return unseenEntries;
}

export function changesOfThisCall(): string[] {
  return entries;
}

export function flushChanges(): void {
  if (entries.length === 0) return;
  writeAll("RPUSH", key, entries);
  if (pool.version > KEPT) redis.call("LTRIM", key, -KEPT, -1);
}
