import { asWritten, stringifyJson } from "../../client/json.ts";
import type { Explanation, ListTasksInput, TaskSummary } from "../../protocol/index.ts";
import { describeCancel } from "../tasks/ending.ts";
import { formatPairs, formatSecs, formatSpan, formatState, plural } from "../printing/format.ts";
import { forEachNamed, type ListOptions, printList } from "../printing/listing.ts";
import type { Dimensions, Pairs } from "../program/values.ts";
import { openClient } from "../connecting/server-address.ts";
import { printFields, printTable } from "../printing/table.ts";
import { print, printable, printJson } from "../printing/terminal.ts";

interface Filter {
  pool?: string;
  tag?: Pairs;
  queue?: string;
  stranded?: boolean;
}

function printTasks(tasks: TaskSummary[]): void {
  printTable(tasks, {
    ID: (task) => task.id,
    STATE: formatState,
    AGE: (task) => formatSpan(task.createdAt),
    RAN: ({ attempts }) => attempts.slice(-1).map((last) => formatSpan(last.startedAt, last.endedAt))[0],
    BOT: (task) => task.attempts.at(-1)?.bot,
    NAME: (task) => task.name ?? task.alias,
  });
}

async function showTask(id: string, json?: boolean): Promise<void> {
  const task = await openClient().getTask(id);
  if (json) return printJson(task);
  printFields({
    id: task.id,
    name: task.name ?? task.alias,
    state: formatState(task),
    needs: formatPairs(task.dimensions),
    tags: formatPairs(task.tags),
    resources: formatPairs(task.resources),
    priority: task.priority,
    preempted: task.preemptions > 0 ? plural(task.preemptions, "time") : null,
    queue: task.queue,
    owner: task.owner,
    "submitted by": task.submittedBy,
    canceled: task.cancel && `at ${task.cancel.at} ${describeCancel(task.cancel)}`,
    "superseded by": task.supersededBy,
    secrets: task.secretNames.join(" "),
    "depends on": task.dependsOn.join(" "),
    "retry of": task.retryOf,
    "retried as": task.retriedAs,
    "reused from": task.reusedFrom,
    created: task.createdAt,
    ended: task.endedAt,
    ...Object.fromEntries(
      task.attempts.map(({ bot, startedAt, endedAt, outcome }, index) => [
        `attempt ${index + 1}`,
        `${outcome ?? "running"} on ${bot}, ${formatSpan(startedAt, endedAt)}`,
      ]),
    ),
    payload: task.payload == null ? null : stringifyJson(asWritten(task.payload)),
    result: task.result === null ? task.resultDropped : stringifyJson(asWritten(task.result)),
  });
}

export async function tasks(
  id: string | undefined,
  options: ListOptions &
    Filter &
    Pick<ListTasksInput, "state" | "bot" | "owner" | "submittedBy" | "since" | "until">,
): Promise<void> {
  if (id !== undefined) return showTask(id, options.json);
  const { limit, json, tag: tags, ...filters } = options;
  const client = openClient();
  await printList(
    "tasks",
    { limit, json },
    (page) => client.listTasks({ ...filters, tags, ...page }),
    printTasks,
  );
}

function printExplanation(why: Explanation & { candidates?: { bot: string }[] }): void {
  print(printable(why.message));
  if (why.reason === "not_waiting") return;
  print("");
  printFields({
    reason: why.reason,
    "matching bots": why.matchingBots,
    "bots with room": why.candidates?.map(({ bot }) => bot).join(" "),
    "tasks ahead": why.ahead,
    "blocked by": why.blockedBy.join(" "),
    "estimated wait": why.estimatedWaitSecs === null ? null : formatSecs(why.estimatedWaitSecs),
  });
  if (why.dimensions.length === 0) return;
  print("");
  printTable(why.dimensions, {
    NEED: ({ key, value }) => (/^[<>]/.test(value) ? key + value : `${key}=${value}`),
    BOTS: (need) => need.bots,
    NEAREST: (need) => need.nearest.join(" "),
  });
}

export async function explain(
  id: string | undefined,
  options: {
    pool?: string;
    dimension?: Dimensions;
    cost?: number;
    resource?: Record<string, number>;
    json?: boolean;
  },
): Promise<void> {
  const { pool, dimension: dimensions, cost, resource: resources, json } = options;
  const client = openClient();
  const why = await (id === undefined
    ? client.dryRun({ pool, dimensions, cost, resources })
    : client.explainTask(id));
  if (json) printJson(why);
  else printExplanation(why);
}

export async function cancel(
  ids: string[],
  options: Filter & { running?: boolean; force?: boolean; reason?: string; json?: boolean },
): Promise<void> {
  const { pool, tag: tags, queue, stranded, running, force, reason, json } = options;
  const client = openClient();
  if (ids.length > 0) {
    const printState = (task: TaskSummary): void => print(`${task.id}  ${formatState(task)}`);
    return forEachNamed(ids, json, (id) => client.cancelTask(id, { force, reason }), printState);
  }
  const reply = await client.cancelTasks({ pool, tags, queue, stranded, running, reason });
  if (json) return printJson(reply);
  const others = reply.dependents ? `, and ${plural(reply.dependents, "dependent")}` : "";
  print(`Canceled ${plural(reply.canceled, "task")}${others}.`);
  if (reply.stillRunning === 0) return;
  const count = plural(reply.stillRunning, "running task");
  print(running ? `Told ${count} to stop.` : `Left ${count} alone; --running stops those too.`);
}
