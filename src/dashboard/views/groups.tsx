import type { VNode } from "preact";
import type { Group, GroupStats } from "../../protocol/index.ts";
import { searchWords } from "../../protocol/search.ts";
import { number, plural } from "../format.ts";
import { pairTexts } from "../pairs.ts";
import { Search } from "../parts/filters.tsx";
import { Badge, Chips, Meter } from "../parts/marks.tsx";
import { Card, Empty, Heading, Loaded } from "../parts/page.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { useLive } from "../state/live.ts";
import type { Place } from "../state/route.ts";
import { readStats } from "../state/stats.ts";
import { ChangeLimits } from "./group-limits.tsx";

type Row = GroupStats & Pick<Group, "dimensions" | "of"> & { pool: string; held: number };

const EXAMPLE = `{"groups": {"macs": {"dimensions": {"os": "macos"}, "maxRunning": 2}}}`;

const Against = ({ used, limit }: { used: number; limit: number | null }): VNode =>
  limit === null ? (
    <span>
      {number(used)} <span class="muted">/ no limit</span>
    </span>
  ) : (
    <Meter used={used} limit={limit} warns />
  );

const isExhausted = ({ running, maxRunning, used, budget }: GroupStats): boolean =>
  running >= (maxRunning ?? Infinity) || used >= (budget ?? Infinity);

function GroupBadge({ group }: { group: Row }): VNode | null {
  if (group.held > 0) return <Badge tone="warn">holds {plural(group.held, "task")}</Badge>;
  return isExhausted(group) ? <Badge tone="plain">full</Badge> : null;
}

const COLUMNS: Column<Row>[] = [
  {
    title: "Group",
    kind: "lead",
    cell: (group) => (
      <span class="row">
        <span class="name">{group.name}</span>
        <GroupBadge group={group} />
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
  { title: "Actions", kind: "actions", cell: (group) => <ChangeLimits {...group} /> },
];

export function GroupsView({ pool, query }: Place): VNode {
  const live = useLive(
    async (client, options): Promise<Row[]> => {
      const [stats, { groups }] = await Promise.all([
        readStats(client, pool, options),
        client.getPool(pool, options),
      ]);
      const known = stats.groups.filter(({ name }) => Object.hasOwn(groups, name));
      const heldBy = (name: string): number =>
        stats.concerns.find(({ kind, subject }) => kind === "group_limit" && subject === name)?.count ?? 0;
      return known.map((group) => ({ ...groups[group.name]!, ...group, pool, held: heldBy(group.name) }));
    },
    [pool],
  );
  const words = searchWords(query.q);
  const hasWords = ({ name, dimensions }: Row): boolean =>
    words.every((isIn) => [name, ...pairTexts(dimensions)].some(isIn));
  const empty =
    words.length > 0 ? (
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
              rows={groups.filter(hasWords)}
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
