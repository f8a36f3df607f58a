// A task waits until those that it depends on have ended, and is canceled if one of them did not succeed.
import { formatTaskId } from "../../protocol/index.ts";
import { entryOf } from "../collections/multimap.ts";
import { counted, listed } from "../insight/words.ts";
import type { Pool } from "../pool.ts";
import { cancelTask } from "../tasks/cancel.ts";
import { advance } from "../tasks/queueing.ts";
import { saveTask } from "../tasks/state.ts";
import { note, type Task } from "../tasks/task.ts";
import { hasFailed } from "../tasks/versions.ts";
import { outputsOf } from "./files.ts";
import type { Blockage, Policy } from "./policy.ts";

/** What dependents are told of a task that has ended. */
export interface EndingRecord {
  hasFailed: boolean;
  /** It failed with `allowFailure`, which cancels nothing. */
  isAllowed?: true;
  /** The manifest of its outputs. */
  files?: string;
}

/** One whose dependents are being told, a slice at a time. */
interface Ending extends EndingRecord {
  id: string;
  isErased?: true;
}

/** A success without outputs needs no record: a new leader takes any dependency that has ended to be one. */
const needsRecord = ({ hasFailed, isAllowed, files }: EndingRecord): boolean =>
  hasFailed || isAllowed || files !== undefined;

const endingOf = (task: Task): EndingRecord => ({
  hasFailed: hasFailed(task),
  isAllowed: (task.state !== "succeeded" && !hasFailed(task)) || undefined,
  files: outputsOf(task),
});

/** Whether the ending cancels the dependent, or is a failure that it reports on. */
const isTouchedBy = ({ hasFailed, isAllowed }: EndingRecord, { options }: Task): boolean =>
  hasFailed || (isAllowed === true && options.runIfEnded === true);

export class Dependencies implements Policy {
  /** Has the endings that some dependents have yet to learn of, so that a new leader can tell them. */
  readonly table = "ending";
  readonly #pool: Pool;
  readonly #dependents = new Map<string, Task[]>();
  /** For each blocked task, how many of its dependencies it has yet to hear from. */
  readonly #waitingFor = new Map<Task, number>();
  readonly #endings = new Map<string, Ending>();
  /** New tasks that depend on a failed one. They end once every policy has heard of their request. */
  readonly #doomed = new Set<Task>();

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  /** The tasks that wait for an unfinished one. */
  waitingOn(id: string): Task[] {
    return this.#dependents.get(id)?.filter(({ state }) => state === "blocked") ?? [];
  }

  submitted(tasks: Task[]): void {
    const pool = this.#pool;
    for (const task of tasks) {
      if (!task.options.dependsOn) continue;
      for (const id of task.options.dependsOn) {
        const dependency = pool.find(id)!;
        if (dependency.endedAt === undefined) {
          this.#link(task, id);
          continue;
        }
        const ending = endingOf(dependency);
        if (ending.files !== undefined) pool.policies.files.passOn(id, ending.files, task);
        if (isTouchedBy(ending, task)) this.#noteFallen(id, task);
        if (ending.hasFailed && !task.options.runIfEnded) this.#doomed.add(task);
      }
    }
  }

  blocks(task: Task): boolean {
    if (!task.options.dependsOn) return false;
    if (!this.#doomed.delete(task)) return this.#waitingFor.has(task);
    cancelTask(this.#pool, task, "dependency_failed");
    return true;
  }

  whyBlocked({ options: { dependsOn = [] } }: Task): Blockage | undefined {
    const { pages, name } = this.#pool;
    const blockedBy = dependsOn.filter((id) => pages.find(id) ?? this.#endings.has(id));
    if (blockedBy.length === 0) return undefined;
    const named = listed(blockedBy.map((id) => formatTaskId(name, id)));
    const message = `It depends on ${counted(blockedBy.length, "task")} still to end (${named}).`;
    return { reason: "dependencies", message, blockedBy };
  }

  ended(task: Task): void {
    if (task.options.dependsOn && this.#waitingFor.delete(task)) this.#stopWaiting(task);
    if (this.#dependents.size === 0 || !this.#dependents.has(task.id)) return;
    const record = endingOf(task);
    if (needsRecord(record)) this.#pool.changes.save("ending", task.id, record);
    this.#begin({ id: task.id, ...record });
  }

  erased({ id }: Task): void {
    const ending = this.#endings.get(id);
    if (ending) ending.isErased = true;
  }

  restoreRecord(id: string, record: EndingRecord): void {
    this.#begin({ id, ...record });
  }

  restoreTask(task: Task): void {
    if (task.state !== "blocked") return;
    for (const id of task.options.dependsOn ?? [])
      if (this.#pool.pages.find(id) ?? this.#endings.has(id)) this.#link(task, id);
  }

  #link(task: Task, id: string): void {
    entryOf(this.#dependents, id, newList<Task>).push(task);
    this.#waitingFor.set(task, (this.#waitingFor.get(task) ?? 0) + 1);
    this.#pool.work += 0.1;
  }

  /** A retry of the failed task finds its dependents by this. */
  #noteFallen(id: string, dependent: Task): void {
    entryOf(this.#pool.changes.dependents, id, newList<string>).push(dependent.id);
    this.#pool.changes.any = true;
  }

  /** A new leader links only blocked tasks, so one that ends is noted now with all that have yet to tell it. */
  #stopWaiting(task: Task): void {
    const pool = this.#pool;
    for (const id of task.options.dependsOn!) {
      const [unfinished, ending] = [pool.pages.find(id), this.#endings.get(id)];
      pool.work += 0.1;
      if (unfinished ?? (ending && isTouchedBy(ending, task) && !ending.isErased)) this.#noteFallen(id, task);
      if (!unfinished || unfinished.notes.hasDependents) continue;
      note(unfinished, { hasDependents: true });
      saveTask(pool, unfinished);
    }
  }

  #begin(ending: Ending): void {
    this.#endings.set(ending.id, ending);
    this.#tellLater(ending, 0);
  }

  #tellLater(ending: Ending, from: number): void {
    this.#pool.chores.soon.add(`dependents ${ending.id}`, () => this.#tellSome(ending, from));
  }

  #tellSome(ending: Ending, from: number): void {
    const pool = this.#pool;
    const { id, hasFailed, files } = ending;
    const dependents = this.#dependents.get(id) ?? [];
    for (let at = from; at < dependents.length; at++) {
      if (at > from && pool.isSliceOver) return this.#tellLater(ending, at);
      const dependent = dependents[at]!;
      pool.work += 0.1;
      if (dependent.state !== "blocked") continue;
      if (isTouchedBy(ending, dependent) && !ending.isErased && dependent.options.runIfEnded)
        this.#noteFallen(id, dependent);
      if (files !== undefined) pool.policies.files.passOn(id, files, dependent);
      this.#tell(dependent, hasFailed);
    }
    this.#dependents.delete(id);
    this.#endings.delete(id);
    if (needsRecord(ending)) pool.changes.delete("ending", id);
  }

  #tell(dependent: Task, hasFailed: boolean): void {
    if (hasFailed && !dependent.options.runIfEnded)
      return cancelTask(this.#pool, dependent, "dependency_failed");
    const left = this.#waitingFor.get(dependent)! - 1;
    if (left > 0) return void this.#waitingFor.set(dependent, left);
    this.#waitingFor.delete(dependent);
    advance(this.#pool, dependent);
  }
}

const newList = <Item>(): Item[] => [];
