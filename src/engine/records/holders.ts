// The holders of concurrency keys. The tasks of one request that share a key are one holder.
import { keyPrefix } from "../storage/call.ts";
import { join, leave, type Line, lineNamed } from "../storage/line.ts";
import { defineTable, find, remove, save } from "../storage/table.ts";
import { membersOf } from "../storage/writes.ts";
import type { Concurrency } from "../wire/tasks.ts";
import type { Task } from "./task.ts";
import { requestJob, TIMER } from "./timers.ts";

export interface Holder {
  id: string;
  key: string;
  limit: number;
  ticket: number;
  tasks: string[];
  unfinished: number;
  ready?: true;
  /** It was ready, but lets every earlier holder have the key first. */
  yields?: true;
  admitted?: true;
  started?: true;
  superseded?: true;
}

export interface ConcurrencyKey {
  holders: number;
  admitted: number;
  /** Holders with a lower ticket are to be canceled: those that have not started, and those that have. */
  supersede: { unstarted: number; started: number };
}

export const holders = defineTable<Holder>("holders");
export const concurrencyKeys = defineTable<ConcurrencyKey>("keys");

/** Holders in order of arrival: all that lack the key, those that ask for it, and those that could be superseded. */
export function holdersIn(line: "unadmitted" | "ready" | "unstarted" | "started", key: string): Line {
  return lineNamed(`${line}:${key}`);
}

export function admittedKey(key: string): string {
  return `${keyPrefix}admitted:${key}`;
}

export function saveHolder(holder: Holder): void {
  save(holders, holder.id, holder);
}

export function createHolder(first: Task, { key, limit, supersede }: Concurrency): Holder {
  const { id, ticket } = first;
  const state = find(concurrencyKeys, key) ?? {
    holders: 0,
    admitted: 0,
    supersede: { unstarted: 0, started: 0 },
  };
  state.holders++;
  if (supersede !== "none") state.supersede.unstarted = ticket;
  if (supersede === "all") state.supersede.started = ticket;
  save(concurrencyKeys, key, state);
  const holder: Holder = { id, key, limit, ticket, tasks: [], unfinished: 0 };
  saveHolder(holder);
  join(holdersIn("unadmitted", key), id, ticket);
  join(holdersIn("unstarted", key), id, ticket);
  requestJob(TIMER.concurrencyKey, key);
  return holder;
}

/** Whether the holder has its key. If not, it now waits for it. */
export function askForKey(id: string): boolean {
  const holder = find(holders, id)!;
  if (holder.admitted) return true;
  if (!holder.ready) {
    holder.ready = true;
    saveHolder(holder);
    join(holdersIn("ready", holder.key), id, holder.ticket);
    requestJob(TIMER.concurrencyKey, holder.key);
  }
  return false;
}

export function noteHolderStarted(id: string): void {
  const holder = find(holders, id)!;
  if (holder.started || holder.superseded) return;
  holder.started = true;
  saveHolder(holder);
  leave(holdersIn("unstarted", holder.key), id);
  join(holdersIn("started", holder.key), id, holder.ticket);
}

/** The key passes on when the last of a holder's tasks has ended, however it did. */
export function noteHolderTaskEnded(id: string): void {
  const holder = find(holders, id)!;
  holder.unfinished--;
  if (holder.unfinished > 0) return saveHolder(holder);
  const { key } = holder;
  remove(holders, id);
  leave(holdersIn(holder.started ? "started" : "unstarted", key), id);
  const state = find(concurrencyKeys, key)!;
  state.holders--;
  if (holder.admitted) {
    state.admitted--;
    membersOf(admittedKey(key)).set(id, false);
  } else {
    leave(holdersIn("unadmitted", key), id);
    leave(holdersIn("ready", key), id);
  }
  save(concurrencyKeys, key, state.holders === 0 ? false : state);
  requestJob(TIMER.concurrencyKey, key);
}
