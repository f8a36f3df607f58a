// A token with `maxWaiting` may have only so many blocked and queued tasks in a pool.
import { Problem } from "../../protocol/index.ts";
import type { Actor } from "../actor.ts";
import type { Bot } from "../fleet/bot.ts";
import type { Task } from "../tasks/task.ts";
import type { Policy } from "./policy.ts";

export class Allowances implements Policy {
  readonly #waiting = new Map<string, number>();

  check({ name, identity, limits: { maxWaiting = Infinity } }: Actor, more: number): void {
    if (maxWaiting === Infinity || (this.#waiting.get(identity) ?? 0) + more <= maxWaiting) return;
    throw new Problem(
      "pool_full",
      `The token "${name}" would pass its maxWaiting of ${maxWaiting} tasks in this pool: try again once some have started.`,
    );
  }

  tracked({ options: { countedFor } }: Task, change: 1 | -1): void {
    if (countedFor === undefined) return;
    const count = (this.#waiting.get(countedFor) ?? 0) + change;
    if (count === 0) this.#waiting.delete(countedFor);
    else this.#waiting.set(countedFor, count);
  }

  counted(task: Task, _bot: Bot, change: 1 | -1): void {
    this.tracked(task, change === 1 ? -1 : 1);
  }
}
