import type { ComponentChildren, VNode } from "preact";
import type { Queue } from "../../protocol/index.ts";
import { duration, number } from "../format.ts";
import { Search, Tabs } from "../parts/filters.tsx";
import { Badge, Chips, ReasonBadge } from "../parts/marks.tsx";
import { Command, Empty, Heading, ListCard } from "../parts/page.tsx";
import { type Column, Pager, Table } from "../parts/table.tsx";
import { useLive } from "../state/live.ts";
import { pageIn } from "../state/paging.ts";
import { href, type Place } from "../state/route.ts";
import { useStats } from "../state/stats.ts";

function WhyItWaits({ reason, queued, strandedTasks, heldBy }: Queue): VNode {
  const isAllStranded = strandedTasks === queued;
  return (
    <span class="row">
      {reason && <ReasonBadge reason={isAllStranded && reason === "paused" ? "no_matching_bot" : reason} />}
      {heldBy && <span class="name small">{heldBy.group}</span>}
      {strandedTasks > 0 && !isAllStranded && <Badge tone="bad">{number(strandedTasks)} stranded</Badge>}
    </span>
  );
}

export function QueueTable({
  pool,
  queues,
  empty,
}: {
  pool: string;
  queues: Queue[];
  empty?: ComponentChildren;
}): VNode {
  const columns: Column<Queue>[] = [
    {
      title: "Needs",
      kind: "lead",
      cell: ({ id, dimensions }) => (
        <a href={href(pool, "queues", id)}>
          <Chips pairs={dimensions} none="Any bot" most={6} />
        </a>
      ),
    },
    { title: "Why it waits", kind: "wide", cell: (queue) => <WhyItWaits {...queue} /> },
    { title: "Queued", kind: "number", cell: ({ queued }) => number(queued) },
    { title: "Running", kind: "number", cell: ({ running }) => number(running) },
    { title: "Longest wait", kind: "number", cell: ({ oldestSecs }) => duration(oldestSecs) },
    { title: "Bots", kind: "number", cell: ({ matchingBots }) => number(matchingBots) },
  ];
  return <Table rows={queues} columns={columns} keyOf={({ id }) => id} empty={empty} />;
}

function NoQueues({ pool, query }: Place): VNode {
  if (query.q) return <Empty icon="search" title="No queue has these needs" />;
  if (query.show === "stranded")
    return (
      <Empty icon="check" title="No queue is stranded">
        <p>Every queued task has a live bot that could run it.</p>
      </Empty>
    );
  return (
    <Empty icon="queues" title="Nothing is queued or running">
      <p>A queue appears with its first task:</p>
      <Command pool={pool} verb="run" rest="-d os=linux -- uname -a" />
    </Empty>
  );
}

export function QueuesView({ pool, query }: Place): VNode {
  const stats = useStats(pool);
  const live = useLive(
    (client, options) => {
      const filter = { stranded: query.show === "stranded" || undefined, search: query.q };
      return client.listQueues({ pool, ...filter, sort: "depth", ...pageIn(query) }, options);
    },
    [query],
  );
  const counts = query.q ? undefined : stats;
  const choices = [
    { label: "All", count: counts?.queueCount },
    { value: "stranded", label: "Stranded", count: counts?.strandedQueues },
  ];
  return (
    <>
      <Heading
        title="Queues"
        note="Tasks with the same needs share a queue. The stranded come first, then the deepest."
      />
      <div class="toolbar">
        <Tabs name="show" query={query} choices={choices} />
        <Search name="q" query={query} label="Search the needs" />
      </div>
      <ListCard live={live}>
        {(page) => (
          <>
            <QueueTable pool={pool} queues={page.items} empty={<NoQueues pool={pool} query={query} />} />
            <Pager page={page} query={query} />
          </>
        )}
      </ListCard>
    </>
  );
}
