import { type Family, Histogram, type Labels } from "./histogram.ts";

const REQUEST_SECS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30, 300];

/** The requests to one route. The route holds on to it, so a request looks nothing up by label. */
export class RouteTally {
  readonly labels: Labels;
  readonly byStatus = new Map<number, number>();
  readonly secs = new Histogram(REQUEST_SECS);

  constructor(labels: Labels) {
    this.labels = labels;
  }

  count(status: number, startedMs: number): void {
    this.byStatus.set(status, (this.byStatus.get(status) ?? 0) + 1);
    this.secs.observe((performance.now() - startedMs) / 1000);
  }
}

export class HttpMetrics {
  readonly #routes: RouteTally[] = [];

  /** `route` is the pattern, never the URL: that would be unbounded, and may hold a lease. */
  tallyFor(method: string, route: string): RouteTally {
    const tally = new RouteTally({ method, route });
    this.#routes.push(tally);
    return tally;
  }

  families(): Family[] {
    const used = this.#routes.filter(({ byStatus }) => byStatus.size > 0);
    return [
      {
        name: "http_requests_total",
        type: "counter",
        help: "Requests answered.",
        samples: used.flatMap(({ labels, byStatus }) =>
          Array.from(byStatus, ([status, value]) => ({
            labels: { ...labels, status: String(status) },
            value,
          })),
        ),
      },
      {
        name: "http_request_duration_seconds",
        type: "histogram",
        help: "Time to answer a request, with any wait that it asked for.",
        samples: used.flatMap(({ labels, secs }) => secs.samples(labels)),
      },
    ];
  }
}
