// Which tasks a list or a bulk cancel is about. Each page in Redis has a set of the marks of its ended tasks,
// so that a search skips most pages, at far less cost than an index entry for each task.
import type { TaskState } from "../../protocol/index.ts";
import { nameIn } from "../actor.ts";
import { hasMatchingBot } from "../fleet/survey.ts";
import type { Pool } from "../pool.ts";
import type { Task } from "./task.ts";

export interface TaskFilter {
  state?: TaskState;
  waiting?: boolean;
  queue?: string;
  bot?: string;
  stranded?: boolean;
  owner?: string;
  submittedBy?: string;
  /** Made before this time. */
  until?: number;
  /** JSON pairs, as in a label. */
  tags: string[];
}

export type Progress = Pick<Task, "state" | "queue" | "attempts">;

/** The part of a filter that needs only what has happened to a task, not its request. */
export function hasProgress(task: Progress, { state, waiting, queue, bot }: TaskFilter): boolean {
  if (waiting !== undefined && waiting !== (task.state === "queued" || task.state === "blocked"))
    return false;
  if (state !== undefined && task.state !== state) return false;
  if (queue !== undefined && task.queue !== queue) return false;
  return bot === undefined || task.attempts.some((attempt) => attempt.bot === bot);
}

export function testOf(pool: Pool, filter: TaskFilter): (task: Task) => boolean {
  const tags = filter.tags.map((tag) => `\t${tag}\t`);
  const isStranded = ({ lane }: Task): boolean => lane !== undefined && !hasMatchingBot(pool, lane);
  return (task) =>
    hasProgress(task, filter) &&
    task.createdAt < (filter.until ?? Infinity) &&
    (filter.owner === undefined || task.options.owner === filter.owner) &&
    (filter.submittedBy === undefined || nameIn(task.submitter) === filter.submittedBy) &&
    tags.every((tag) => task.label.includes(tag)) &&
    (!filter.stranded || isStranded(task));
}

export function marksFor({ state, queue, bot, owner, submittedBy, tags }: TaskFilter): string[] {
  const marks = [
    state,
    queue && `Q${queue}`,
    bot && `B${bot}`,
    owner && `O${owner}`,
    submittedBy && `S${submittedBy}`,
  ];
  return [...marks.filter((mark) => mark !== undefined), ...tags.map((tag) => `T${tag}`)];
}

/** The marks of some ended tasks. Neighbours tend to be alike, so what repeats the last task is passed over. */
export function marksOf(tasks: Task[]): string[] {
  const marks = new Set<string>();
  let last: Task | undefined;
  for (const task of tasks) {
    const { state, queue, attempts, label, options, submitter } = task;
    if (state !== last?.state) marks.add(state);
    if (queue !== last?.queue) marks.add(`Q${queue}`);
    if (options.owner !== undefined) marks.add(`O${options.owner}`);
    if (submitter !== last?.submitter && submitter !== "") marks.add(`S${nameIn(submitter)}`);
    for (const { bot } of attempts) if (bot !== last?.attempts[0]?.bot) marks.add(`B${bot}`);
    if (label !== "") for (const tag of label.split("\t").slice(1, -1)) marks.add(`T${tag}`);
    last = task;
  }
  return [...marks];
}
