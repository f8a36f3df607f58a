import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { clockTime } from "../format.ts";
import { theme } from "../state/theme.ts";
import type { Tone } from "./marks.tsx";
import { Card } from "./page.tsx";

const HEIGHT = 150;
/** The minute before the one under way is as new as a whole minute gets. */
const FRESH_SECS = 60;
const WHOLE_STEPS = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9].flatMap((power) =>
  [1, 2, 5].map((digit) => digit * 10 ** power),
);

export interface Line {
  label: string;
  tone: Tone;
  values: (number | null)[];
  look?: "area" | "dashed";
}

export interface ChartProps {
  title: string;
  /** In seconds since 1970. */
  times: number[];
  rangeSecs: number;
  lines: Line[];
  format(value: number): string;
  /** The allowed gaps between the marks of the value axis. */
  steps?: number[];
}

function optionsOf(
  { lines, format, rangeSecs, steps = WHOLE_STEPS }: ChartProps,
  host: HTMLElement,
): uPlot.Options {
  const style = getComputedStyle(host);
  const color = (name: string): string => style.getPropertyValue(`--${name}`);
  const axis = { stroke: color("muted"), font: `11px ${style.fontFamily}`, ticks: { show: false } };
  const inColor = (tone: Tone, alpha: number): string =>
    `color-mix(in srgb, ${color(tone)} ${alpha}%, transparent)`;
  const spanEndingAt = (end: number): [number, number] => [end - rangeSecs, end];
  return {
    width: host.clientWidth,
    height: HEIGHT,
    padding: [10, 24, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, sync: { key: "pool" } },
    scales: {
      x: { range: ({ data: [times] }) => spanEndingAt(times[times.length - 1] ?? Date.now() / 1000) },
      y: { range: (_plot, _least, most) => [0, Math.max(most ?? 0, 1) * 1.08] },
    },
    axes: [
      {
        ...axis,
        size: 28,
        space: 70,
        grid: { show: false },
        values: (_, at) => at.map((s) => clockTime(s * 1000)),
      },
      {
        ...axis,
        size: 56,
        space: 26,
        incrs: steps,
        grid: { stroke: color("line"), width: 1 },
        values: (_, marks) => marks.map(format),
      },
    ],
    series: [
      {},
      ...lines.map(({ tone, look }) => ({
        stroke: color(tone),
        width: look === "dashed" ? 1 : 1.75,
        dash: look === "dashed" ? [4, 4] : undefined,
        fill: look === "area" ? inColor(tone, 13) : undefined,
        // A value between two gaps would otherwise be invisible.
        points: { show: false, size: 4, fill: color(tone), filter: lonePoints },
      })),
    ],
  };
}

function lonePoints(plot: uPlot, series: number): number[] {
  const values = [...plot.data[series]!];
  return [...values.keys()].filter(
    (at) => values[at] != null && values[at - 1] == null && values[at + 1] == null,
  );
}

/** Its legend gives the values under the pointer, or else the latest, with their time if they are old. */
export function Chart(props: ChartProps): VNode {
  const { title, times, lines, format, rangeSecs } = props;
  const host = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  const [pointed, setPointed] = useState<number | null>();
  const data: uPlot.AlignedData = [times, ...lines.map(({ values }) => values)];

  useEffect(() => {
    const element = host.current!;
    const hooks = { setCursor: [({ cursor }: uPlot) => setPointed(cursor.idx)] };
    const made = (plot.current = new uPlot({ ...optionsOf(props, element), hooks }, data, element));
    const resizing = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height: HEIGHT }));
    resizing.observe(element);
    return () => {
      resizing.disconnect();
      made.destroy();
    };
  }, [theme.use(), rangeSecs]);
  useEffect(() => plot.current!.setData(data), [times]);

  const legend = (
    <div class="row legend small">
      {pointed != null && <span class="muted">{clockTime(times[pointed]! * 1000)}</span>}
      {lines.map(({ label, tone, values }) => {
        const at = pointed ?? values.findLastIndex((each) => each !== null);
        const value = values[at];
        const isOld = pointed == null && value != null && times.at(-1)! - times[at]! > FRESH_SECS;
        return (
          <span key={label} class={`key ${tone}`}>
            <span class="muted">{label}</span> {value == null ? "–" : format(value)}
            {isOld && <span class="muted"> at {clockTime(times[at]! * 1000)}</span>}
          </span>
        );
      })}
    </div>
  );
  return (
    <Card title={title} aside={legend}>
      <div ref={host} class="plot" role="img" aria-label={`A chart of ${title.toLowerCase()}`} />
    </Card>
  );
}
