import type { ComponentChildren, VNode } from "preact";
import type { Queue } from "../../protocol/index.ts";
import { duration, number } from "../format.ts";
import { pairTexts } from "../pairs.ts";
import { Search, Tabs } from "../parts/filters.tsx";
import { Chips, ReasonBadge } from "../parts/marks.tsx";
import { Card, Command, Empty, Heading, Loaded } from "../parts/page.tsx";
import { type Column, Pager, Table } from "../parts/table.tsx";
import { useLive } from "../state/live.ts";
import { findRows, ROWS, wordFilter } from "../state/paging.ts";
import { href, type Place } from "../state/route.ts";
import { readStats, useStats } from "../state/stats.ts";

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
    {
      title: "Why it waits",
      kind: "wide",
      cell: ({ reason, stranded }) =>
        reason && <ReasonBadge reason={stranded && reason === "paused" ? "no_matching_bot" : reason} />,
    },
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

const worstFirst = (a: Queue, b: Queue): number =>
  Number(b.stranded) - Number(a.stranded) || b.queued - a.queued;

export function QueuesView({ pool, query }: Place): VNode {
  const stats = useStats(pool);
  const live = useLive(
    (client, options) => {
      const stranded = query.show === "stranded" || undefined;
      const hasWords = wordFilter(query.q);
      return findRows(
        async (page) =>
          query.show === "deepest"
            ? { items: (await readStats(client, pool, options)).queues, nextCursor: null }
            : client.listQueues({ pool, stranded, ...page }, options),
        query,
        hasWords && ((queue) => hasWords(pairTexts(queue.dimensions))),
      );
    },
    [query],
  );
  const choices = [
    { label: "All", count: stats?.queueCount },
    ...((stats?.queueCount ?? 0) > ROWS ? [{ value: "deepest", label: "Deepest" }] : []),
    { value: "stranded", label: "Stranded", count: stats?.strandedQueues },
  ];
  return (
    <>
      <Heading title="Queues" note="Tasks with the same needs share a queue." />
      <div class="toolbar">
        <Tabs name="show" query={query} choices={choices} />
        <Search name="q" query={query} label="Filter by need" />
      </div>
      <Card>
        <Loaded live={live}>
          {(found) => (
            <>
              <QueueTable
                pool={pool}
                queues={found.items.toSorted(worstFirst)}
                empty={<NoQueues pool={pool} query={query} />}
              />
              <Pager found={found} query={query} />
            </>
          )}
        </Loaded>
      </Card>
    </>
  );
}
