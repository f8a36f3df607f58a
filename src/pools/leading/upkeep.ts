// What a leader does unasked: it fires timers, finishes what steps have left, and erases what is past retention.
import { notePeak } from "../../core/insight/minutes.ts";
import { fireDueTimers, isSettled, runChore } from "../../core/settle.ts";
import { unfinishedIn } from "../../core/totals.ts";
import { LIMITS } from "../../protocol/index.ts";
import { ignore } from "../host.ts";
import type { Leader } from "./leader.ts";
import { Retention } from "./retention.ts";
import { Webhooks } from "./webhooks.ts";

/** A tick also shows that Redis is there, so while that matters it comes well within the time of an outage. */
const ACTIVE_MS = 800;
const QUIET_MS = 2000;
const SOONEST_MS = 5;
const SAMPLES_IN_A_TICK = 200;
const RESULTS_AT_ONCE = 20;

export class Upkeep {
  readonly retention: Retention;
  readonly webhooks: Webhooks;
  readonly #leader: Leader;
  #isRunning = false;
  #timer: NodeJS.Timeout | undefined;
  /** By the pool's clock. */
  #plannedAt = Infinity;
  #catchingUp: Promise<void> | undefined;

  constructor(leader: Leader) {
    this.#leader = leader;
    this.retention = new Retention(leader);
    this.webhooks = new Webhooks(leader);
  }

  /** Whether the pool has nothing that time could change soon. */
  get isIdle(): boolean {
    const { totals, fleet } = this.#leader.pool;
    return unfinishedIn(totals) + fleet.liveCount + totals.webhooks.pending === 0;
  }

  start(): void {
    this.#isRunning = true;
    this.follow();
  }

  stop(): void {
    this.#isRunning = false;
    clearTimeout(this.#timer);
    this.webhooks.stop();
  }

  /** Call it after each step. */
  follow(): void {
    if (!this.#isRunning) return;
    const { timers, now } = this.#leader.pool;
    if (!this.#catchingUp && this.#isBehind) this.catchUp()?.catch(ignore);
    const at = Math.min(timers.nextAt, now + (this.isIdle ? QUIET_MS : ACTIVE_MS));
    if (at >= this.#plannedAt) return;
    this.#plannedAt = at;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#onTimer(), Math.max(at - now, SOONEST_MS)).unref();
  }

  /** Resolves once every consequence of what has happened has been followed. Undefined if that is so already. */
  catchUp(): Promise<void> | undefined {
    if (!this.#isBehind) return undefined;
    return (this.#catchingUp ??= this.#work().finally(() => (this.#catchingUp = undefined)));
  }

  /** Does all that is due, however many commits that takes. */
  async tick(): Promise<void> {
    const leader = this.#leader;
    const { pool } = leader;
    await this.#fireTimers();
    await this.catchUp();
    this.webhooks.deliverDue();
    leader.sessions.sweep();
    leader.step(() => {
      notePeak(pool);
      pool.queues.saveSamples(SAMPLES_IN_A_TICK);
      if (pool.queues.size > 2 * LIMITS.poolQueues) pool.queues.forgetEmpty();
    });
    await this.retention.enforce();
  }

  get #isBehind(): boolean {
    const { pool } = this.#leader;
    return !isSettled(pool) || pool.chores.afterReading.length > 0;
  }

  #onTimer(): void {
    this.#plannedAt = Infinity;
    if (!this.#leader.isOpen) return;
    if (!this.isIdle) void this.#leader.commits.next();
    this.tick().catch(ignore);
  }

  async #fireTimers(): Promise<void> {
    const leader = this.#leader;
    const { pool } = leader;
    for (leader.step(fireDueTimers); pool.timers.nextAt <= pool.now; leader.step(fireDueTimers))
      await leader.commits.next().catch(ignore);
  }

  async #work(): Promise<void> {
    const leader = this.#leader;
    const { pool, lookups, commits } = leader;
    // A commit that lacks its replicas is no reason to stop. A lost lead is, and makes the step throw.
    do {
      const { afterReading } = pool.chores;
      const sources = new Set<string>();
      const count = afterReading.findIndex(({ task }) => sources.add(task).size > RESULTS_AT_ONCE);
      const chores = afterReading.slice(0, count < 0 ? 1000 : count);
      await lookups.holding(async () => {
        const read = chores.length > 0 ? lookups.results(chores.map(({ task }) => task)) : commits.next();
        const isRead = await read.then(
          () => true,
          () => false,
        );
        leader.step(() => {
          for (const chore of isRead ? afterReading.splice(0, chores.length) : []) runChore(pool, chore);
        });
      });
    } while (this.#isBehind);
  }
}
