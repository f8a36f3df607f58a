import { z } from "zod";
import {
  botName,
  label,
  name,
  text,
  count,
  fields,
  oneOf,
  poolName,
  queueRef,
  reading,
  tags,
  waitSecs,
  wholeNumber,
  withPool,
} from "./fields.ts";
import { momentParam } from "./moment.ts";
import { Invalid } from "./invalid.ts";
import { LIMITS } from "./limits.ts";
import { asFlag, asNumber, pageParams, param, poolParam, query, tagParam, withTags } from "./query.ts";
import { priority } from "./task-request.ts";
import { taskId, TaskState, TaskStatus } from "./task.ts";

export const GetTaskQuery = query({
  waitSecs: param(waitSecs.default(0), asNumber).describe("Wait up to this long for the task to end."),
});

export const ListTasksQuery = query({
  pool: poolParam,
  state: param(oneOf(TaskState.options).optional()).describe("Only tasks in this state."),
  waiting: param(z.boolean().optional(), asFlag).describe(
    "Only tasks that are blocked or queued; with false, only the others.",
  ),
  queue: param(queueRef.optional()).describe("Only tasks of this queue."),
  bot: param(botName.optional()).describe("Only tasks that this bot runs or ran."),
  stranded: param(z.boolean().optional(), asFlag).describe(
    "If true, only queued tasks that no live bot could run.",
  ),
  owner: param(name.optional()).describe("Only tasks of this owner."),
  submittedBy: param(label.optional()).describe("Only tasks that a token of this name submitted."),
  since: momentParam.describe("Only tasks made at or after this time."),
  until: momentParam.describe("Only tasks made before this time."),
  tag: tagParam,
  ...pageParams,
}).transform(reading((given) => withTags(withPool(given))));
export type ListTasksQuery = z.output<typeof ListTasksQuery>;
export type ListTasksInput = z.input<typeof ListTasksQuery>;

export const MoveRequest = fields({
  priority: priority.nullable().optional().describe("The new priority; null restores the default."),
  front: z
    .boolean()
    .nullable()
    .transform((given) => given ?? false)
    .optional()
    .describe("Whether it goes ahead of the others of its priority."),
}).meta({ examples: [{ priority: 10 }] });
export type MoveRequest = z.output<typeof MoveRequest>;
export type MoveInput = z.input<typeof MoveRequest>;

const reason = text.optional().describe("Why, for people. It is shown with the task.");

export const CancelRequest = fields({
  reason,
  force: z.boolean().default(false).describe("End a running task now, without waiting for its bot."),
});
export type CancelRequest = z.output<typeof CancelRequest>;
export type CancelInput = z.input<typeof CancelRequest>;

export function checkCancelFilter<Filter extends { queue?: object; tags?: object; stranded: boolean }>(
  filter: Filter,
): Filter {
  if (Object.keys(filter.tags ?? {}).length === 0) filter.tags = undefined;
  if (!filter.queue && !filter.tags && !filter.stranded)
    throw new Invalid("must say what to cancel: give a queue or at least one of tags, or set stranded");
  return filter;
}

export const CancelTasksRequest = fields({
  pool: poolName.optional().describe("The pool; `default` unless `queue` names one."),
  tags: tags.optional().describe("Only tasks with all of these tags."),
  queue: queueRef.optional().describe("Only tasks of this queue."),
  stranded: z.boolean().default(false).describe("Only queued tasks that no live bot could run."),
  reason,
  running: z.boolean().default(false).describe("Also stop the matching tasks that are running."),
})
  .transform(reading((request) => withPool(checkCancelFilter(request))))
  .meta({ examples: [{ tags: { pr: "1234" }, running: true }] });
export type CancelTasksRequest = z.output<typeof CancelTasksRequest>;
export type CancelTasksInput = z.input<typeof CancelTasksRequest>;

export const CancelTasksReply = z.object({
  canceled: count.describe("Tasks that this call ended."),
  dependents: count
    .optional()
    .describe("Other tasks that are canceled since they need those, if there are any."),
  stillRunning: count.describe("Matching tasks that are still on a bot."),
});
export type CancelTasksReply = z.output<typeof CancelTasksReply>;

export const RetryRequest = fields({
  dependents: z
    .boolean()
    .default(false)
    .describe("Also renew the tasks that were canceled because it failed, or that ran with `runIf: ended`."),
  force: z
    .boolean()
    .default(false)
    .describe("Run it even though a newer holder of its superseding key has come, which it may undo."),
});
export type RetryRequest = z.output<typeof RetryRequest>;
export type RetryInput = z.input<typeof RetryRequest>;

export const RetryReply = TaskStatus.extend({
  retryOf: taskId,
  dependents: z.array(TaskStatus.extend({ retryOf: taskId })),
  skipped: z
    .array(z.object({ id: taskId, failed: taskId }))
    .describe(
      "Dependents that are not renewed yet, each with another failed step that must be retried first.",
    ),
});
export type RetryReply = z.output<typeof RetryReply>;

export const byteOffset = wholeNumber(0, Number.MAX_SAFE_INTEGER);

export const ReadOutputQuery = query({
  offset: param(byteOffset.default(0), asNumber).describe("The first byte to read."),
  attempt: param(wholeNumber(1, LIMITS.amount).optional(), asNumber).describe(
    "Counted from 1; the latest when left out.",
  ),
  waitSecs: param(waitSecs.default(0), asNumber).describe("Wait up to this long for more output."),
});
export type ReadOutputQuery = z.output<typeof ReadOutputQuery>;
export type ReadOutputInput = z.input<typeof ReadOutputQuery>;
