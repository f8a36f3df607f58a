import type { VNode } from "preact";
import { parseQueueId, parseTaskId } from "../../protocol/ids.ts";
import type { AuditEntry } from "../../protocol/index.ts";
import { Search, Tabs } from "../parts/filters.tsx";
import { Ago, BotLink, Chips, TaskLink } from "../parts/marks.tsx";
import { Empty, Heading, ListCard } from "../parts/page.tsx";
import { type Column, Pager, Table } from "../parts/table.tsx";
import { useLive } from "../state/live.ts";
import { pageIn } from "../state/paging.ts";
import { href, type Place } from "../state/route.ts";

const AUDIT_MS = 5000;

const ACTIONS: Record<string, string> = {
  cancelTask: "Canceled a task",
  cancelTasks: "Canceled tasks",
  retryTask: "Retried a task",
  moveTask: "Moved a task",
  deleteTask: "Erased a task",
  drainBot: "Drained a bot",
  resumeBot: "Resumed a bot",
  removeBot: "Removed a bot",
  patchPool: "Changed settings",
  deletePool: "Erased a pool",
  createToken: "Made a token",
  revokeToken: "Revoked a token",
  createTrust: "Made a trust",
  deleteTrust: "Deleted a trust",
};

/** Nested values under dotted names, as `muster pool` takes them. */
function flattened(value: unknown, name: string): [string, string][] {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return [[name, String(value)]];
  return Object.entries(value).flatMap(([key, each]) => flattened(each, name ? `${name}.${key}` : key));
}

function Details({ pool, details: { task, bot, queue, patch, ...rest } }: AuditEntry): VNode {
  const ofTask = typeof task === "string" ? parseTaskId(task) : undefined;
  const ofQueue = typeof queue === "string" ? parseQueueId(queue) : undefined;
  const flagsSet = flattened(rest, "").filter(([, value]) => value !== "false");
  return (
    <span class="row">
      {ofTask && <TaskLink pool={ofTask.pool} id={String(task)} />}
      {ofQueue && <a href={href(ofQueue.pool, "tasks", "", { queue: String(queue) })}>of one queue</a>}
      {pool && typeof bot === "string" && <BotLink pool={pool} bot={bot} />}
      <Chips pairs={Object.fromEntries([...flattened(patch ?? {}, ""), ...flagsSet])} none="" most={12} />
    </span>
  );
}

export function AuditView({ pool, query }: Place): VNode {
  const isOfAll = query.of === "all";
  const live = useLive(
    (client, options) =>
      client.listAudit({ pool: isOfAll ? undefined : pool, by: query.by, ...pageIn(query) }, options),
    [query],
    AUDIT_MS,
  );
  const columns: Column<AuditEntry>[] = [
    { title: "When", cell: ({ at }) => <Ago time={at} /> },
    {
      title: "Who",
      cell: ({ by }) => (
        <span class="name" title={by}>
          {by}
        </span>
      ),
    },
    { title: "What", cell: ({ action }) => <span class="unbroken">{ACTIONS[action] ?? action}</span> },
    ...(isOfAll
      ? [{ title: "Pool", cell: (entry: AuditEntry) => <span class="name">{entry.pool ?? "–"}</span> }]
      : []),
    { title: "Details", kind: "fill", cell: (entry) => <Details {...entry} /> },
  ];
  const empty = query.by ? (
    <Empty icon="search" title="Nothing by a token of that name">
      <p>Type the name in full.</p>
    </Empty>
  ) : (
    <Empty icon="audit" title="Nobody has changed anything yet" />
  );
  return (
    <>
      <Heading title="Audit log" note="Who canceled, retried, drained or changed what." />
      <div class="toolbar">
        <Tabs
          name="of"
          query={query}
          choices={[{ label: "This pool" }, { value: "all", label: "All pools and tokens" }]}
        />
        <Search name="by" query={query} label="Filter by token name" />
      </div>
      <ListCard live={live}>
        {(page) => (
          <>
            <Table rows={page.items} columns={columns} keyOf={({ id }) => String(id)} empty={empty} />
            <Pager page={page} query={query} />
          </>
        )}
      </ListCard>
    </>
  );
}
