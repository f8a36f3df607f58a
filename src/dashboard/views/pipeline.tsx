import { Graph, layout } from "@dagrejs/dagre";
import type { VNode } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import type { Pipeline, PipelineStep } from "../../protocol/index.ts";
import { number, plural, titleOf } from "../format.ts";
import { STATE_TONES, StateBadge, TaskLink } from "../parts/marks.tsx";
import { Card } from "../parts/page.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { href } from "../state/route.ts";

const BOX = { width: 172, height: 44 };
/** Past these, a graph is slow to lay out and too tangled to read, and the steps are listed. */
const MOST_DRAWN = { steps: 100, edges: 300 };

type Point = { x: number; y: number };

interface Drawing {
  width: number;
  height: number;
  /** The middle of each step's box, in their order. */
  places: Point[];
  edges: { from: number; to: number; path: string }[];
}

function curveThrough([first, ...rest]: Point[]): string {
  const curves = rest.map(({ x, y }, at) => {
    const before = rest[at - 1] ?? first!;
    const middle = (before.x + x) / 2;
    return `C${middle},${before.y} ${middle},${y} ${x},${y}`;
  });
  return `M${first!.x},${first!.y}${curves.join("")}`;
}

/** `dependencies` has, for each step, the places of those that it depends on. */
function draw(dependencies: number[][]): Drawing {
  const graph = new Graph().setGraph({ rankdir: "LR", nodesep: 8, edgesep: 8, ranksep: 56 });
  for (const to of dependencies.keys()) graph.setNode(String(to), { ...BOX });
  for (const [to, own] of dependencies.entries())
    for (const from of own) graph.setEdge(String(from), String(to), {});
  layout(graph, { disableOptimalOrderHeuristic: dependencies.length < 12 });
  const places = dependencies.map((_, at) => graph.node(String(at)) as Point);
  const half = BOX.width / 2;
  const edges = graph.edges().map((edge) => {
    const [from, to] = [Number(edge.v), Number(edge.w)];
    // Every second point is level with a column of boxes, which the edge must pass in a straight line.
    const passed = (graph.edge(edge).points as Point[]).slice(1, -1).filter((_, at) => at % 2 === 1);
    const points = [places[from]!, ...passed, places[to]!].flatMap(({ x, y }) => [
      { x: x - half, y },
      { x: x + half, y },
    ]);
    return { from, to, path: curveThrough(points.slice(1, -1)) };
  });
  const { width, height } = graph.graph();
  return { width, height, places, edges };
}

function remarkOn({ version, allowFailure, state, canceledBy }: PipelineStep, steps: PipelineStep[]): string {
  const cause = steps.find(({ id }) => id === canceledBy);
  return [
    cause && `after ${titleOf(cause)}`,
    allowFailure && (state === "failed" || state === "expired") && "allowed",
    version > 1 && `run ${version}`,
  ]
    .filter(Boolean)
    .join(", ");
}

function StepGraph({ pool, pipeline: { steps, step: own } }: { pool: string; pipeline: Pipeline }): VNode {
  const ids = steps.map(({ id }) => id);
  const dependencies = steps.map(({ dependsOn }) => dependsOn.map((id) => ids.indexOf(id)));
  const { width, height, places, edges } = useMemo(() => draw(dependencies), [JSON.stringify(dependencies)]);
  const frame = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const { x, y } = places[ids.indexOf(own)] ?? { x: 0, y: 0 };
    frame.current!.scrollTo(x - frame.current!.clientWidth / 2, y - frame.current!.clientHeight / 2);
  }, [places]);
  const carriesFailure = (from: PipelineStep, to: PipelineStep): boolean =>
    to.canceledBy !== null && [from.id, from.canceledBy].includes(to.canceledBy);
  return (
    <div ref={frame} class="graph">
      <div style={{ width: `${width}px`, height: `${height}px` }}>
        <svg width={width} height={height} aria-hidden="true">
          {edges.map(({ from, to, path }) => (
            <path
              key={`${from} ${to}`}
              d={path}
              class={carriesFailure(steps[from]!, steps[to]!) ? "bad" : undefined}
            />
          ))}
        </svg>
        {steps.map((step, at) => {
          const status = [step.state, remarkOn(step, steps)]
            .filter(Boolean)
            .join(step.canceledBy ? " " : ", ");
          const [left, top] = [places[at]!.x - BOX.width / 2, places[at]!.y - BOX.height / 2];
          return (
            <a
              key={step.id}
              class={`step ${STATE_TONES[step.state]}`}
              href={href(pool, "tasks", step.id)}
              title={`${titleOf(step)}: ${status}`}
              aria-current={step.id === own ? "step" : undefined}
              style={{
                left: `${left}px`,
                top: `${top}px`,
                width: `${BOX.width}px`,
                height: `${BOX.height}px`,
              }}
            >
              <span class="name">{titleOf(step)}</span> <span class="small">{status}</span>
            </a>
          );
        })}
      </div>
    </div>
  );
}

function StepList({ pool, pipeline: { steps } }: { pool: string; pipeline: Pipeline }): VNode {
  const columns: Column<PipelineStep>[] = [
    { title: "Step", kind: "lead", cell: (step) => <TaskLink pool={pool} {...step} /> },
    { title: "State", cell: ({ state }) => <StateBadge state={state} /> },
    {
      title: "Remark",
      kind: "wide",
      cell: (step) => <span class="muted small">{remarkOn(step, steps)}</span>,
    },
    { title: "Depends on", kind: "number", cell: ({ dependsOn }) => number(dependsOn.length) },
  ];
  return (
    <div class="step-list">
      <Table rows={steps} columns={columns} keyOf={({ id }) => id} />
    </div>
  );
}

/** Nothing for a lone task, or for a batch of tasks that have nothing to do with each other. */
export function PipelineCard(props: { pool: string; pipeline: Pipeline }): VNode | null {
  const { steps, isWhole } = props.pipeline;
  const edges = steps.reduce((sum, { dependsOn }) => sum + dependsOn.length, 0);
  if (steps.length < 2 || (edges === 0 && steps.every(({ alias }) => alias === null))) return null;
  const counts = [...new Set(steps.map(({ state }) => state))].map(
    (state) => `${number(steps.filter((step) => step.state === state).length)} ${state}`,
  );
  const summary = `${isWhole ? "" : "Only the nearest "}${plural(steps.length, "step")}: ${counts.join(", ")}`;
  const Steps = steps.length > MOST_DRAWN.steps || edges > MOST_DRAWN.edges ? StepList : StepGraph;
  return (
    <Card title="Pipeline" aside={<span class="muted small">{summary}</span>}>
      <Steps {...props} />
    </Card>
  );
}
