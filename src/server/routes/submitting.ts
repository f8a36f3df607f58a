import { dryRun, inSlices, submitTasks } from "../../pools/index.ts";
import { label } from "../../protocol/fields.ts";
import {
  BatchReply,
  BatchRequest,
  DryRun,
  parse,
  Problem,
  readBatchInSteps,
  SubmitReply,
  TaskRequest,
} from "../../protocol/index.ts";
import { normalizeName } from "../../protocol/names.ts";
import { actorOf } from "../actor.ts";
import type { Call } from "../call.ts";
import { checkInputs } from "../file-checks.ts";
import { route } from "../route.ts";

/** The header's draft standard writes it as a quoted string, and most clients write it bare. */
const QUOTED = /^"((?:[^"\\]|\\["\\])*)"$/;

function idempotencyHeader({ request }: Call): string | undefined {
  const header = request.headers["idempotency-key"] as string | undefined;
  if (header === undefined) return undefined;
  const key = QUOTED.exec(header)?.[1]!.replace(/\\(.)/g, "$1") ?? header;
  return parse(label, key, "The Idempotency-Key header");
}

function soleTask(call: Call<unknown, TaskRequest>): TaskRequest {
  const task = call.allowed(call.body);
  if (task.dependsOn.length === 0) return task;
  const { alias } = task;
  if (alias !== undefined && task.dependsOn.some((other) => normalizeName(other) === normalizeName(alias)))
    throw new Problem(
      "invalid_request",
      "dependsOn names the task's own alias, which makes a cycle: remove it.",
    );
  task.dependsOn = [...new Set(task.dependsOn)];
  return task;
}

const errors = [
  "idempotency_conflict",
  "pool_full",
  "files_missing",
  "files_full",
  "files_unavailable",
] as const;
const repeat = "A repeat of an earlier request, which is answered with what that one made.";

export const submittingRoutes = [
  route({
    id: "submitTask",
    method: "POST",
    url: "/v1/tasks",
    summary: "Submit a task",
    body: TaskRequest,
    headers: { "Idempotency-Key": "The same as the field `idempotencyKey`." },
    replies: {
      200: { description: repeat, schema: SubmitReply },
      201: { description: "Stored.", schema: SubmitReply, headers: { Location: "The task's path." } },
    },
    errors: [...errors],
    hot: true,
    async handle(call) {
      const task = soleTask(call);
      const key = idempotencyHeader(call);
      if (key !== undefined && (task.idempotencyKey ??= key) !== key)
        throw new Problem(
          "invalid_request",
          "idempotencyKey differs from the Idempotency-Key header: send only one.",
        );
      if (task.inputs) await checkInputs(call, task.pool, [task]);
      const { created, tasks } = await submitTasks(
        call.scheduler,
        task.pool,
        [task],
        undefined,
        actorOf(call),
      );
      call.reply.code(created ? 201 : 200).header("location", `/v1/tasks/${tasks[0]!.id}`);
      return tasks[0];
    },
  }),
  route({
    id: "submitBatch",
    method: "POST",
    url: "/v1/tasks/batch",
    summary: "Submit many tasks, or a pipeline",
    body: BatchRequest,
    readLarge: (text) => inSlices(readBatchInSteps(text)),
    headers: { "Idempotency-Key": "Makes the whole batch safe to repeat." },
    replies: {
      200: { description: repeat, schema: BatchReply },
      201: { description: "All are stored.", schema: BatchReply },
    },
    errors: [...errors],
    hot: true,
    async handle(call) {
      const batch = call.allowed(call.body);
      if (batch.tasks.some(({ inputs }) => inputs)) await checkInputs(call, batch.pool, batch.tasks);
      const { created, tasks } = await submitTasks(
        call.scheduler,
        batch.pool,
        batch.tasks,
        idempotencyHeader(call),
        actorOf(call),
        call.isLarge,
      );
      call.reply.code(created ? 201 : 200);
      return { tasks };
    },
  }),
  route({
    id: "dryRun",
    method: "POST",
    url: "/v1/tasks/dry-run",
    summary: "See where a task would run",
    description: "Nothing is queued or reserved. The dry run is noted in the history.",
    body: TaskRequest,
    replies: { 200: { description: "Why it would wait, and the bots that could take it.", schema: DryRun } },
    handle: (call) => dryRun(call.scheduler, soleTask(call), actorOf(call)),
  }),
];
