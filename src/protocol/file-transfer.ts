import { z } from "zod";
import { count, fields, listOf, pageOf, readBy } from "./fields.ts";
import { FILE_LIMITS } from "./file-limits.ts";
import { hash } from "./files.ts";
import { Invalid } from "./invalid.ts";
import { query } from "./query.ts";

export const CheckManifestReply = z.object({
  missing: z.array(z.string()).describe("The hashes to upload before asking again. Empty once it is whole."),
});
export type CheckManifestReply = z.output<typeof CheckManifestReply>;

export const DownloadRequest = fields({
  chunks: listOf(hash, FILE_LIMITS.packChunks, 1).describe(
    "Of the manifest: its root, pages or files' chunks.",
  ),
  verify: z
    .boolean()
    .default(false)
    .describe(
      "After a reply that failed its hashes: check the stored chunks, and drop those that are damaged.",
    ),
});
export type DownloadInput = z.input<typeof DownloadRequest>;

export const TaskFile = z.object({
  path: z.string(),
  type: z.enum(["file", "link", "directory"]),
  size: count,
  executable: z.boolean(),
  link: z.string().nullable().describe("Where a link leads."),
  log: z.boolean().describe("True for the attempt's whole log, which dependents do not get."),
});
export type TaskFile = z.output<typeof TaskFile>;

export const TaskFilePage = pageOf(TaskFile);
export type TaskFilePage = z.output<typeof TaskFilePage>;

/** Not trimmed, since a file's name may start or end with a space. */
function readFilePath(input: unknown): string {
  if (typeof input !== "string") throw new Invalid("is given more than once: keep one");
  return input;
}

export const ReadFileQuery = query({
  path: readBy(readFilePath, { type: "string" }).describe("The file's path, as it is listed."),
});
