import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { clockTime, plural } from "../format.ts";
import { theme } from "../state/theme.ts";
import type { Tone } from "./marks.tsx";
import { Card } from "./page.tsx";

/** The minute before the one under way is as new as a whole minute gets. */
const FRESH_SECS = 60;
/** uPlot's number for a logarithmic scale that has room for 0. */
const ARCSINH = 4;
const WHOLE_STEPS = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9].flatMap((power) =>
  [1, 2, 5].map((digit) => digit * 10 ** power),
);

/** The horizontal axis: seconds since 1970, or a count of things, of which one is the present count. */
type Across = { values: number[] } & ({ rangeSecs: number } | { noun: string; present: number });

export interface Line {
  label: string;
  tone: Tone;
  values: (number | null)[];
  look?: "area" | "dashed";
}

export interface ChartProps {
  title: string;
  across: Across;
  lines: Line[];
  format(value: number): string;
  /** The allowed gaps between the marks of the value axis. */
  steps?: number[];
  /** With these, the value axis is logarithmic and has these marks. */
  logMarks?: number[];
}

const labelOn = (across: Across, value: number): string =>
  "noun" in across ? plural(value, across.noun) : clockTime(value * 1000);

function rangeOf(across: Across, values: number[]): [number, number] {
  const end = values.at(-1) ?? Date.now() / 1000;
  return "rangeSecs" in across ? [end - across.rangeSecs, end] : [values[0]!, Math.max(end, values[0]! + 1)];
}

function optionsOf(
  { lines, format, across, steps = WHOLE_STEPS, logMarks }: ChartProps,
  host: HTMLElement,
): uPlot.Options {
  const style = getComputedStyle(host);
  const color = (name: string): string => style.getPropertyValue(`--${name}`);
  const axis = { stroke: color("muted"), font: `11px ${style.fontFamily}`, ticks: { show: false } };
  const inColor = (tone: Tone, alpha: number): string =>
    `color-mix(in srgb, ${color(tone)} ${alpha}%, transparent)`;
  const isTime = "rangeSecs" in across;
  return {
    width: host.clientWidth,
    height: host.clientHeight,
    padding: [10, 24, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, sync: { key: "pool" } },
    scales: {
      x: { time: isTime, range: ({ data: [values] }) => rangeOf(across, [...values]) },
      y: {
        distr: logMarks ? ARCSINH : 1,
        range: (_plot, _least, most) => [0, Math.max(most ?? 0, 1) * (logMarks ? 1.5 : 1.08)],
      },
    },
    axes: [
      {
        ...axis,
        size: 28,
        space: 70,
        grid: { show: false },
        ...(!isTime && { incrs: WHOLE_STEPS }),
        values: (_, marks) => marks.map((mark) => labelOn(across, mark)),
      },
      {
        ...axis,
        size: 56,
        space: 26,
        incrs: steps,
        ...(logMarks && {
          splits: (_plot, _axis, _least, most) => logMarks.filter((mark) => mark <= most),
          filter: (_, marks) => marks,
        }),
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
        points: { show: !isTime, size: 4, fill: color(tone), filter: isTime ? lonePoints : undefined },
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
  const { title, across, lines, format } = props;
  const host = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  const [pointed, setPointed] = useState<number | null>();
  const data: uPlot.AlignedData = [across.values, ...lines.map(({ values }) => values)];

  useEffect(() => {
    const element = host.current!;
    const hooks = { setCursor: [({ cursor }: uPlot) => setPointed(cursor.idx)] };
    const made = (plot.current = new uPlot({ ...optionsOf(props, element), hooks }, data, element));
    const resizing = new ResizeObserver(() =>
      made.setSize({ width: element.clientWidth, height: element.clientHeight }),
    );
    resizing.observe(element);
    return () => {
      resizing.disconnect();
      made.destroy();
    };
  }, [theme.use(), "rangeSecs" in across && across.rangeSecs]);
  useEffect(() => plot.current!.setData(data), [across.values]);
  const chosen = pointed ?? ("present" in across ? across.values.indexOf(across.present) : undefined);

  const legend = (
    <div class="row legend small">
      {chosen !== undefined && <span class="muted">{labelOn(across, across.values[chosen]!)}</span>}
      {lines.map(({ label, tone, values }) => {
        const at = chosen ?? values.findLastIndex((each) => each !== null);
        const value = values[at];
        const isOld =
          chosen === undefined && value != null && across.values.at(-1)! - across.values[at]! > FRESH_SECS;
        return (
          <span key={label} class={`key ${tone}`}>
            <span class="muted">{label}</span> {value == null ? "–" : format(value)}
            {isOld && <span class="muted"> at {labelOn(across, across.values[at]!)}</span>}
          </span>
        );
      })}
    </div>
  );
  return (
    <Card title={title} aside={legend}>
      <div
        ref={host}
        class={"noun" in across ? "plot tall" : "plot"}
        role="img"
        aria-label={`A chart of ${title.toLowerCase()}`}
      />
    </Card>
  );
}
