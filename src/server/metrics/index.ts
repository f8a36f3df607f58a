import { setImmediate as nextTurn } from "node:timers/promises";
import { type Metric, Registry } from "prom-client";
import { poolStats, type Scheduler } from "../../pools/index.ts";
import { type PoolStats, Problem } from "../../protocol/index.ts";
import type { Load } from "../load.ts";
import type { Family } from "./histogram.ts";
import { HttpMetrics } from "./http.ts";
import { poolFamilies } from "./pools.ts";
import { SchedulingMetrics } from "./scheduling.ts";

export const METRICS_TYPE = Registry.PROMETHEUS_CONTENT_TYPE;

/** With hundreds of pools this takes a while, so other requests are let in after each family. */
async function toText(...parts: Iterable<Family>[]): Promise<string> {
  const registry = new Registry();
  const texts: string[] = [];
  for (const families of parts) {
    for (const { name: ending, type, help, samples } of families) {
      const name = `muster_${ending}`;
      const values = samples.map(({ suffix = "", labels, value }) => ({
        metricName: name + suffix,
        labels,
        value,
      }));
      registry.registerMetric({ name, get: () => ({ name, type, help, values }) } as unknown as Metric);
      texts.push(await registry.getSingleMetricAsString(name));
      await nextTurn();
    }
  }
  return `${texts.join("\n\n")}\n`;
}

/** One server's metrics. Counting is a few additions; all other work waits for a scrape. */
export class Metrics {
  readonly http = new HttpMetrics();
  readonly #scheduling = new SchedulingMetrics();
  readonly #scheduler: Scheduler;
  readonly #load: Load;

  constructor(scheduler: Scheduler, load: Load) {
    this.#scheduler = scheduler;
    this.#load = load;
    scheduler.observer = this.#scheduling;
  }

  /** Without Redis it still gives what the server knows by itself, which is when that matters most. */
  async scrape(isVisible: (pool: string) => boolean): Promise<string> {
    const reads = await this.#readPools(isVisible);
    const pools = reads.filter((stats) => stats !== undefined);
    return toText(
      poolFamilies(pools),
      this.#scheduling.families(isVisible),
      this.http.families(),
      this.#serverFamilies(pools.length === reads.length),
    );
  }

  /** Has an undefined for each read that Redis did not answer. */
  async #readPools(isVisible: (pool: string) => boolean): Promise<(PoolStats | undefined)[]> {
    const unanswered = (error: unknown): undefined => {
      if (!(error instanceof Problem && error.status === 503)) throw error;
    };
    const names = await this.#scheduler.poolNames().catch(unanswered);
    if (!names) return [undefined];
    this.#scheduling.keepPools(names);
    return Promise.all(
      names.filter(isVisible).map((name) => poolStats(this.#scheduler, name).catch(unanswered)),
    );
  }

  #serverFamilies(isStoreUp: boolean): Family[] {
    const { user, system } = process.cpuUsage();
    const busySecs = performance.eventLoopUtilization().active / 1000;
    const figures: [string, string, number][] = [
      ["store_up", "1 if Redis answered every read of this scrape.", Number(isStoreUp)],
      ["parked_polls", "Polls that wait for a task.", this.#scheduler.parkedPolls],
      ["pools_led", "Pools that this server leads.", this.#scheduler.led.length],
      ["watchers", "Event streams and reads that wait.", this.#load.watchers],
      ["pending_bytes", "Bytes of requests that wait for Redis.", this.#scheduler.pendingBytes],
      ["event_loop_busy_seconds_total", "Time that the event loop was at work.", busySecs],
      ["process_cpu_seconds_total", "Processor time of the server.", (user + system) / 1e6],
      ["process_resident_memory_bytes", "Resident memory of the server.", process.memoryUsage.rss()],
    ];
    return figures.map(([name, help, value]) => ({
      name,
      type: name.endsWith("_total") ? "counter" : "gauge",
      help,
      samples: [{ labels: {}, value }],
    }));
  }
}
