// Lists and bulk cancels walk a pool's pages, newest first: unfinished tasks in memory, ended ones in Redis.
import { type Actor, MUSTER } from "../../core/actor.ts";
import { fallingWith, tasksWhere, unfinishedWhere } from "../../core/insight/preview.ts";
import type { Pool } from "../../core/pool.ts";
import { cancelTask, requestedBy } from "../../core/tasks/cancel.ts";
import { hasProgress, marksFor, type TaskFilter, testOf } from "../../core/tasks/filter.ts";
import { tagPairs } from "../../core/tasks/label.ts";
import { idsOn, type Page, pageNameOf } from "../../core/tasks/pages.ts";
import type { Task } from "../../core/tasks/task.ts";
import { summaryOf } from "../../core/tasks/view.ts";
import {
  type CancelTasksReply,
  type CancelTasksRequest,
  type JsonText,
  LIMITS,
  type ListTasksQuery,
} from "../../protocol/index.ts";
import { chunksOf, type StoredTask } from "../../store/pool/reads.ts";
import { peekProgress } from "../../store/pool/task-records.ts";
import { nextTurn } from "../host.ts";
import type { Leader } from "../leading/leader.ts";
import { defineOperation } from "../request.ts";
import type { Scheduler } from "../scheduler.ts";
import { checkCursor } from "./cursor.ts";

const TASK_CURSOR = /^[0-9a-f]{13}$/;
/** A step takes few pages at first, since most lists are filled by those. */
const MOST_PAGES = 128;
const PAGES_READ_TOGETHER = 4;

/** Pages in steps, newest first, from the one that has this task. */
function* pagesFrom({ pages }: Pool, id: string | undefined): Generator<Page[]> {
  let some = pages.from(id && pageNameOf(id), 1);
  for (let count = 4; some.length > 0; count = Math.min(count * 4, MOST_PAGES)) {
    yield some;
    const { name } = some.at(-1)!;
    some = pages.from(name, count + 1).filter((page) => page.name < name);
  }
}

const unfinishedOn = ({ tasks }: Page, test: (task: Task) => boolean): Task[] =>
  tasks.filter((task): task is Task => task !== undefined && test(task)).reverse();

async function* endedOn(
  { reads, keys }: Leader,
  pages: Page[],
  filter: TaskFilter,
  before: string,
): AsyncGenerator<Task[]> {
  const ids = pages.flatMap(idsOn).filter((id) => id < before);
  const endings = await reads.fields(keys.endings, ids);
  const found = ids.flatMap((id, at) =>
    endings[at] && hasProgress(peekProgress(endings[at]), filter) ? { id, progress: endings[at] } : [],
  );
  const requests = await reads.fields(
    keys.requests,
    found.map(({ id }) => id),
  );
  yield* reads.decode(found.map((each, at): StoredTask => ({ ...each, request: requests[at]! })));
}

/** The tasks that pass a filter and came before one, newest first. */
export async function* findTasks(leader: Leader, filter: TaskFilter, before = "g"): AsyncGenerator<Task> {
  const { pool, reads, keys } = leader;
  const passes = testOf(pool, filter);
  const test = (task: Task): boolean => passes(task) && task.id < before;
  const marks = marksFor(filter);
  const mayHaveEnded =
    !filter.stranded && !filter.waiting && !["blocked", "queued", "running"].includes(filter.state ?? "");
  for (const pages of pagesFrom(pool, before === "g" ? undefined : before)) {
    // These are taken at the moment that the marks are asked for, so a task that ends is in one or the other.
    const unfinished = pages.flatMap((page) => unfinishedOn(page, test));
    let marked = mayHaveEnded ? pages.filter(({ ended }) => ended > 0) : [];
    if (marks.length > 0 && marked.length > 0) {
      const found = (await reads.read(
        ...marked.map(({ name }) => ["SMISMEMBER", keys.marks(name), ...marks]),
      )) as number[][];
      marked = marked.filter((_, at) => !found[at]!.includes(0));
    } else await nextTurn();

    let next = 0;
    for (const some of chunksOf(marked, PAGES_READ_TOGETHER)) {
      for await (const ended of endedOn(leader, some, filter, before)) {
        for (const task of ended.filter(passes)) {
          for (; next < unfinished.length && unfinished[next]!.id > task.id; next++)
            if (passes(unfinished[next]!)) yield unfinished[next]!;
          if (unfinished[next]?.id === task.id) next++;
          yield task;
        }
      }
    }
    for (; next < unfinished.length; next++) if (passes(unfinished[next]!)) yield unfinished[next]!;
  }
}

const listing = defineOperation(
  "listTasks",
  async (
    leader,
    {
      filter,
      limit,
      before,
      since = 0,
    }: { filter: TaskFilter; limit: number; before?: string; since?: number },
  ): Promise<JsonText> => {
    const items: JsonText[] = [];
    let [bytes, last] = [0, ""];
    const page = (nextCursor: string | null): JsonText =>
      `{"items":[${items.join()}],"nextCursor":${JSON.stringify(nextCursor)}}`;
    for await (const task of findTasks(leader, filter, before)) {
      if (task.createdAt < since) break;
      if (items.length === limit || bytes >= LIMITS.bodyBytes) return page(last);
      bytes += items[items.push(JSON.stringify(summaryOf(leader.pool.name, task))) - 1]!.length;
      last = task.id;
    }
    return page(null);
  },
);

export function listTasks(scheduler: Scheduler, query: ListTasksQuery): Promise<JsonText> {
  const {
    pool,
    state,
    waiting,
    queue,
    bot,
    stranded,
    owner,
    submittedBy,
    since,
    until,
    tags,
    limit,
    cursor,
  } = query;
  const filter: TaskFilter = {
    state,
    waiting,
    queue: queue?.id,
    bot,
    stranded,
    owner,
    submittedBy,
    until,
    tags: tagPairs(tags),
  };
  return scheduler.run(pool, listing, { filter, limit, since, before: checkCursor(cursor, TASK_CURSOR) });
}

interface BulkCancel extends Pick<CancelTasksRequest, "running" | "reason"> {
  filter: TaskFilter;
  by: Actor;
}

const canceling = defineOperation(
  "cancelTasks",
  async (leader, { filter, running, by, reason }: BulkCancel): Promise<CancelTasksReply> => {
    const { pool } = leader;
    const passes = testOf(pool, filter);
    const counts = { canceled: 0, stillRunning: 0 };
    const isCanceled = (task: Task): boolean => passes(task) && (running || task.state !== "running");
    const falling =
      pool.totals.tasks.blocked === 0
        ? []
        : await leader.inSlices(fallingWith(pool, await leader.inSlices(unfinishedWhere(pool, isCanceled))));
    const cancelOn = (page: Page): void => {
      pool.work += page.tasks.length / 100;
      for (const task of unfinishedOn(page, passes)) {
        counts[task.state === "running" ? "stillRunning" : "canceled"]++;
        if (running || task.state !== "running")
          cancelTask(pool, task, "requested", requestedBy(pool, by, reason));
      }
    };
    const pages = pool.pages
      .from(undefined, Infinity)
      .filter(({ unfinished }) => unfinished > 0)
      .reverse();
    while (pages.length > 0) {
      leader.step(() => {
        while (pages.length > 0 && !pool.isSliceOver) cancelOn(pages.pop()!);
      });
      await leader.commits.next();
    }
    const others = await leader.inSlices(tasksWhere(falling, ({ notes }) => notes.reason !== "requested"));
    return { ...counts, dependents: others.length || undefined };
  },
);

export function cancelTasks(
  scheduler: Scheduler,
  { pool, queue, stranded, tags, running, reason }: CancelTasksRequest,
  by = MUSTER,
): Promise<CancelTasksReply> {
  return scheduler.run(pool, canceling, {
    filter: { queue: queue?.id, stranded, tags: tagPairs(tags) },
    running,
    by,
    reason,
  });
}
