// A task stays blocked for its `delaySecs`, and for the pause before a retry.
import { duration } from "../insight/words.ts";
import type { Pool } from "../pool.ts";
import { checkBy } from "../tasks/state.ts";
import type { Task } from "../tasks/task.ts";
import { toTime } from "../units.ts";
import type { Blockage, Policy } from "./policy.ts";

export class Delays implements Policy {
  readonly #pool: Pool;

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  blocks(task: Task): boolean {
    const { readyAt = 0 } = task.notes;
    if (readyAt <= this.#pool.now) return false;
    checkBy(this.#pool, task, readyAt);
    return true;
  }

  whyBlocked({ notes: { readyAt: until = 0 }, attempts }: Task): Blockage | undefined {
    const left = until - this.#pool.now;
    if (left <= 0) return undefined;
    const message = `${attempts.length > 0 ? "Its retry" : "It"} is delayed until ${toTime(until)}, ${duration(left)} from now, and is then queued by itself.`;
    return { reason: "delayed", message, until };
  }
}
