import type { Changes, Observer } from "../../pools/index.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { type Family, Histogram, type Sample } from "./histogram.ts";

const TASK_SECS = [0.01, 0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 86_400];
const DELAY_SECS = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5];
const LATENESS_SECS = [0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60];
const COUNTS = [1, 2, 5, 10, 25, 50, 100, 250, 1000, 10_000];

type PoolTimes = Record<"queued" | "run" | "dispatch", Histogram>;

/** What this server has done as the leader of pools. */
export class SchedulingMetrics implements Observer {
  readonly #pools = new Map<string, PoolTimes>();
  // These tell of the server and its Redis, so they are not repeated for each pool.
  readonly #scriptSecs = new Histogram(DELAY_SECS);
  readonly #operations = new Histogram(COUNTS);
  readonly #examined = new Histogram(COUNTS);
  readonly #latenessSecs = new Histogram(LATENESS_SECS);

  called(secs: number, requests: number): void {
    this.#scriptSecs.observe(secs);
    this.#operations.observe(requests);
  }

  changed(pool: string, { placements, runMs, claims, lanesExamined, timerLateMs }: Changes): void {
    if (claims > 0) this.#examined.observe(lanesExamined / claims, claims);
    if (timerLateMs !== undefined) this.#latenessSecs.observe(timerLateMs / 1000);
    if (placements.length + runMs.length === 0) return;
    const { queued, run } = this.#timesOf(pool);
    for (const [, , , , queuedMs] of placements) queued.observe(queuedMs / 1000);
    for (const ms of runMs) run.observe(ms / 1000);
  }

  dispatched(pool: string, delaySecs: number): void {
    this.#timesOf(pool).dispatch.observe(delaySecs);
  }

  /** Forgets deleted pools, and starts new ones at zero so that `rate` sees their first task. */
  keepPools(pools: string[]): void {
    const kept = new Set(pools);
    for (const pool of this.#pools.keys()) if (!kept.has(pool)) this.#pools.delete(pool);
    for (const pool of pools) this.#timesOf(pool);
  }

  /** Each is made only when it is asked for. */
  *families(isVisible: (pool: string) => boolean): Generator<Family> {
    const pools = [...this.#pools].filter(([pool]) => isVisible(pool));
    const byPool = (kind: keyof PoolTimes) => (): Sample[] =>
      pools.flatMap(([pool, times]) => times[kind].samples({ pool }));
    const once = (histogram: Histogram) => (): Sample[] => histogram.samples();
    const histograms: [string, string, () => Sample[]][] = [
      ["task_queued_seconds", "Time that a task was queued before it was handed out.", byPool("queued")],
      ["task_run_seconds", "Time that an attempt ran before its bot reported.", byPool("run")],
      [
        "dispatch_delay_seconds",
        "From choosing a parked poll to answering it with a task.",
        byPool("dispatch"),
      ],
      ["timer_lateness_seconds", "How long past its deadline a timer fired.", once(this.#latenessSecs)],
      ["script_duration_seconds", "Round trip of one script call to Redis.", once(this.#scriptSecs)],
      ["script_operations", "Operations that shared one script call.", once(this.#operations)],
      ["claim_queues_examined", "Queues looked at for one claim.", once(this.#examined)],
    ];
    for (const [name, help, samples] of histograms)
      yield { name, type: "histogram", help, samples: samples() };
  }

  #timesOf(pool: string): PoolTimes {
    let times = this.#pools.get(pool);
    if (times) return times;
    // Only a server that is never scraped gets here, after pools have come and gone.
    if (this.#pools.size >= 2 * LIMITS.pools) this.#pools.clear();
    times = {
      queued: new Histogram(TASK_SECS),
      run: new Histogram(TASK_SECS),
      dispatch: new Histogram(DELAY_SECS),
    };
    this.#pools.set(pool, times);
    return times;
  }
}
