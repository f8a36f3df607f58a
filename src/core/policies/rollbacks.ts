// With a superseding key only the newest request matters, so a retry of an older one would undo its work.
import type { Pool } from "../pool.ts";
import type { Task } from "../tasks/task.ts";
import type { Policy } from "./policy.ts";

/** The newest request that has started under a key, and the task of it that did so last. */
export interface KeyRecord {
  firstHolder: string;
  task: string;
}

/** Ids rise with time, so this orders the requests that share a key. A retry counts as its first version. */
export const firstHolderOf = ({ options, notes }: Task): string => options.firstHolder ?? notes.holder!;

export const isUnderSupersedingKey = ({ options }: Task): boolean =>
  options.concurrency !== undefined &&
  (options.concurrency.supersede !== "none" || options.firstHolder !== undefined);

export class Rollbacks implements Policy {
  readonly table = "key";
  readonly #pool: Pool;
  readonly #latest = new Map<string, KeyRecord>();

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  /** A task of a later request with the same key, which has run or is still to. */
  newerThan(task: Task): string | undefined {
    if (!isUnderSupersedingKey(task)) return undefined;
    const { key } = task.options.concurrency!;
    const own = firstHolderOf(task);
    const latest = this.#latest.get(key);
    if (latest && latest.firstHolder > own) return latest.task;
    for (const other of this.#pool.policies.concurrency.oneTaskOfEachHolder(key))
      if (firstHolderOf(other) > own) return other.id;
    return undefined;
  }

  starting(task: Task): void {
    if (!isUnderSupersedingKey(task)) return;
    const { key } = task.options.concurrency!;
    const record = { firstHolder: firstHolderOf(task), task: task.id };
    if (record.firstHolder < (this.#latest.get(key)?.firstHolder ?? "")) return;
    this.#latest.set(key, record);
    this.#pool.changes.save("key", key, record);
  }

  erased({ id, options }: Task): void {
    const key = options.concurrency?.key;
    if (key === undefined || this.#latest.get(key)?.task !== id) return;
    this.#latest.delete(key);
    this.#pool.changes.delete("key", key);
  }

  restoreRecord(key: string, record: KeyRecord): void {
    this.#latest.set(key, record);
  }
}
