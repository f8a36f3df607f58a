import { z } from "zod";
import { count, reading, storedTags, taskRef, time, withPool } from "./fields.ts";
import { param, poolParam, query, tagParam, withTags } from "./query.ts";
import { taskId, TaskReason, TaskState } from "./task.ts";

export const EventsQuery = query({
  pool: poolParam,
  tag: tagParam,
  task: param(taskRef.optional()).describe("Only this task."),
}).transform(reading((given) => withTags(withPool(given))));
export type EventsQuery = z.output<typeof EventsQuery>;
export type EventsInput = z.input<typeof EventsQuery>;

/** A task's change of state. */
export const TaskEvent = z.object({
  task: taskId,
  state: TaskState,
  reason: TaskReason.nullable(),
  at: time,
  name: z.string().nullable(),
  tags: storedTags,
  attempt: count,
  bot: z.string().nullable(),
});
export type TaskEvent = z.output<typeof TaskEvent>;

/** One server-sent event. A gap says that some events are no longer kept. */
export type FeedEvent =
  { event: "task"; id: string; data: TaskEvent } | { event: "gap"; id: string; data: { message: string } };
