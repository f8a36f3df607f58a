// Which tasks a list or a bulk cancel is about. Each page in Redis has a set of the marks of its ended tasks,
// so that a search skips most pages, at far less cost than an index entry for each task.
import type { TaskState } from "../../protocol/index.ts";
import { hasMatchingBot } from "../fleet/survey.ts";
import type { Pool } from "../pool.ts";
import type { Task } from "./task.ts";

export interface TaskFilter {
  state?: TaskState;
  queue?: string;
  bot?: string;
  stranded?: boolean;
  /** JSON pairs, as in a label. */
  tags: string[];
}

export type Progress = Pick<Task, "state" | "queue" | "attempts">;

/** The part of a filter that needs only what has happened to a task, not its request. */
export function hasProgress(task: Progress, { state, queue, bot }: TaskFilter): boolean {
  if (state !== undefined && task.state !== state) return false;
  if (queue !== undefined && task.queue !== queue) return false;
  return bot === undefined || task.attempts.some((attempt) => attempt.bot === bot);
}

export function testOf(pool: Pool, filter: TaskFilter): (task: Task) => boolean {
  const tags = filter.tags.map((tag) => `\t${tag}\t`);
  const isStranded = ({ lane }: Task): boolean => lane !== undefined && !hasMatchingBot(pool, lane);
  return (task) =>
    hasProgress(task, filter) &&
    tags.every((tag) => task.label.includes(tag)) &&
    (!filter.stranded || isStranded(task));
}

export function marksFor({ state, queue, bot, tags }: TaskFilter): string[] {
  return [state, queue && `Q${queue}`, bot && `B${bot}`, ...tags.map((tag) => `T${tag}`)].filter(
    (mark) => mark !== undefined,
  );
}

/** The marks of some ended tasks. */
export function marksOf(tasks: Task[]): string[] {
  const [states, queues, bots, tags] = [
    new Set<string>(),
    new Set<string>(),
    new Set<string>(),
    new Set<string>(),
  ];
  for (const { state, queue, attempts, label } of tasks) {
    states.add(state);
    queues.add(queue);
    for (const { bot } of attempts) bots.add(bot);
    if (label !== "") for (const tag of label.split("\t").slice(1, -1)) tags.add(tag);
  }
  const marks = [...states];
  for (const queue of queues) marks.push(`Q${queue}`);
  for (const bot of bots) marks.push(`B${bot}`);
  for (const tag of tags) marks.push(`T${tag}`);
  return marks;
}
