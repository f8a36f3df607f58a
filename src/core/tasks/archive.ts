// Ended tasks and idempotency keys live in Redis alone. An operation that needs one has it read first, and
// finds it here. What has just changed is here too, and overrides a read that Redis answered before that.
import type { Pool } from "../pool.ts";
import type { Task } from "./task.ts";

/** Holds each entry until the second `age` after its last use. Null says that there is no such thing. */
class Recent<Value> {
  #young = new Map<string, Value | null>();
  #old = new Map<string, Value | null>();

  get(name: string): Value | undefined {
    const young = this.#young.get(name);
    return (young === undefined ? this.#old.get(name) : young) ?? undefined;
  }

  set(name: string, value: Value | null): void {
    this.#young.set(name, value);
  }

  /** Keeps an entry for longer. Returns false if it must be read. */
  keep(name: string): boolean {
    if (this.#young.has(name)) return true;
    const old = this.#old.get(name);
    if (old !== undefined) this.#young.set(name, old);
    return old !== undefined;
  }

  /** Takes what Redis answered, unless something newer is known. */
  fill(name: string, value: Value | null): void {
    if (!this.keep(name)) this.#young.set(name, value);
  }

  age(): void {
    if (this.#young.size + this.#old.size > 0) [this.#old, this.#young] = [this.#young, new Map()];
  }
}

export class Archive {
  readonly tasks = new Recent<Task>();
  /** Small records, by a name that begins with their sort. */
  readonly records = new Recent<unknown>();
  readonly #pool: Pool;

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  /** Undefined deletes the record. */
  save(name: string, record: unknown): void {
    const { changes } = this.#pool;
    this.records.set(name, record ?? null);
    changes.archived.set(name, record);
    changes.any = true;
  }

  /** Call it after a commit, and only once every operation that was reading at the last call is over. */
  age(): void {
    this.tasks.age();
    this.records.age();
  }
}
