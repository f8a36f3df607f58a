// A task with `abandonSecs` is canceled once nobody has followed it for that long, as when its CI job was killed.
import { MUSTER } from "../actor.ts";
import { duration } from "../insight/words.ts";
import type { Pool } from "../pool.ts";
import { cancelTask, requestedBy } from "../tasks/cancel.ts";
import { subjectOf, type Task } from "../tasks/task.ts";
import { Timer } from "../timers.ts";
import type { Policy } from "./policy.ts";

interface Followed {
  /** How many reads of it are under way, and when the last one ended. */
  reads: number;
  readAt: number;
  timer: Timer;
}

export class Following implements Policy {
  readonly #pool: Pool;
  readonly #byTask = new Map<string, Followed>();

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  /** A read of the task or of its output has begun, or ended. */
  countRead(id: string, change: 1 | -1): void {
    const followed = this.#byTask.get(id);
    if (!followed) return;
    followed.reads += change;
    followed.readAt = this.#pool.now;
  }

  tracked(task: Task, change: 1 | -1): void {
    const { abandonMs } = task.options;
    if (abandonMs === undefined) return;
    const { timers, now } = this.#pool;
    if (change === -1) {
      timers.clear(this.#byTask.get(task.id)!.timer);
      return void this.#byTask.delete(task.id);
    }
    const followed: Followed = {
      reads: 0,
      readAt: now,
      timer: new Timer(subjectOf(task), () => this.#check(task, followed)),
    };
    this.#byTask.set(task.id, followed);
    timers.fireBy(followed.timer, now + abandonMs);
  }

  #check(task: Task, { reads, readAt, timer }: Followed): void {
    const pool = this.#pool;
    const abandonMs = task.options.abandonMs!;
    // Half a deploy is worse than a whole one that nobody watched.
    const isKept = reads > 0 || (task.state === "running" && task.options.concurrency !== undefined);
    const dueAt = (isKept ? pool.now : Math.max(readAt, pool.resumedAt)) + abandonMs;
    if (dueAt > pool.now) return pool.timers.fireBy(timer, dueAt);
    cancelTask(
      pool,
      task,
      "requested",
      requestedBy(pool, MUSTER, `Nobody followed it for ${duration(abandonMs)}.`),
    );
  }
}
