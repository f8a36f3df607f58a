import type { TaskFilter } from "../../engine/wire/tasks.ts";
import {
  type CancelRequest,
  type CancelTasksReply,
  type CancelTasksRequest,
  type JsonText,
  type ListTasksQuery,
  type MoveRequest,
  type Ref,
  type TaskPage,
} from "../../protocol/index.ts";
import type { Scheduler } from "../scheduler.ts";
import { toMs } from "../units.ts";
import { tagPairs } from "../views/label.ts";
import { summaryOf, taskJson } from "../views/task.ts";
import type { Caller } from "../waits.ts";
import { checkCursor } from "./cursor.ts";

const TASK_CURSOR = /^[0-9a-f]{13}$/;

async function showTask(scheduler: Scheduler, { pool, id }: Ref, payload = true): Promise<JsonText> {
  return taskJson(pool, await scheduler.pool(pool).channel.read("task", { task: id, payload }));
}

export async function getTask(
  scheduler: Scheduler,
  ref: Ref,
  { waitSecs, withPayload }: { waitSecs: number; withPayload: boolean },
  caller: Caller,
): Promise<JsonText> {
  if (waitSecs > 0) {
    const { waits, channel } = scheduler.pool(ref.pool);
    await waits.until(ref.id, toMs(waitSecs), caller, async () => [
      undefined,
      (await channel.write("watch", { task: ref.id })).final,
    ]);
  }
  return showTask(scheduler, ref, withPayload);
}

export async function listTasks(scheduler: Scheduler, query: ListTasksQuery): Promise<TaskPage> {
  const { pool, state, queue, bot, tags, limit } = query;
  const filter: TaskFilter = { state, queue: queue?.id, bot, tags: tagPairs(tags) };
  const items: TaskPage["items"] = [];
  let before = checkCursor(query.cursor, TASK_CURSOR);
  // One more than the page shows whether another page follows.
  do {
    const step = await scheduler
      .pool(pool)
      .channel.read("tasks", { filter, limit: limit + 1 - items.length, before });
    items.push(...step.items.map((task) => summaryOf(pool, task)));
    before = step.next;
  } while (before !== undefined && items.length <= limit);
  const nextCursor = items.length > limit ? items[limit - 1]!.id.slice(pool.length + 1) : null;
  return { items: items.slice(0, limit), nextCursor };
}

export async function moveTask(
  scheduler: Scheduler,
  ref: Ref,
  { priority, front }: MoveRequest,
): Promise<JsonText> {
  await scheduler.pool(ref.pool).channel.write("move", { task: ref.id, priority, front });
  return showTask(scheduler, ref);
}

export async function cancelTask(
  scheduler: Scheduler,
  ref: Ref,
  { force }: CancelRequest,
): Promise<JsonText> {
  await scheduler.pool(ref.pool).channel.write("cancel", { task: ref.id, force });
  return showTask(scheduler, ref);
}

export async function cancelTasks(
  scheduler: Scheduler,
  request: CancelTasksRequest,
): Promise<CancelTasksReply> {
  const filter: TaskFilter = { queue: request.queue?.id, tags: tagPairs(request.tags) };
  const totals = { canceled: 0, stillRunning: 0 };
  let before: string | undefined;
  do {
    const step = await scheduler
      .pool(request.pool)
      .channel.write("cancelMatching", { filter, running: request.running, before });
    totals.canceled += step.canceled;
    totals.stillRunning += step.stillRunning;
    before = step.next;
  } while (before !== undefined);
  return totals;
}

export async function deleteTask(scheduler: Scheduler, { pool, id }: Ref): Promise<void> {
  while ((await scheduler.pool(pool).channel.write("erase", { task: id })).again);
}
