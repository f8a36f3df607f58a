import { z } from "zod";
import { listOf, readBy } from "./fields.ts";
import { FILE_LIMITS } from "./file-limits.ts";
import { readCaches, readHash, readOutputGlob } from "./file-names.ts";

export const hash = readBy(readHash, { type: "string", pattern: "^[0-9a-f]{64}$" });

/** Of a task request. All are optional, so a task without files pays nothing for them. */
export const fileRequestFields = {
  inputs: hash.optional().describe("The hash of an uploaded manifest: the files that the task starts with."),
  outputs: listOf(readBy(readOutputGlob, { type: "string" }), FILE_LIMITS.outputs)
    .optional()
    .describe("Globs of the files and folders to keep when the command ends. `!` before one leaves it out."),
  caches: readBy(readCaches, {
    type: "object",
    maxProperties: FILE_LIMITS.caches,
    additionalProperties: { type: "string" },
  })
    .optional()
    .describe("Folders that a bot keeps between tasks: a name, and its path in the task's directory."),
};

/** Of a finish. */
export const fileReportFields = {
  files: hash.optional().describe("The hash of an uploaded manifest: the files that the attempt leaves."),
};

const outputs = z.array(z.string());
const caches = z.record(z.string(), z.string());

/** Of a task as it is shown. */
export const fileViewFields = {
  inputs: z.string().nullable().optional().describe("A manifest's hash. Left out where the payload is."),
  outputs,
  caches,
  files: z.string().nullable().describe("The hash of the manifest of what its last attempt left."),
};

/** Of a delivery. Each is left out when the task has none. */
export const fileDeliveryFields = {
  inputs: z.string().optional().describe("The hash of the manifest of the files to start with."),
  outputs: outputs.optional().describe("Globs of the files to upload when the command ends."),
  caches: caches.optional().describe("Folders to keep between tasks, by name."),
};

/** Of each of a delivery's dependencies. */
export const fileDependencyFields = {
  files: z.string().optional().describe("The hash of the manifest of its outputs, if it left any."),
};
