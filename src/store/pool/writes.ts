// Turns what has changed in a pool into a few commands.
import type { Changes, EventRun } from "../../core/changes.ts";
import { entryOf } from "../../core/collections/multimap.ts";
import type { Pool } from "../../core/pool.ts";
import { marksOf } from "../../core/tasks/filter.ts";
import { pageNameOf } from "../../core/tasks/pages.ts";
import { lastAttempt, type Task } from "../../core/tasks/task.ts";
import { textField } from "../../core/tasks/texts.ts";
import type { Command } from "../link.ts";
import { LOG_LENGTHS, type LogName, type PoolKeys } from "./keys.ts";
import {
  encodeProgress,
  encodeRequest,
  encodeText,
  LONGEST_REQUEST,
  needsNoProgress,
} from "./task-records.ts";

/** A script can pass on about 8,000. It is even, so no pair is split. */
const MOST_ARGUMENTS = 4000;

/** Successes lose their output before any other task does. */
const AFTER_ALL_SUCCESSES = 1e15;

/** A webhook's call that is still to be made. */
export interface Notice {
  event: EventRun;
  label: string;
  tries: number;
}

export const bytesOfNotice = ({ label }: Notice): number => 300 + label.length;

const newList = <Item>(): Item[] => [];

/** Adds a command for any number of arguments, or of pairs of them. */
export function addVariadic(
  commands: Command[],
  name: string,
  key: string | undefined,
  values: string[],
): void {
  for (let from = 0; from < values.length; from += MOST_ARGUMENTS) {
    const head: Command = key === undefined ? [name] : [name, key];
    commands.push(
      head.concat(values.length <= MOST_ARGUMENTS ? values : values.slice(from, from + MOST_ARGUMENTS)),
    );
  }
}

/** `last` counts all that the log has ever had, with these items. */
export function logEntry(keys: PoolKeys, name: LogName, last: number, items: unknown[]): Command {
  const oldest = String(Math.max(last - LOG_LENGTHS[name], 0));
  return ["XADD", keys.log(name), "MINID", oldest, `${last}-0`, "items", JSON.stringify(items)];
}

class HashWrites {
  readonly pairs: string[] = [];
  readonly deleted: string[] = [];

  set(field: string, value: string | undefined): void {
    if (value === undefined) this.deleted.push(field);
    else this.pairs.push(field, value);
  }

  addTo(commands: Command[], key: string): void {
    addVariadic(commands, "HSET", key, this.pairs);
    addVariadic(commands, "HDEL", key, this.deleted);
  }
}

class Writes {
  readonly commands: Command[] = [];
  readonly #pool: Pool;
  readonly #keys: PoolKeys;
  readonly #changes: Changes;
  readonly #requests = new HashWrites();
  readonly #progress = new HashWrites();
  readonly #endings = new HashWrites();
  readonly #texts = new HashWrites();
  readonly #records = new HashWrites();
  readonly #joined = new Map<string, string[]>();
  readonly #left = new Map<string, string[]>();
  readonly #unlinked: string[] = [];

  constructor(pool: Pool, keys: PoolKeys, changes: Changes) {
    this.#pool = pool;
    this.#keys = keys;
    this.#changes = changes;
  }

  addAll(): this {
    const { commands } = this;
    const [changes, keys] = [this.#changes, this.#keys];
    for (const task of changes.tasks) this.#task(task);
    for (const task of changes.erased) this.#erased(task);
    for (const [field, text] of changes.texts) this.#texts.set(field, text);
    for (const [name, record] of changes.records) this.#records.set(name, JSON.stringify(record));
    if (changes.ended.length + changes.erased.length > 0) this.#pages();
    this.#requests.addTo(commands, keys.requests);
    this.#progress.addTo(commands, keys.progress);
    this.#endings.addTo(commands, keys.endings);
    this.#texts.addTo(commands, keys.texts);
    this.#records.addTo(commands, keys.records);
    for (const [hash, ids] of this.#left) addVariadic(commands, "ZREM", keys.queue(hash), ids);
    for (const [hash, pairs] of this.#joined) addVariadic(commands, "ZADD", keys.queue(hash), pairs);
    for (const [task, ids] of changes.dependents) addVariadic(commands, "RPUSH", keys.dependents(task), ids);
    if (changes.archived.size > 0) this.#archive();
    if (changes.output.length + changes.expendable.size > 0) this.#output();
    if (changes.manifests.size > 0) this.#manifests();
    if (changes.notices.length > 0) this.#notices();
    this.#log(
      "events",
      changes.events,
      changes.events.reduce((sum, run) => sum + run[5].length, 0),
    );
    this.#log("history", changes.placements.slice(-LOG_LENGTHS.history));
    this.#log("dryRuns", changes.dryRuns);
    this.#log("minutes", changes.minutes);
    addVariadic(commands, "UNLINK", undefined, this.#unlinked);
    return this;
  }

  #task(task: Task): void {
    const { id, stored, storedIn } = task;
    const queue = task.state === "queued" ? task.queue : undefined;
    task.isChanged = false;
    task.storedIn = queue;
    if (storedIn !== undefined && storedIn !== queue) entryOf(this.#left, storedIn, newList<string>).push(id);
    if (queue !== undefined) entryOf(this.#joined, queue, newList<string>).push(String(task.number), id);
    if (stored === "erased") return;
    if (stored === "nothing") {
      const request = encodeRequest(task);
      const isLong = request.length > LONGEST_REQUEST;
      this.#requests.set(id, isLong ? encodeText(request.length) : request);
      if (isLong) this.#texts.set(textField(id, "request"), request);
      if (needsNoProgress(task)) return void (task.stored = "request");
    }
    const hasEnded = task.endedAt !== undefined;
    (hasEnded ? this.#endings : this.#progress).set(id, encodeProgress(task));
    if (hasEnded && stored === "progress") this.#progress.set(id, undefined);
    task.stored = hasEnded ? "ending" : "progress";
  }

  #erased({ id, state, notes }: Task): void {
    for (const hash of [this.#requests, this.#progress, this.#endings]) hash.set(id, undefined);
    this.#texts.set(textField(id, "request"), undefined);
    if (state !== "succeeded" || notes.hasDependents) this.#unlinked.push(this.#keys.dependents(id));
  }

  #pages(): void {
    const { ended, erased } = this.#changes;
    const byPage = new Map<string, Task[]>();
    const ids: string[] = [];
    for (const task of ended) {
      if (task.stored === "erased") continue;
      entryOf(byPage, pageNameOf(task.id), newList<Task>).push(task);
      ids.push(task.id);
    }
    for (const { id } of erased) entryOf(byPage, pageNameOf(id), newList<Task>);
    for (const [page, tasks] of byPage) {
      const count = this.#pool.pages.endedOn(page);
      this.#records.set(`page ${page}`, count > 0 ? String(count) : undefined);
      if (count === 0) this.#unlinked.push(this.#keys.marks(page));
      else addVariadic(this.commands, "SADD", this.#keys.marks(page), marksOf(tasks));
    }
    addVariadic(this.commands, "RPUSH", this.#keys.ended, ids);
  }

  #archive(): void {
    const archive = new HashWrites();
    for (const [name, record] of this.#changes.archived) archive.set(name, JSON.stringify(record));
    archive.addTo(this.commands, this.#keys.archive);
  }

  #output(): void {
    const { commands } = this;
    const keys = this.#keys;
    for (const { task, attempt, position, bytes } of this.#changes.output) {
      const key = keys.output(task, attempt);
      commands.push(bytes ? ["SETRANGE", key, String(position), bytes] : ["UNLINK", key]);
    }
    const [added, removed]: [string[], string[]] = [[], []];
    for (const [{ id, state, endedAt }, hasOutput] of this.#changes.expendable) {
      if (hasOutput) added.push(String(endedAt! + (state === "succeeded" ? 0 : AFTER_ALL_SUCCESSES)), id);
      else removed.push(id);
    }
    addVariadic(commands, "ZADD", keys.expendable, added);
    addVariadic(commands, "ZREM", keys.expendable, removed);
  }

  #manifests(): void {
    const changes = [...this.#changes.manifests];
    const { manifests } = this.#keys;
    addVariadic(
      this.commands,
      "ZADD",
      manifests,
      changes.flatMap(([member, isNamed]) => (isNamed ? ["0", member] : [])),
    );
    addVariadic(
      this.commands,
      "ZREM",
      manifests,
      changes.flatMap(([member, isNamed]) => (isNamed ? [] : member)),
    );
  }

  #notices(): void {
    const [notices, due]: [string[], string[]] = [[], []];
    for (const task of this.#changes.notices) {
      const { id, endedAt, state, notes, attempts, label, stored } = task;
      const event: EventRun = [
        endedAt!,
        state,
        notes.reason ?? null,
        attempts.length,
        lastAttempt(task)?.bot ?? null,
        [id],
      ];
      const notice: Notice = { event, label: stored === "erased" ? "" : label, tries: 0 };
      this.#pool.totals.bytes.notices += bytesOfNotice(notice);
      notices.push(id, JSON.stringify(notice));
      due.push(String(endedAt), id);
    }
    addVariadic(this.commands, "HSET", this.#keys.notices, notices);
    addVariadic(this.commands, "ZADD", this.#keys.outbox, due);
  }

  #log(name: LogName, items: unknown[], count = items.length): void {
    if (count === 0) return;
    const last = (this.#pool.totals.logged[name] += count);
    this.commands.push(logEntry(this.#keys, name, last, items));
  }
}

/** The header is left to the caller, who writes it last. */
export const commandsFor = (pool: Pool, keys: PoolKeys, changes: Changes): Command[] =>
  new Writes(pool, keys, changes).addAll().commands;
