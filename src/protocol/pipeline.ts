import { z } from "zod";
import { count } from "./fields.ts";
import { NamedTask, taskId, TaskReason } from "./task.ts";

export const PipelineStep = NamedTask.extend({
  reason: TaskReason.nullable(),
  allowFailure: z.boolean(),
  version: count.describe("1 for the task that was submitted, 2 for its retry, and so on."),
  dependsOn: z.array(taskId).describe("Steps of this list."),
  canceledBy: taskId.nullable().describe("The step whose failure canceled it, directly or not."),
});
export type PipelineStep = z.output<typeof PipelineStep>;

export const Pipeline = z.object({
  step: taskId.describe("The latest version of the task that was asked about."),
  steps: z.array(PipelineStep).describe("The latest version of each, in the order first submitted."),
  isWhole: z.boolean().describe("False if it was cut short, at 1,000 steps or 20,000 dependencies."),
});
export type Pipeline = z.output<typeof Pipeline>;
