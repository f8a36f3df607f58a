import type { VNode } from "preact";
import type { SeriesPoint } from "../../protocol/index.ts";
import { compact, duration } from "../format.ts";
import { Chart, type Line } from "../parts/chart.tsx";
import { Tabs } from "../parts/filters.tsx";
import { Loaded } from "../parts/page.tsx";
import { useLive } from "../state/live.ts";
import type { Place } from "../state/route.ts";

const SERIES_MS = 10_000;
const TIME_STEPS = [
  0.25, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 86_400, 604_800,
];

/** A null breaks the lines where minutes are missing, as when no server ran. */
function withGaps(points: SeriesPoint[]): [number, SeriesPoint | null][] {
  const times = points.map(({ at }) => Date.parse(at) / 1000);
  return points.flatMap((point, index): [number, SeriesPoint | null][] => {
    const time = times[index]!;
    const isBeforeGap = (times[index + 1] ?? time) - time > 120;
    return isBeforeGap
      ? [
          [time, point],
          [time + 60, null],
        ]
      : [[time, point]];
  });
}

function Charts({ points, rangeSecs }: { points: SeriesPoint[]; rangeSecs: number }): VNode {
  const minutes = withGaps(points);
  const common = { across: { values: minutes.map(([time]) => time), rangeSecs }, format: compact };
  const of = (read: (point: SeriesPoint) => number | undefined): Line["values"] =>
    minutes.map(([, point]) => (point && read(point)) ?? null);
  // The present minute is not over, so its count would always look like a fall.
  const completed = of((point) => (point === points.at(-1) ? undefined : point.completed));
  return (
    <div class="charts">
      <Chart
        {...common}
        title="Queue depth"
        lines={[
          { label: "peak queued", tone: "wait", look: "area", values: of((point) => point.peakQueued) },
          { label: "blocked", tone: "plain", look: "dashed", values: of((point) => point.blocked) },
        ]}
      />
      <Chart
        {...common}
        title="Time queued"
        format={duration}
        steps={TIME_STEPS}
        lines={[
          { label: "median", tone: "wait", look: "area", values: of((point) => point.queuedSecs?.p50) },
          { label: "95%", tone: "warn", values: of((point) => point.queuedSecs?.p95) },
        ]}
      />
      <Chart
        {...common}
        title="Throughput"
        lines={[{ label: "run a minute", tone: "good", look: "area", values: completed }]}
      />
      <Chart
        {...common}
        title="Capacity"
        lines={[
          { label: "in use", tone: "busy", look: "area", values: of((point) => point.used) },
          {
            label: "in service",
            tone: "plain",
            look: "dashed",
            values: of((point) => point.used + point.free),
          },
        ]}
      />
    </div>
  );
}

export function Trends({ pool, query }: Place): VNode {
  const rangeSecs = query.range === "day" ? 86_400 : 3600;
  const live = useLive(
    async (client, options) => ({ ...(await client.series({ pool, rangeSecs }, options)), rangeSecs }),
    [pool, rangeSecs],
    SERIES_MS,
  );
  return (
    <>
      <div class="toolbar">
        <h2>Trends</h2>
        <Tabs
          name="range"
          query={query}
          choices={[{ label: "Last hour" }, { value: "day", label: "Last day" }]}
        />
      </div>
      <Loaded live={live}>{(series) => <Charts {...series} />}</Loaded>
    </>
  );
}
