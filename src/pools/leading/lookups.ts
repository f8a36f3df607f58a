// Reads ended tasks and idempotency keys into the pool's archive, for a step that needs them.
import { resultRecord } from "../../core/policies/reuse.ts";
import { idempotencyRecord, keysOf } from "../../core/tasks/idempotency.ts";
import type { Task } from "../../core/tasks/task.ts";
import { resultSlots, type Slot, textField, type Texts } from "../../core/tasks/texts.ts";
import type { Leader } from "./leader.ts";

const NO_TEXTS: Texts = new Map();

export class Lookups {
  readonly #leader: Leader;
  /** How many operations hold the archive: those that began since it last aged, and before. */
  #holders = { recent: { count: 0 }, earlier: { count: 0 } };

  constructor(leader: Leader) {
    this.#leader = leader;
  }

  /** Until the work is done, the archive keeps what it has read and all that has changed since it began. */
  async holding<Result>(work: () => Promise<Result>): Promise<Result> {
    const era = this.#holders.recent;
    era.count++;
    try {
      return await work();
    } finally {
      era.count--;
    }
  }

  /** Call it as a call is answered. */
  ageArchive(): void {
    const { recent, earlier } = this.#holders;
    if (earlier.count > 0) return;
    this.#holders = { recent: earlier, earlier: recent };
    this.#leader.pool.archive.age();
  }

  /** Whether the pool cannot say what has become of a task without a read. */
  readonly needsRead = (id: string): boolean => {
    const { pages, archive } = this.#leader.pool;
    return !pages.find(id) && !archive.tasks.keep(id) && pages.mayHaveEnded(id);
  };

  /** Runs a step, or other synchronous work, at a moment when the pool can find this task if it is kept. */
  withTask<Result>(id: string, work: () => Result): Result | Promise<Result> {
    return this.needsRead(id) ? this.holding(() => this.tasks([id]).then(work)) : work();
  }

  // The rest must be called while holding.

  async tasks(ids: Iterable<string>): Promise<void> {
    const { reads, pool } = this.#leader;
    const missing = [...new Set(ids)].filter(this.needsRead);
    if (missing.length === 0) return;
    for await (const tasks of reads.endedTasks(missing))
      for (const task of tasks) pool.archive.tasks.fill(task.id, task);
    for (const id of missing) pool.archive.tasks.fill(id, null);
  }

  /** The tasks, and every later version of each. */
  async versions(ids: string[]): Promise<void> {
    const { pool } = this.#leader;
    while (ids.length > 0) {
      await this.tasks(ids);
      ids = ids.flatMap((id) => pool.find(id)?.notes.retriedAs ?? []);
    }
  }

  async keys(keys: string[]): Promise<void> {
    const { reads, pool } = this.#leader;
    const { records } = pool.archive;
    const names = [...new Set(keys)].map(idempotencyRecord).filter((name) => !records.keep(name));
    if (names.length === 0) return;
    const texts = await reads.fields(reads.keys.archive, names);
    names.forEach((name, at) => records.fill(name, JSON.parse(texts[at] ?? "null")));
  }

  /** All that erasing these tasks needs. */
  async forErasure(ids: string[]): Promise<void> {
    const { pool } = this.#leader;
    await this.tasks(ids);
    await this.keys(ids.flatMap((id) => pool.find(id) ?? []).flatMap(keysOf));
  }

  /** Tasks whose results are to be reused. */
  async results(ids: string[]): Promise<void> {
    const { pool } = this.#leader;
    await this.tasks(ids);
    const sources = [...new Set(ids)].flatMap((id) => pool.find(id) ?? []);
    const texts = await this.texts(sources, resultSlots);
    for (const { id, result } of sources)
      if (typeof result === "number")
        pool.archive.records.fill(resultRecord(id), texts.get(textField(id, "result")) ?? "null");
  }

  /** Those of the tasks' texts that the pool does not hold. They never change, so this needs no holding. */
  texts(tasks: Task[], slotsOf: (task: Task) => Slot[]): Texts | Promise<Texts> {
    const wanted: [string, number][] = [];
    for (const task of tasks)
      for (const [slot, text] of slotsOf(task))
        if (typeof text === "number") wanted.push([textField(task.id, slot), text]);
    return wanted.length === 0 ? NO_TEXTS : this.#leader.reads.texts(wanted);
  }
}
