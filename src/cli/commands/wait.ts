import type { MusterClient } from "../../client/client.ts";
import { isFinal } from "../../client/output-follow.ts";
import { allItems } from "../../client/paging.ts";
import type { Task } from "../../protocol/index.ts";
import { describeEnding } from "../ending.ts";
import { exitCodes } from "../exit-codes.ts";
import { formatSecs, formatState, plural } from "../format.ts";
import { readInput } from "../input.ts";
import type { Pairs } from "../program/values.ts";
import { openPatientClient } from "../server-address.ts";
import { StatusLine } from "../status-line.ts";
import { print, printable, printJson, printNotice } from "../terminal.ts";

const CONNECTIONS = 32;
/** A wait is cut this short, so that a change from queued to running shows too. */
const LOOK_SECS = 2;

export interface WaitOptions {
  pool?: string;
  tag?: Pairs;
  timeout?: number;
  json?: boolean;
}

async function findIds(
  client: MusterClient,
  given: string[],
  { pool, tag: tags }: WaitOptions,
): Promise<string[]> {
  const ids = [...given];
  if (tags) {
    for await (const { id } of allItems((cursor) => client.listTasks({ pool, tags, limit: 1000, cursor })))
      ids.push(id);
    ids.reverse();
  } else if (ids.length === 0) {
    ids.push(...((await readInput(undefined, "task ids or --tag")).match(/\S+/g) ?? []));
  }
  if (ids.length === 0) throw new Error(tags ? "No task has those tags." : "No task ids were given.");
  return [...new Set(ids.map((id) => id.trim().toLowerCase()))];
}

/** Looks at each task in turn, a few at a time, until all are final. */
async function watch(
  client: MusterClient,
  ids: string[],
  signal: AbortSignal,
  onLook: (task: Task) => void,
): Promise<void> {
  const turns = ids.map((id) => ({ id, waitSecs: 0 }));
  async function takeTurns(): Promise<void> {
    for (let turn = turns.shift(); turn; turn = turns.shift()) {
      const task = await client.getTask(turn.id, { waitSecs: turn.waitSecs }, { signal });
      onLook(task);
      // The more tasks are in line, the less time each gets.
      const waitSecs = Math.max(LOOK_SECS / Math.ceil((turns.length + 1) / CONNECTIONS), 0.25);
      if (!isFinal(task.state)) turns.push({ id: turn.id, waitSecs });
    }
  }
  await Promise.all(Array.from({ length: CONNECTIONS }, takeTurns));
}

function countStates(tasks: Iterable<Task>): string {
  const counts = new Map<string, number>();
  for (const { state } of tasks) counts.set(state, (counts.get(state) ?? 0) + 1);
  return Array.from(counts, ([state, count]) => `${count} ${state}`)
    .sort((a, b) => parseInt(b) - parseInt(a))
    .join(", ");
}

const lineFor = (task: Task, state: string): string =>
  printable([task.id, task.name ?? task.alias, state].filter(Boolean).join("  "));

export async function wait(given: string[], options: WaitOptions): Promise<void> {
  const status = new StatusLine();
  const client = openPatientClient((text) => {
    status.clear();
    printNotice(text);
  });
  const ids = await findIds(client, given, options);
  const tasks = new Map<string, Task>();
  let ended = 0;

  const progress = (elapsed: string): string =>
    `${ended} of ${ids.length} ended after ${elapsed}: ${countStates(tasks.values())}`;

  function onLook(task: Task): void {
    tasks.set(task.id, task);
    if (isFinal(task.state)) {
      ended++;
      status.clear();
      if (!options.json) print(lineFor(task, describeEnding(task)));
    }
    if (tasks.size === ids.length && ended < ids.length) status.show(progress, "progress");
  }

  const timeUp = new AbortController();
  const timer =
    options.timeout === undefined
      ? undefined
      : setTimeout(() => timeUp.abort(), Math.min(options.timeout * 1000, 2 ** 31 - 1));
  // The exit code is the answer, so it must not depend on anybody reading the lines.
  process.stdout.on("error", () => {});
  try {
    await watch(client, ids, timeUp.signal, onLook);
  } catch (error) {
    if (!timeUp.signal.aborted) throw error;
  } finally {
    clearTimeout(timer);
    status.clear();
  }

  const seen = ids.flatMap((id) => tasks.get(id) ?? []);
  if (options.json) printJson(seen);
  if (ended < ids.length) {
    if (!options.json)
      for (const task of seen) if (!isFinal(task.state)) print(lineFor(task, formatState(task)));
    printNotice(`${plural(ids.length - ended, "task")} had not ended after ${formatSecs(options.timeout!)}.`);
    process.exitCode = exitCodes.timedOut;
    return;
  }
  if (ids.length > 1) printNotice(`${plural(ids.length, "task")} ended: ${countStates(seen)}`);
  if (seen.some(({ state }) => state !== "succeeded")) process.exitCode = exitCodes.failure;
}
