export type Labels = Record<string, string>;

export interface Sample {
  /** The end of the name, for a part of a histogram. */
  suffix?: string;
  labels: Labels;
  value: number;
}

/** One metric, as it stands at a scrape. */
export interface Family {
  /** Without the prefix that all share. */
  name: string;
  type: "counter" | "gauge" | "histogram";
  help: string;
  samples: Sample[];
}

/** One series of a histogram. prom-client's own checks and hashes its labels at every observation. */
export class Histogram {
  readonly #bounds: readonly number[];
  readonly #counts: Float64Array;
  #sum = 0;

  constructor(bounds: readonly number[]) {
    this.#bounds = [...bounds, Infinity];
    this.#counts = new Float64Array(this.#bounds.length);
  }

  observe(value: number, times = 1): void {
    let bucket = 0;
    while (value > this.#bounds[bucket]!) bucket++;
    this.#counts[bucket]! += times;
    this.#sum += value * times;
  }

  samples(labels: Labels = {}): Sample[] {
    let count = 0;
    const buckets = this.#bounds.map((bound, bucket) => ({
      suffix: "_bucket",
      labels: { ...labels, le: bound === Infinity ? "+Inf" : String(bound) },
      value: (count += this.#counts[bucket]!),
    }));
    return [
      ...buckets,
      { suffix: "_sum", labels, value: this.#sum },
      { suffix: "_count", labels, value: count },
    ];
  }
}
