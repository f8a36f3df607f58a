import { z } from "zod";
import { count, queueRef, reading, withPool } from "./fields.ts";
import { asFlag, param, poolParam, query, tagParam, withTags } from "./query.ts";
import { checkCancelFilter } from "./task-actions.ts";
import { NamedTask } from "./task.ts";

const flag = param(z.boolean().default(false), asFlag);

export const SomeTasks = z
  .object({ count, first: z.array(NamedTask).describe("Up to ten of them.") })
  .meta({ id: "SomeTasks" });
export type SomeTasks = z.output<typeof SomeTasks>;

const dependents = SomeTasks.describe("Other tasks that would be canceled, since they need one of those.");

export const CancelPreviewQuery = query({
  pool: poolParam,
  tag: tagParam,
  queue: param(queueRef.optional()).describe("Only tasks of this queue."),
  stranded: flag.describe("Only queued tasks that no live bot could run."),
  running: flag.describe("Also stop the matching tasks that are running."),
}).transform(reading((given) => withPool(checkCancelFilter(withTags(given)))));
export type CancelPreviewQuery = z.output<typeof CancelPreviewQuery>;
export type CancelPreviewInput = z.input<typeof CancelPreviewQuery>;

export const CancelPreview = z
  .object({
    canceled: SomeTasks.describe("Waiting tasks that would end at once."),
    stopped: SomeTasks.describe("Running tasks whose bots would be told to stop."),
    dependents,
    leftRunning: count.describe("Matching tasks that would run on."),
  })
  .meta({ id: "CancelPreview" });
export type CancelPreview = z.output<typeof CancelPreview>;

export const RemovalPreview = z.object({
  retried: SomeTasks.describe("Its tasks that would get another attempt."),
  ended: SomeTasks.describe("Its tasks that would end, since no attempt would follow this one."),
  dependents,
});
export type RemovalPreview = z.output<typeof RemovalPreview>;

export const RetryPreviewQuery = query({ dependents: flag.describe("As in a retry.") });

export const RetryPreview = z.object({
  retriedAs: NamedTask.nullable().describe("Its latest version, if it has been retried already."),
  renewed: SomeTasks.describe("The tasks that would run again."),
  skipped: SomeTasks.describe("Dependents that another step's failure would still keep from running."),
  refusal: z
    .object({
      message: z.string(),
      cause: NamedTask.nullable().describe("The step to retry instead, or the newer task."),
      canForce: z.boolean().describe("If true, `renewed` is what `force` would run."),
    })
    .nullable()
    .describe("Why the retry would get a 409."),
  isWhole: z
    .boolean()
    .describe(
      "False if over 2,000 tasks or 20,000 dependencies lie downstream: the counts are then too low.",
    ),
});
export type RetryPreview = z.output<typeof RetryPreview>;
