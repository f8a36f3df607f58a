import type { VNode } from "preact";
import type { Group, GroupStats } from "../../protocol/index.ts";
import { number } from "../format.ts";
import { pairTexts } from "../pairs.ts";
import { Action } from "../parts/action.tsx";
import { Search } from "../parts/filters.tsx";
import { Badge, Chips, Meter } from "../parts/marks.tsx";
import { Card, Empty, Heading, Loaded } from "../parts/page.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { useLive } from "../state/live.ts";
import { wordFilter } from "../state/paging.ts";
import type { Place } from "../state/route.ts";
import { readStats } from "../state/stats.ts";
import { isExhausted } from "./attention.tsx";

type Row = GroupStats & Pick<Group, "dimensions" | "of"> & { pool: string };

const EXAMPLE = `{"groups": {"macs": {"dimensions": {"os": "macos"}, "maxRunning": 2}}}`;

const Against = ({ used, limit }: { used: number; limit: number | null }): VNode =>
  limit === null ? (
    <span>
      {number(used)} <span class="muted">/ no limit</span>
    </span>
  ) : (
    <Meter used={used} limit={limit} warns />
  );

const ChangeLimits = ({ group: { pool, name, maxRunning, budget } }: { group: Row }): VNode => (
  <Action
    label="Change limits"
    needs="admin"
    question={`Change the limits of ${name}`}
    run={async (client, fields) => {
      const limit = (field: string): number | null => (fields.get(field) ? Number(fields.get(field)) : null);
      await client.patchPool(pool, {
        groups: { [name]: { maxRunning: limit("maxRunning"), budget: limit("budget") } },
      });
      return `Changed the limits of ${name}.`;
    }}
  >
    <label>
      Most tasks running
      <input name="maxRunning" type="number" min="0" placeholder="no limit" defaultValue={maxRunning ?? ""} />
    </label>
    <label>
      Most cost running
      <input
        name="budget"
        type="number"
        min="0"
        step="0.001"
        placeholder="no limit"
        defaultValue={budget ?? ""}
      />
    </label>
  </Action>
);

const COLUMNS: Column<Row>[] = [
  {
    title: "Group",
    kind: "lead",
    cell: (group) => (
      <span class="row">
        <span class="name">{group.name}</span>
        {isExhausted(group) && <Badge tone="warn">at its limit</Badge>}
      </span>
    ),
  },
  {
    title: "Members",
    kind: "wide",
    cell: ({ of, dimensions }) =>
      Object.keys(dimensions).length === 0 ? (
        <span class="muted">The whole pool</span>
      ) : (
        <span class="row">
          <span class="muted">{of === "bots" ? "Bots with" : "Tasks that need"}</span>
          <Chips pairs={dimensions} />
        </span>
      ),
  },
  {
    title: "Tasks running",
    cell: ({ running, maxRunning }) => <Against used={running} limit={maxRunning} />,
  },
  { title: "Cost running", cell: ({ used, budget }) => <Against used={used} limit={budget} /> },
  { title: "Bots", kind: "number", cell: ({ bots }) => number(bots) },
  { title: "Actions", kind: "actions", cell: (group) => <ChangeLimits group={group} /> },
];

export function GroupsView({ pool, query }: Place): VNode {
  const live = useLive(
    async (client, options): Promise<Row[]> => {
      const [stats, { groups }] = await Promise.all([
        readStats(client, pool, options),
        client.getPool(pool, options),
      ]);
      const known = stats.groups.filter(({ name }) => Object.hasOwn(groups, name));
      return known.map((group) => ({ ...groups[group.name]!, ...group, pool }));
    },
    [pool],
  );
  const hasWords = wordFilter(query.q);
  const empty = hasWords ? (
    <Empty icon="search" title="No group matches this filter" />
  ) : (
    <Empty icon="groups" title="No groups yet">
      <p>
        To share out licences or a database, send this to <code>PATCH /v1/pools/{pool}</code>:
      </p>
      <code class="command">{EXAMPLE}</code>
    </Empty>
  );
  return (
    <>
      <Heading title="Groups" note="A group caps what runs at once on a set of bots, or of a kind of task.">
        <Search name="q" query={query} label="Filter by name or dimension" />
      </Heading>
      <Card>
        <Loaded live={live}>
          {(groups) => (
            <Table
              rows={groups.filter(
                ({ name, dimensions }) => hasWords?.([name.toLowerCase(), ...pairTexts(dimensions)]) ?? true,
              )}
              columns={COLUMNS}
              keyOf={({ name }) => name}
              empty={empty}
            />
          )}
        </Loaded>
      </Card>
    </>
  );
}
