import {
  cancelTask,
  cancelTasks,
  deleteTask,
  explainTask,
  getPipeline,
  getTask,
  listTasks,
  moveTask,
  retryTask,
} from "../../pools/index.ts";
import {
  CancelRequest,
  CancelTasksReply,
  CancelTasksRequest,
  Explanation,
  GetTaskQuery,
  ListTasksQuery,
  MoveRequest,
  Pipeline,
  RetryReply,
  RetryRequest,
  Task,
  TaskPage,
} from "../../protocol/index.ts";
import { actorOf } from "../actor.ts";
import type { Call } from "../call.ts";
import { route } from "../route.ts";

const taskAction = <Body>(call: Call<unknown, Body>): object => ({ task: call.param("id"), ...call.body });

export const taskRoutes = [
  route({
    id: "listTasks",
    method: "GET",
    url: "/v1/tasks",
    summary: "List tasks",
    query: ListTasksQuery,
    replies: { 200: { description: "Newest first, with no payloads or results.", schema: TaskPage } },
    handle: (call) => listTasks(call.scheduler, call.allowed(call.query)),
  }),
  route({
    id: "getTask",
    method: "GET",
    url: "/v1/tasks/:id",
    summary: "Read a task, or wait for it to end",
    query: GetTaskQuery,
    replies: { 200: { description: "The task.", schema: Task } },
    handle(call) {
      const { waitSecs } = call.query;
      return call.watching(waitSecs, () =>
        getTask(call.scheduler, call.task(), { waitSecs, by: actorOf(call) }, call),
      );
    },
  }),
  route({
    id: "explainTask",
    method: "GET",
    url: "/v1/tasks/:id/explain",
    summary: "Ask why a task waits",
    replies: { 200: { description: "The cause, and what to do.", schema: Explanation } },
    handle: (call) => explainTask(call.scheduler, call.task()),
  }),
  route({
    id: "getPipeline",
    method: "GET",
    url: "/v1/tasks/:id/pipeline",
    summary: "Read the pipeline that a task is a step of",
    replies: {
      200: {
        description: "The tasks of its batch, and those linked to them by dependencies.",
        schema: Pipeline,
      },
    },
    handle: (call) => getPipeline(call.scheduler, call.task()),
  }),
  route({
    id: "moveTask",
    method: "PATCH",
    url: "/v1/tasks/:id",
    summary: "Move a waiting task in its queue",
    body: MoveRequest,
    replies: { 200: { description: "The task.", schema: Task } },
    errors: ["wrong_state"],
    audit: taskAction,
    handle: (call) => moveTask(call.scheduler, call.task(), call.body, actorOf(call)),
  }),
  route({
    id: "cancelTask",
    method: "POST",
    url: "/v1/tasks/:id/cancel",
    summary: "Cancel a task",
    description: "A running task stays `running` until its bot stops, unless `force` is set.",
    body: CancelRequest,
    replies: { 200: { description: "The task; unchanged if it had already ended.", schema: Task } },
    audit: taskAction,
    handle: (call) => cancelTask(call.scheduler, call.task(), call.body, actorOf(call)),
  }),
  route({
    id: "cancelTasks",
    method: "POST",
    url: "/v1/tasks/cancel",
    summary: "Cancel tasks by tag or queue",
    body: CancelTasksRequest,
    replies: { 200: { description: "How many matched.", schema: CancelTasksReply } },
    audit: ({ body }, counts: CancelTasksReply) => ({ ...body, ...counts }),
    handle: (call) => cancelTasks(call.scheduler, call.allowed(call.body), actorOf(call)),
  }),
  route({
    id: "retryTask",
    method: "POST",
    url: "/v1/tasks/:id/retry",
    summary: "Run an ended task again, as a new task",
    body: RetryRequest,
    replies: {
      200: { description: "It was retried before, and this is the task that renews it.", schema: RetryReply },
      201: { description: "The new task.", schema: RetryReply, headers: { Location: "Its path." } },
    },
    errors: ["wrong_state", "pool_full"],
    audit: taskAction,
    async handle(call) {
      const { created, ...renewed } = await retryTask(call.scheduler, call.task(), call.body, actorOf(call));
      call.reply.code(created ? 201 : 200).header("location", `/v1/tasks/${renewed.id}`);
      return renewed;
    },
  }),
  route({
    id: "deleteTask",
    method: "DELETE",
    url: "/v1/tasks/:id",
    summary: "Erase a task",
    description: "Ends it first if need be. Its payload, result and output go with it.",
    replies: { 204: { description: "Erased." } },
    audit: (call) => ({ task: call.param("id") }),
    handle: (call) => deleteTask(call.scheduler, call.task()),
  }),
];
