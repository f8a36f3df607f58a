// Erases ended tasks and drops their output: when their time is up, and early when Redis is short of memory.
import { forgetOfflineBots } from "../../core/fleet/liveness.ts";
import { eraseTask, GRACE_MS, retainedUntil } from "../../core/tasks/erase.ts";
import { dropAllOutput } from "../../core/tasks/output.ts";
import type { Task } from "../../core/tasks/task.ts";
import type { Leader } from "./leader.ts";

/** A step reads this many at first, and more each time that they all go. */
const AT_FIRST = 4;
const AT_MOST = 500;

export class Retention {
  readonly #leader: Leader;
  /** No kept task ended before this. */
  #oldestEndedAt = 0;
  #erasing: Promise<unknown> = Promise.resolve();
  #enforcing: Promise<void> | undefined;

  constructor(leader: Leader) {
    this.#leader = leader;
  }

  /** When there is next something to erase. */
  get dueAt(): number {
    return retainedUntil(this.#leader.pool, this.#oldestEndedAt);
  }

  /** If it is under way already, it goes by the time of an earlier call, so it is run again. */
  async enforce(): Promise<void> {
    await this.#enforcing;
    await (this.#enforcing ??= this.#enforce().finally(() => (this.#enforcing = undefined)));
  }

  /** Erases ended tasks, oldest first, for as long as they are due. */
  eraseWhile(isDue: (task: Task) => boolean): Promise<void> {
    const erased = this.#erasing.then(() => this.#eraseWhile(isDue));
    this.#erasing = erased.catch(() => {});
    return erased;
  }

  /** How many more bytes of output may be stored, once old output has made way for these. */
  roomForOutput(bytes: number): number | Promise<number> {
    const leader = this.#leader;
    const { pool, host, keys } = leader;
    const inPool = (): number => pool.settings.maxOutputBytes - pool.totals.bytes.output;
    const room = (): number => Math.min(inPool(), host.memory.roomFor(leader));
    const excess = host.memory.excessOf(leader, bytes);
    if (bytes <= inPool() && excess === 0) return room();
    return (async () => {
      await this.#dropOutput(() => bytes > inPool());
      if (excess > 0 && (await this.#trim(excess, [this.#trimOutput])))
        await host.memory.readingFor(keys).renew();
      return room();
    })();
  }

  async #enforce(): Promise<void> {
    const leader = this.#leader;
    const { pool, host, keys } = leader;
    const { totals } = pool;
    if (this.dueAt <= pool.now)
      await this.eraseWhile((task) => retainedUntil(pool, task.endedAt!) <= pool.now);
    await this.#dropOutput(() => totals.bytes.output > pool.settings.maxOutputBytes);
    await leader.upkeep.webhooks.dropOverflow();

    const reading = host.memory.readingFor(keys);
    const ways = [this.#trimOutput, this.#trimNotices, this.#trimFleet, this.#trimTasks];
    await reading.freshen();
    // Sizes are estimates, so each round frees a part and measures again.
    while (await this.#trim(host.memory.excessOf(leader) / 2, ways)) await reading.renew();
  }

  /** Frees about this many bytes, by the first of the ways that have any. Returns whether it freed anything. */
  async #trim(bytes: number, ways: ((isShort: () => boolean) => Promise<void>)[]): Promise<boolean> {
    if (bytes <= 0) return false;
    const leader = this.#leader;
    const { name, totals } = leader.pool;
    const freeable = (): number =>
      totals.bytes.output + totals.bytes.notices + totals.bytes.bots + totals.bytes.ended;
    const before = { ...totals.trimmed };
    let freed = 0;
    let level = freeable();
    // Other requests may add to the pool meanwhile, which must not be taken for a need to free more.
    const isShort = (): boolean => {
      freed += Math.max(level - freeable(), 0);
      level = freeable();
      return freed < bytes;
    };
    for (const way of ways) if (isShort()) await way(isShort);
    const gone = Object.entries(before).map(
      ([what, count]) => [what, totals.trimmed[what as keyof typeof before] - count] as const,
    );
    if (gone.every(([, count]) => count === 0)) return false;
    await leader.commits.next();
    leader.host.log.warn(
      {
        pool: name,
        ...Object.fromEntries(gone),
        fix: "raise maxmemory, or lower the pool's retention or maxOutputBytes",
      },
      "trimmed a pool early, since Redis is near its memory ceiling",
    );
    return true;
  }

  readonly #trimOutput = (isShort: () => boolean): Promise<void> =>
    this.#dropOutput(isShort, () => this.#leader.pool.totals.trimmed.outputs++);

  readonly #trimNotices = (isShort: () => boolean): Promise<void> =>
    this.#leader.upkeep.webhooks.trim(isShort);

  readonly #trimFleet = async (isShort: () => boolean): Promise<void> =>
    this.#leader.step((pool) => {
      pool.queues.forgetEmpty();
      pool.totals.trimmed.bots += forgetOfflineBots(pool, isShort);
    });

  readonly #trimTasks = async (isShort: () => boolean): Promise<void> => {
    const { pool } = this.#leader;
    if (this.#oldestEndedAt + GRACE_MS > pool.now) return;
    await this.eraseWhile((task) => {
      const isDue = task.endedAt! + GRACE_MS <= pool.now && isShort();
      if (isDue) pool.totals.trimmed.tasks++;
      return isDue;
    });
  };

  async #eraseWhile(isDue: (task: Task) => boolean): Promise<void> {
    const leader = this.#leader;
    const { pool, keys, reads, lookups } = leader;
    for (let count = AT_FIRST, hasMore = true; hasMore; count = Math.min(count * 4, AT_MOST)) {
      const readAt = pool.now;
      const ids = await reads.one<string[]>("LRANGE", keys.ended, "0", String(count - 1));
      await lookups.holding(async () => {
        await lookups.forErasure(ids);
        leader.step(() => {
          let passed = 0;
          let kept: Task | undefined;
          for (const id of ids) {
            // An entry may name a task that was deleted before its time.
            const task = pool.find(id);
            if (task && !isDue(task)) kept = task;
            if (kept) break;
            if (task) eraseTask(pool, task);
            passed++;
          }
          if (passed > 0) leader.write(["LTRIM", keys.ended, String(passed), "-1"]);
          hasMore = !kept && ids.length === count;
          if (!hasMore) this.#oldestEndedAt = kept?.endedAt ?? readAt;
        });
      });
    }
  }

  /** Takes the output of ended tasks, successes first and then the oldest, for as long as more must go. */
  async #dropOutput(mustGo: () => boolean, onDrop?: () => void): Promise<void> {
    const leader = this.#leader;
    const { pool, keys, reads, lookups } = leader;
    for (
      let count = AT_FIRST;
      pool.totals.bytes.output > 0 && mustGo();
      count = Math.min(count * 4, AT_MOST)
    ) {
      const ids = await reads.one<string[]>("ZRANGE", keys.expendable, "0", String(count - 1));
      if (ids.length === 0) return;
      await lookups.holding(async () => {
        await lookups.tasks(ids);
        leader.step(() => {
          for (const id of ids) {
            if (!mustGo()) return;
            const task = pool.find(id);
            if (task && dropAllOutput(pool, task)) onDrop?.();
            else leader.write(["ZREM", keys.expendable, id]);
          }
        });
      });
    }
  }
}
