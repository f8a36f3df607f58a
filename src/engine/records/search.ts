// Walks tasks newest first, skipping the pages whose marks rule a match out.
import { mayBegin, spend } from "../storage/budget.ts";
import { list } from "../storage/redis.ts";
import { find, prefetch } from "../storage/table.ts";
import type { TaskFilter } from "../wire/tasks.ts";
import { idsOn, MARK, marksKey, PAGE_SIZE, pageOf, pagesKey } from "./pages.ts";
import { type Task, tasks } from "./task.ts";
import { readText } from "./texts.ts";

const PAGES_PER_STEP = 1000;

function passes(task: Task, { state, queue, bot, tags }: TaskFilter): boolean {
  if (state !== undefined && task.state !== state) return false;
  if (queue !== undefined && task.queue !== queue) return false;
  if (bot !== undefined && !task.attempts.some((attempt) => attempt.bot === bot)) return false;
  return tags.every((tag) => readText(task.label).includes(`\t${tag}\t`));
}

function marksFor({ state, queue, bot, tags }: TaskFilter): string[] {
  const marks = [MARK.anyTag as string].concat(tags.map((tag) => MARK.tag + tag));
  if (state !== undefined) marks.push(state);
  if (queue !== undefined) marks.push(MARK.queue + queue);
  if (bot !== undefined) marks.push(MARK.bot + bot);
  return marks;
}

function hasMarks(page: string, marks: string[], tagCount: number): boolean {
  if (marks.length === 1) return true;
  const found = redis.call("SMISMEMBER", marksKey(page), ...marks) as number[];
  return !found.includes(0, found[0] === 1 ? tagCount + 1 : 1);
}

/**
 * Visits matching tasks older than `before` until `visit` returns false or the budget is spent, and returns
 * where to go on from, if anywhere. `onStateGone` hears of pages where no task has the filter's state.
 */
export function searchTasks(
  filter: TaskFilter,
  before: string | undefined,
  visit: (task: Task) => boolean,
  onStateGone?: (page: string) => void,
): string | undefined {
  const marks = marksFor(filter);
  const from = before === undefined ? "+" : `[${pageOf(before)}`;
  const pages = list("ZREVRANGEBYLEX", pagesKey, from, "-", "LIMIT", 0, PAGES_PER_STEP);
  for (const page of pages) {
    const resuming = before !== undefined && page === pageOf(before);
    const skipped = resuming ? Math.max(PAGE_SIZE - parseInt(string.sub(before, -2), 16), 0) : 0;
    if (skipped < PAGE_SIZE && hasMarks(page, marks, filter.tags.length)) {
      const ids = idsOn(page).slice(skipped);
      let hasState = resuming;
      prefetch(tasks, ids);
      spend(ids.length / 4);
      for (const id of ids) {
        const task = find(tasks, id);
        if (task !== undefined) {
          hasState ||= task.state === filter.state;
          if (passes(task, filter) && !visit(task)) return id;
        }
      }
      if (filter.state !== undefined && !hasState) onStateGone?.(page);
    }
    spend(0.15);
    if (!resuming && (!mayBegin() || page === pages[PAGES_PER_STEP - 1])) return `${page}00`;
  }
  return undefined;
}
