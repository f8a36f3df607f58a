import type { MusterClient } from "../../client/client.ts";
import type { Task } from "../../protocol/index.ts";
import { type Entry, isLog } from "../../tree/entry.ts";
import { type InputOptions, uploadInputs } from "../../tree/upload-inputs.ts";
import { withProgress } from "../printing/transfer-progress.ts";

/** Uploads files and folders, showing progress, and returns the hash for a task's `inputs`. */
export const sendInputs = (paths: string[], options: InputOptions & { quiet?: boolean }): Promise<string> =>
  withProgress(options.quiet, (onProgress) => uploadInputs(paths, { ...options, onProgress }));

/** Writes under the current directory what the task's own globs match, whatever else its bot has sent. */
export async function bringBackOutputs(
  client: MusterClient,
  { id, files, outputs, pool }: Task,
  { quiet, signal, tell }: { quiet?: boolean; signal: AbortSignal; tell(text: string): void },
): Promise<void> {
  const [{ fetchFiles }, { Globs }] = await Promise.all([
    import("../../tree/fetch-files.ts"),
    import("../../tree/globs.ts"),
  ]);
  const globs = new Globs(outputs);
  const command = `"muster files ${id} --to DIR"`;
  function wants(entry: Entry): boolean {
    if (isLog(entry)) tell(`The output passed 4 MiB. To fetch all of it: ${command}.`);
    return !isLog(entry) && globs.matches(entry.path);
  }
  try {
    await withProgress(quiet, (onProgress) =>
      fetchFiles(files!, ".", { client, pool, signal, onProgress }, wants),
    );
  } catch (cause) {
    if (signal.aborted || outputs.length === 0) return;
    throw new Error(`The outputs were not all written. ${(cause as Error).message} Try ${command}.`, {
      cause,
    });
  }
}
