import type { MusterClient } from "../../client/client.ts";
import { isFinal } from "../../client/output-follow.ts";
import { allItems } from "../../client/paging.ts";
import type { Task } from "../../protocol/index.ts";
import { describeEnding } from "../tasks/ending.ts";
import { exitCodes } from "../process/exit-codes.ts";
import { formatSecs, formatState, plural } from "../printing/format.ts";
import { readInput } from "../process/input.ts";
import type { Pairs } from "../program/values.ts";
import { openPatientClient } from "../connecting/server-address.ts";
import { StatusLine } from "../printing/status-line.ts";
import { isAllowedFailure, Steps } from "../tasks/steps.ts";
import { print, printable, printJson, printNotice } from "../printing/terminal.ts";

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

const stateOf = (task: Task): string => (isAllowedFailure(task) ? `${task.state} (allowed)` : task.state);

function countStates(tasks: Task[]): string {
  const counts = new Map<string, number>();
  for (const state of tasks.map(stateOf)) counts.set(state, (counts.get(state) ?? 0) + 1);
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
  const steps = new Steps(client, ids);
  let looks = 0;

  function progress(elapsed: string): string {
    const { tasks, unseen } = steps;
    const ended = tasks.filter(({ state }) => isFinal(state)).length;
    return `${ended} of ${tasks.length + unseen} ended after ${elapsed}: ${countStates(tasks)}`;
  }

  function onLook(task: Task, hasJustEnded: boolean): void {
    if (hasJustEnded) {
      status.clear();
      const allowed = isAllowedFailure(task) ? " (allowed)" : "";
      if (!options.json) print(lineFor(task, describeEnding(task) + allowed));
    }
    if (++looks >= ids.length && !steps.haveEnded) status.show(progress, "progress");
  }

  const timeUp = new AbortController();
  const timer =
    options.timeout === undefined
      ? undefined
      : setTimeout(() => timeUp.abort(), Math.min(options.timeout * 1000, 2 ** 31 - 1));
  // The exit code is the answer, so it must not depend on anybody reading the lines.
  process.stdout.on("error", () => {});
  try {
    await steps.untilEnded(timeUp.signal, onLook);
  } catch (error) {
    if (!timeUp.signal.aborted) throw error;
  } finally {
    clearTimeout(timer);
    status.clear();
  }

  const { tasks, unseen } = steps;
  const unfinished = tasks.filter(({ state }) => !isFinal(state));
  if (options.json) printJson(tasks);
  if (!steps.haveEnded) {
    if (!options.json) for (const task of unfinished) print(lineFor(task, formatState(task)));
    const count = plural(unfinished.length + unseen, "task");
    printNotice(`${count} had not ended after ${formatSecs(options.timeout!)}.`);
    process.exitCode = exitCodes.timedOut;
    return;
  }
  if (tasks.length > 1) printNotice(`${plural(tasks.length, "task")} ended: ${countStates(tasks)}`);
  if (tasks.some((task) => task.state !== "succeeded" && !isAllowedFailure(task)))
    process.exitCode = exitCodes.failure;
}
