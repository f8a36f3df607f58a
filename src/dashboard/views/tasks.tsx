import type { ComponentChildren, VNode } from "preact";
import { useEffect } from "preact/hooks";
import { parseTaskId } from "../../protocol/ids.ts";
import type { Attempt, Tags, TaskState, TaskSummary } from "../../protocol/index.ts";
import { duration, secsBetween } from "../format.ts";
import { readPairs, writePairs } from "../pairs.ts";
import { Search, Tabs } from "../parts/filters.tsx";
import { Icon } from "../parts/icon.tsx";
import { Ago, Badge, BotLink, Chips, StateBadge, TaskLink } from "../parts/marks.tsx";
import { Card, Command, Empty, Heading, ListCard, Loaded } from "../parts/page.tsx";
import { type Column, Pager, Table } from "../parts/table.tsx";
import { useLive } from "../state/live.ts";
import { pageIn } from "../state/paging.ts";
import { href, hrefWith, type Place, replaceRoute } from "../state/route.ts";
import { useStats } from "../state/stats.ts";

const LATEST = 15;

export const TaskBadge = ({ task }: { task: TaskSummary }): VNode =>
  task.state === "running" && task.cancelRequested ? (
    <Badge tone="warn">stopping</Badge>
  ) : (
    <StateBadge state={task.state} />
  );

export const TagLinks = ({ task: { pool, tags }, most }: { task: TaskSummary; most?: number }): VNode => (
  <Chips
    pairs={tags}
    none=""
    most={most}
    linkTo={(key, value) => href(pool, "tasks", "", { tag: writePairs({ [key]: value }) })}
  />
);

/** Its alias is what other steps call it, so that is shown beside a name that differs. */
const TaskName = ({ task }: { task: TaskSummary }): VNode => (
  <span class="named">
    <TaskLink {...task} />
    {task.name && task.alias && task.alias !== task.name.toLowerCase().replaceAll(" ", "-") && (
      <span class="name muted mono" title={`Alias: ${task.alias}`}>
        {task.alias}
      </span>
    )}
  </span>
);

const ranFor = (attempt?: Attempt): string | undefined =>
  attempt && duration(secsBetween(attempt.startedAt, attempt.endedAt));

const COLUMNS: Column<TaskSummary>[] = [
  { title: "Task", kind: "lead", cell: (task) => <TaskName task={task} /> },
  { title: "State", cell: (task) => <TaskBadge task={task} /> },
  { title: "Tags", kind: "wide", cell: (task) => <TagLinks task={task} most={3} /> },
  {
    title: "Bot",
    cell: ({ pool, attempts }) => attempts.length > 0 && <BotLink pool={pool} bot={attempts.at(-1)!.bot} />,
  },
  { title: "Ran", kind: "number", cell: ({ attempts }) => ranFor(attempts.at(-1)) },
  { title: "Submitted", kind: "number", cell: ({ createdAt }) => <Ago time={createdAt} /> },
];

/** How each task went on this bot: one that it failed may well have succeeded on another. */
function columnsOn(bot: string): Column<TaskSummary>[] {
  const indexOf = ({ attempts }: TaskSummary): number =>
    attempts.findLastIndex((attempt) => attempt.bot === bot);
  const ofAttempt = (cell: (attempt: Attempt) => ComponentChildren) => (task: TaskSummary) => {
    const attempt = task.attempts[indexOf(task)];
    return attempt && cell(attempt);
  };
  return [
    {
      title: "Task",
      kind: "lead",
      cell: (task) => <TaskLink {...task} query={{ attempt: String(indexOf(task) + 1) }} />,
    },
    { title: "On this bot", cell: ofAttempt(({ outcome }) => <StateBadge state={outcome ?? "running"} />) },
    { title: "Tags", kind: "wide", cell: (task) => <TagLinks task={task} most={3} /> },
    {
      title: "Ran",
      kind: "number",
      cell: ofAttempt(ranFor),
    },
    { title: "Started", kind: "number", cell: ofAttempt(({ startedAt }) => <Ago time={startedAt} />) },
  ];
}

export const TaskTable = ({ tasks, empty }: { tasks: TaskSummary[]; empty?: ComponentChildren }): VNode => (
  <Table rows={tasks} columns={COLUMNS} keyOf={({ id }) => id} empty={empty} />
);

/** The newest tasks of a queue or a bot. */
export function LatestTasks({
  pool,
  filter,
}: {
  pool: string;
  filter: { queue?: string; bot?: string };
}): VNode {
  const live = useLive(
    (client, options) => client.listTasks({ pool, ...filter, limit: LATEST }, options),
    [],
  );
  const columns = filter.bot ? columnsOn(filter.bot) : COLUMNS;
  return (
    <Card title="Latest tasks" aside={<a href={href(pool, "tasks", "", filter)}>See all</a>}>
      <Loaded live={live}>
        {({ items }) => (
          <Table
            rows={items}
            columns={columns}
            keyOf={({ id }) => id}
            empty={<Empty icon="tasks" title="No recent tasks" />}
          />
        )}
      </Loaded>
    </Card>
  );
}

const readTags = (typed = ""): Tags =>
  Object.fromEntries(Object.entries(readPairs(typed)).map(([key, values]) => [key, values.at(-1)!]));

function NoTasks({ pool, query }: Place): VNode {
  if (Object.keys(query).length > 0)
    return (
      <Empty icon="search" title="No task matches these filters">
        <p>A tag or a bot's name must be typed in full.</p>
        <a href={href(pool, "tasks")}>Clear the filters</a>
      </Empty>
    );
  return (
    <Empty icon="tasks" title="No tasks yet">
      <p>Submit one and follow its output:</p>
      <Command pool={pool} verb="run" rest="-- echo hello" />
    </Empty>
  );
}

export function TasksView({ pool, query }: Place): VNode {
  const counts = useStats(pool)?.tasks;
  const live = useLive(
    async (client, options) => {
      const { bot, queue, state, submittedBy } = query;
      const filter = { pool, bot, queue, submittedBy, state: state as TaskState, tags: readTags(query.tag) };
      return client.listTasks(
        { ...filter, stranded: query.stranded ? true : undefined, ...pageIn(query) },
        options,
      );
    },
    [query],
  );
  useEffect(() => {
    const pasted = parseTaskId(query.tag ?? "");
    if (pasted) replaceRoute(href(pasted.pool, "tasks", `${pasted.pool}-${pasted.id}`));
  }, [query.tag]);

  const narrowings = Object.entries({
    queue: "In one queue",
    stranded: "Stranded",
    submittedBy: `Submitted by ${query.submittedBy}`,
  }).filter(([name]) => query[name]);
  // The pool's counts of final states take in tasks that are no longer kept, and none is filtered.
  const shown = query.tag || query.bot || narrowings.length > 0 ? undefined : counts;
  const choices = [
    { label: "All" },
    { value: "blocked", label: "Blocked", count: shown?.blocked },
    { value: "queued", label: "Queued", count: shown?.queued },
    { value: "running", label: "Running", count: shown?.running },
    { value: "succeeded", label: "Succeeded" },
    { value: "failed", label: "Failed" },
    { value: "canceled", label: "Canceled" },
    { value: "expired", label: "Expired" },
  ];
  return (
    <>
      <Heading title="Tasks">
        {narrowings.map(([name, label]) => (
          <a key={name} class="button" href={hrefWith({ [name]: undefined })} title="Drop this filter">
            <span class="name">{label}</span> <Icon name="close" />
          </a>
        ))}
        <Search name="tag" query={query} label="Filter by tag" placeholder="tag=value, or a task's id" />
        <Search name="bot" query={query} label="Filter by bot" />
      </Heading>
      <div class="toolbar">
        <Tabs name="state" query={query} choices={choices} />
      </div>
      <ListCard live={live}>
        {(page) => (
          <>
            <TaskTable tasks={page.items} empty={<NoTasks pool={pool} query={query} />} />
            <Pager page={page} query={query} />
          </>
        )}
      </ListCard>
    </>
  );
}
