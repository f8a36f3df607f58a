import type { VNode } from "preact";
import type { Curve } from "../../simulator/curve.ts";
import type { Figures } from "../../simulator/index.ts";
import { duration, number, percent, plural } from "../format.ts";
import { Chart } from "../parts/chart.tsx";
import { Tabs } from "../parts/filters.tsx";
import { Card, Command, Empty, Heading } from "../parts/page.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { hrefWith, type Place, replaceRoute } from "../state/route.ts";
import { MOST_TASKS } from "../what-if/messages.ts";
import { useSimulation } from "../what-if/simulation.ts";

const MOST_KINDS = 200;
const WAIT_MARKS = [0, 1, 10, 60, 600, 3600, 21_600, 86_400, 604_800];
const RANGES = [
  { value: "hour", label: "Last hour", secs: 3600 },
  { value: undefined, label: "Last day", secs: 86_400 },
  { value: "week", label: "Last week", secs: 604_800 },
];
const ORDERS = [
  { value: undefined, label: "Order as set" },
  { value: "fifo", label: "Oldest first" },
  { value: "lifo", label: "Newest first" },
  { value: "fair", label: "Fair shares" },
] as const;

type Row = Figures & { fleet: string; isNow?: boolean };

const COLUMNS: Column<Row>[] = [
  {
    title: "Fleet",
    kind: "lead",
    cell: ({ fleet, isNow }) => <span class={isNow ? "name" : undefined}>{fleet}</span>,
  },
  { title: "Mean wait", kind: "number", cell: ({ waitSecs }) => duration(waitSecs?.mean) },
  { title: "Median", kind: "number", cell: ({ waitSecs }) => duration(waitSecs?.p50) },
  { title: "95%", kind: "number", cell: ({ waitSecs }) => duration(waitSecs?.p95) },
  { title: "Longest", kind: "number", cell: ({ waitSecs }) => duration(waitSecs?.longest) },
  { title: "Never started", kind: "number", cell: ({ neverStarted }) => number(neverStarted) },
  { title: "Fleet in use", kind: "number", cell: ({ use }) => percent(use) },
];

function rowsOf({ recorded, kind, points }: Curve): Row[] {
  const simulated = points.map((point): Row => {
    const more = point.bots - kind.bots;
    const change = more === 0 ? "as now" : `${number(Math.abs(more))} ${more > 0 ? "more" : "fewer"}`;
    return { ...point, fleet: `${plural(point.bots, "bot")}, ${change}`, isNow: more === 0 };
  });
  return recorded ? [{ ...recorded, fleet: "What happened", isNow: true }, ...simulated] : simulated;
}

function KindPicker({ curve: { kinds, kind } }: { curve: Curve }): VNode {
  const offered = [kind, ...kinds.filter(({ like }) => like !== kind.like).slice(0, MOST_KINDS)];
  return (
    <select
      aria-label="Kind of bot"
      value={kind.like}
      onChange={(event) => replaceRoute(hrefWith({ like: event.currentTarget.value }))}
    >
      {offered.map(({ like, bots }) => (
        <option key={like} value={like}>
          Bots like {like} ({number(bots)})
        </option>
      ))}
    </select>
  );
}

function Results({ pool, curve, isCut }: { pool: string; curve: Curve; isCut: boolean }): VNode {
  const { kind, points, notes, isComplete } = curve;
  const waits = (figure: "mean" | "p95"): (number | null)[] =>
    points.map(({ waitSecs }) => waitSecs?.[figure] ?? null);
  return (
    <>
      <Chart
        title={`Wait against the number of bots like ${kind.like}, on a log scale`}
        across={{ values: points.map(({ bots }) => bots), noun: "bot", present: kind.bots }}
        format={duration}
        logMarks={WAIT_MARKS}
        lines={[
          { label: "mean", tone: "wait", look: "area", values: waits("mean") },
          { label: "95%", tone: "warn", values: waits("p95") },
        ]}
      />
      <Card
        title={`Waits of all ${plural(points[0]!.tasks, "task")}`}
        aside={
          !isComplete && (
            <span class="muted small" role="status" aria-label="Loading">
              Simulating…
            </span>
          )
        }
      >
        <Table rows={rowsOf(curve)} columns={COLUMNS} keyOf={({ fleet }) => fleet} />
      </Card>
      <Card title="What it cannot know">
        <ul class="notes muted">
          {isCut && (
            <li>The page reads only the newest {plural(MOST_TASKS, "task")}. The command below reads all.</li>
          )}
          {notes.map((note) => (
            <li key={note}>{note}</li>
          ))}
        </ul>
        <p class="padded">
          <Command pool={pool} verb="simulate" rest="--since 7d --like BOT --p95 5m" />
        </p>
      </Card>
    </>
  );
}

export function WhatIfView({ pool, query }: Place): VNode {
  const { secs: sinceSecs } = RANGES.find(({ value }) => value === query.range) ?? RANGES[1]!;
  const order = ORDERS.find(({ value }) => value === query.order)?.value;
  const { curve, tasksRead, problem } = useSimulation({ pool, sinceSecs, like: query.like, order });
  return (
    <>
      <Heading
        title="What if"
        note="Replays this pool's past with more or fewer bots. It runs in your browser, and changes nothing."
      >
        {curve && <KindPicker curve={curve} />}
      </Heading>
      <div class="toolbar">
        <Tabs name="range" query={query} choices={RANGES} />
        <Tabs name="order" query={query} choices={[...ORDERS]} />
      </div>
      {curve && <Results pool={pool} curve={curve} isCut={tasksRead >= MOST_TASKS} />}
      {problem && (
        <div class="card" role="status">
          <Empty icon="what-if" title="This cannot be simulated">
            <p>{problem}</p>
            {tasksRead >= MOST_TASKS && (
              <p>
                The page reads only the newest {plural(MOST_TASKS, "task")}. <code>muster simulate</code>{" "}
                reads all.
              </p>
            )}
            {query.like && <a href={hrefWith({ like: undefined })}>Choose another kind of bot</a>}
          </Empty>
        </div>
      )}
      {!curve && !problem && (
        <div class="card" role="status" aria-label="Loading">
          <Empty icon="clock" title="Reading and replaying the past…">
            <p>{plural(tasksRead, "task")} so far</p>
          </Empty>
        </div>
      )}
    </>
  );
}
