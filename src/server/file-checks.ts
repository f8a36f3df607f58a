// A task may come to name only a manifest that is whole. Asking also keeps its files from the collector
// until the task does.
import { filesMissing } from "../files/file-store.ts";
import { type FinishRequest, Problem } from "../protocol/index.ts";
import type { Call } from "./call.ts";

async function checkWhole({ services }: Call, pool: string, manifest: string): Promise<void> {
  if ((await services.files.missing(pool, manifest)).length > 0) throw filesMissing(manifest);
}

export async function checkInputs(call: Call, pool: string, tasks: { inputs?: string }[]): Promise<void> {
  for (const manifest of new Set(tasks.flatMap(({ inputs }) => inputs ?? [])))
    await checkWhole(call, pool, manifest);
}

/** An attempt whose files are not there becomes a `bot_error`, so that no dependent starts without them. */
export async function checkReportedFiles(call: Call, pool: string, report: FinishRequest): Promise<void> {
  try {
    if (report.files) await checkWhole(call, pool, report.files);
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    // This server cannot tell, and the bot has just been told that they are whole.
    if (error.code === "files_unavailable") return;
    if (error.status === 503) throw error;
    report.files = undefined;
    report.outcome = "bot_error";
    report.result = JSON.stringify({ error: `Its files were not kept. ${error.detail}` });
  }
}
