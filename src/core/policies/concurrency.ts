// Only so many holders of a concurrency key may be queued or running, first come first served. The tasks of one
// request that share a key are one holder. A task waits only for its own request or earlier ones, whether by a
// key or by a dependency, so no two can wait for each other.
import { type Concurrency as Terms, formatTaskId } from "../../protocol/index.ts";
import { SortedList } from "../collections/sorted-list.ts";
import { counted, duration, listed, quote } from "../insight/words.ts";
import type { Pool } from "../pool.ts";
import { cancelTask } from "../tasks/cancel.ts";
import { lapsesAt } from "../tasks/leases.ts";
import { advance } from "../tasks/queueing.ts";
import { lastAttempt, note, type Task } from "../tasks/task.ts";
import type { Blockage, Policy } from "./policy.ts";

const MOST_NAMED = 1000;

/** Named for its first task. */
export interface HolderRecord extends Terms {
  ticket: number;
  hasKey?: true;
  hasStarted?: true;
}

interface Holder {
  id: string;
  record: HolderRecord;
  /** The unfinished ones. */
  tasks: Set<Task>;
  /** The line in which a later holder would find it to supersede it, until one has. */
  supersedable: SortedList<Holder> | undefined;
}

const newLine = (): SortedList<Holder> =>
  new SortedList((left, right) => left.record.ticket - right.record.ticket);

class Key {
  readonly name: string;
  readonly holding = new Set<Holder>();
  readonly waiting = newLine();
  readonly unstarted = newLine();
  readonly started = newLine();
  /** For each of those two lines, the holder that supersedes all before it. */
  readonly supersede = { unstarted: "", started: "" };
  isBeingPassedOn = false;

  constructor(name: string) {
    this.name = name;
  }
}

export class Concurrency implements Policy {
  readonly table = "holder";
  readonly #pool: Pool;
  readonly #keys = new Map<string, Key>();
  readonly #holders = new Map<string, Holder>();

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  /** One unfinished task of each of a key's holders. */
  *oneTaskOfEachHolder(name: string): Generator<Task> {
    const { holding = [], waiting = [] } = this.#keys.get(name) ?? {};
    for (const line of [holding, waiting]) for (const { tasks } of line) yield tasks.values().next().value!;
  }

  submitted(tasks: Task[]): void {
    let byKey: Map<string, Holder> | undefined;
    for (const task of tasks) {
      const { concurrency } = task.options;
      if (!concurrency) continue;
      const holder = (byKey ??= new Map()).get(concurrency.key) ?? this.#open(task, concurrency);
      byKey.set(concurrency.key, holder);
      holder.tasks.add(task);
      note(task, { holder: holder.id });
    }
  }

  blocks(task: Task): boolean {
    return task.notes.holder !== undefined && !this.#holderOf(task)!.record.hasKey;
  }

  whyBlocked(task: Task): Blockage | undefined {
    const terms = task.options.concurrency;
    const key = terms && this.#keys.get(terms.key);
    const own = this.#holderOf(task)?.record;
    if (!key || own?.hasKey || (!own && this.#isFree(key, terms))) return undefined;
    const ahead = key.waiting.countWhile(({ record }) => record.ticket < (own?.ticket ?? Infinity));
    const holding: Task[] = [];
    for (const { tasks } of key.holding) if (holding.push(...tasks) >= MOST_NAMED) break;
    const blockedBy = holding.map(({ id }) => id);
    return { reason: "concurrency", message: this.#sentence(terms, holding, ahead), blockedBy, ahead };
  }

  starting(task: Task): void {
    const holder = this.#holderOf(task);
    if (!holder || holder.record.hasStarted) return;
    holder.record.hasStarted = true;
    this.#save(holder);
    if (holder.supersedable) this.#fileIn(holder, this.#keys.get(holder.record.key)!.started);
  }

  /** The key passes on when the last of a holder's tasks has ended, however it did. */
  ended(task: Task): void {
    const holder = this.#holderOf(task);
    if (!holder?.tasks.delete(task) || holder.tasks.size > 0) return;
    const key = this.#keys.get(holder.record.key)!;
    this.#fileIn(holder, undefined);
    if (!key.holding.delete(holder)) key.waiting.delete(holder);
    this.#holders.delete(holder.id);
    this.#pool.changes.delete("holder", holder.id);
    this.#passOnLater(key);
  }

  restoreRecord(id: string, record: HolderRecord): void {
    this.#enrol(id, record);
  }

  restoreTask(task: Task): void {
    this.#holderOf(task)?.tasks.add(task);
  }

  #holderOf({ notes }: Task): Holder | undefined {
    return notes.holder === undefined ? undefined : this.#holders.get(notes.holder);
  }

  #isFree({ waiting, holding }: Key, { limit }: Terms): boolean {
    return waiting.size === 0 && holding.size < limit;
  }

  #open({ id, ticket }: Task, terms: Terms): Holder {
    const key = this.#keys.get(terms.key);
    const hasKey = !key || this.#isFree(key, terms) || undefined;
    const holder = this.#enrol(id, { ...terms, ticket, hasKey });
    this.#save(holder);
    return holder;
  }

  #enrol(id: string, record: HolderRecord): Holder {
    const holder: Holder = { id, record, tasks: new Set(), supersedable: undefined };
    const key = this.#keys.get(record.key) ?? new Key(record.key);
    const { supersede } = key;
    this.#keys.set(key.name, key);
    this.#holders.set(id, holder);
    (record.hasKey ? key.holding : key.waiting).add(holder);
    this.#fileIn(holder, record.hasStarted ? key.started : key.unstarted);
    if (record.supersede !== "none" && id > supersede.unstarted) supersede.unstarted = id;
    if (record.supersede === "all" && id > supersede.started) supersede.started = id;
    this.#passOnLater(key);
    return holder;
  }

  #save({ id, record }: Holder): void {
    this.#pool.changes.save("holder", id, record);
  }

  #fileIn(holder: Holder, line: Holder["supersedable"]): void {
    holder.supersedable?.delete(holder);
    line?.add(holder);
    holder.supersedable = line;
  }

  #passOnLater(key: Key): void {
    if (key.isBeingPassedOn) return;
    key.isBeingPassedOn = true;
    this.#pool.chores.soon.add(`key ${key.name}`, () => this.#passOn(key));
  }

  /** Cancels the holders that were superseded, and then admits those next in line. */
  #passOn(key: Key): void {
    let hasMore;
    do
      hasMore =
        this.#supersedeOne(key, "unstarted") || this.#supersedeOne(key, "started") || this.#admitOne(key);
    while (hasMore && !this.#pool.isSliceOver);
    key.isBeingPassedOn = false;
    if (hasMore) this.#passOnLater(key);
    else if (key.holding.size + key.waiting.size === 0) this.#keys.delete(key.name);
  }

  #supersedeOne(key: Key, which: "unstarted" | "started"): boolean {
    const holder = key[which].first;
    if (!holder || holder.id >= key.supersede[which]) return false;
    this.#fileIn(holder, undefined);
    for (const task of holder.tasks)
      cancelTask(this.#pool, task, "superseded", { supersededBy: key.supersede[which] });
    return true;
  }

  #admitOne({ waiting, holding }: Key): boolean {
    const holder = waiting.first;
    if (!holder || holding.size >= holder.record.limit) return false;
    waiting.delete(holder);
    holding.add(holder);
    holder.record.hasKey = true;
    this.#save(holder);
    for (const task of holder.tasks) if (task.state === "blocked") advance(this.#pool, task);
    return true;
  }

  #sentence({ key, supersede }: Terms, holding: Task[], ahead: number): string {
    const pool = this.#pool;
    const heldBy = `The concurrency key ${quote(key)} is held by`;
    const silent = holding.find(
      (task) => task.state === "running" && lastAttempt(task)!.leaseUntil <= pool.now,
    );
    if (silent) {
      const attempt = lastAttempt(silent)!;
      const silence = duration(pool.now - attempt.leaseUntil + attempt.leaseMs);
      return `${heldBy} ${formatTaskId(pool.name, silent.id)} on the bot ${quote(attempt.bot)}, which has been silent for ${silence} and may still be at work: if it is not, cancel that task or remove the bot, or else wait ${duration(lapsesAt(pool, silent, attempt) - pool.now)} for its timeout.`;
    }
    const holders = listed(holding.map(({ id }) => formatTaskId(pool.name, id))) || "earlier tasks";
    if (supersede === "all")
      return `${heldBy} ${holders}, which this task supersedes: wait for that to stop, or cancel it with force.`;
    const line = ahead > 0 ? `, with ${counted(ahead, "holder")} in line before this one` : "";
    return `${heldBy} ${holders}${line}: wait for that to end, or cancel it.`;
  }
}
