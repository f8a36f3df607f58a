import type { VNode } from "preact";
import type { BotResources, PoolStats } from "../../protocol/index.ts";
import { number } from "../format.ts";
import { Meter } from "../parts/marks.tsx";
import { Card } from "../parts/page.tsx";
import { type Column, Table } from "../parts/table.tsx";

const MOST_IN_A_CELL = 4;

/** For a cell of a list of bots. */
export function ResourceUse({ resources }: { resources: BotResources }): VNode {
  const all = Object.entries(resources);
  return (
    <div class="resources small">
      {all.slice(0, MOST_IN_A_CELL).map(([name, { used, total }]) => (
        <div key={name} class="clipped" title={name}>
          {number(used)}{" "}
          <span class="muted">
            / {number(total)} {name}
          </span>
        </div>
      ))}
      {all.length > MOST_IN_A_CELL && <span class="muted">+{all.length - MOST_IN_A_CELL}</span>}
    </div>
  );
}

type Amounts = { total: number; used: number };

/** Nothing if there are none. */
function ResourceCard<Row extends Amounts>(props: {
  resources: Record<string, Row>;
  last: Column<Row>;
}): VNode | null {
  const rows = Object.entries(props.resources).map(([name, amounts]) => ({ ...amounts, name }));
  const columns: Column<Row & { name: string }>[] = [
    { title: "Resource", kind: "lead", cell: ({ name }) => <span class="name">{name}</span> },
    { title: "In use", cell: ({ used, total }) => <Meter used={used} limit={total} /> },
    props.last,
  ];
  if (rows.length === 0) return null;
  return (
    <Card title="Resources">
      <Table rows={rows} columns={columns} keyOf={({ name }) => name} />
    </Card>
  );
}

export const BotResourcesCard = ({ resources }: { resources: BotResources }): VNode => (
  <ResourceCard
    resources={resources}
    last={{ title: "Units", kind: "fill", cell: ({ units }) => units?.join(", ") }}
  />
);

export const PoolResourcesCard = ({ resources }: Pick<PoolStats, "resources">): VNode => (
  <ResourceCard
    resources={resources}
    last={{ title: "Wanted, running or queued", kind: "number", cell: ({ demand }) => number(demand) }}
  />
);
