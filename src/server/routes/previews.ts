import { previewCancelTask, previewCancelTasks, previewRemoveBot, previewRetry } from "../../pools/index.ts";
import {
  CancelPreview,
  CancelPreviewQuery,
  PoolQuery,
  RemovalPreview,
  RetryPreview,
  RetryPreviewQuery,
} from "../../protocol/index.ts";
import { route } from "../route.ts";
import { theBot } from "./bots.ts";

const description = "What it would do if it were sent now.";

export const previewRoutes = [
  route({
    id: "previewCancelTask",
    method: "GET",
    url: "/v1/tasks/:id/cancel-preview",
    summary: "See what canceling a task would do",
    replies: { 200: { description, schema: CancelPreview } },
    handle: (call) => previewCancelTask(call.scheduler, call.task()),
  }),
  route({
    id: "previewCancelTasks",
    method: "GET",
    url: "/v1/tasks/cancel-preview",
    summary: "See what canceling by tag or queue would do",
    query: CancelPreviewQuery,
    replies: { 200: { description, schema: CancelPreview } },
    handle: (call) => previewCancelTasks(call.scheduler, call.allowed(call.query)),
  }),
  route({
    id: "previewRetry",
    method: "GET",
    url: "/v1/tasks/:id/retry-preview",
    summary: "See what a retry would run",
    query: RetryPreviewQuery,
    replies: { 200: { description, schema: RetryPreview } },
    handle: (call) => previewRetry(call.scheduler, call.task(), call.query),
  }),
  route({
    id: "previewRemoveBot",
    method: "GET",
    url: "/v1/bots/:bot/remove-preview",
    summary: "See what removing a bot would do to its tasks",
    query: PoolQuery,
    replies: { 200: { description, schema: RemovalPreview } },
    handle: (call) => previewRemoveBot(...theBot(call)),
  }),
];
