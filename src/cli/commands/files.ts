import { isFinal } from "../../client/output-follow.ts";
import type { TaskFile } from "../../protocol/index.ts";
import { isFile } from "../../tree/entry.ts";
import { fetchFiles } from "../../tree/fetch-files.ts";
import { bytesIn } from "../../tree/pack.ts";
import { plural } from "../printing/format.ts";
import { printList } from "../printing/listing.ts";
import { openClient, openPatientClient } from "../connecting/server-address.ts";
import { exitCodeOfSignal } from "../process/exit-codes.ts";
import { onEndSignals } from "../process/signals.ts";
import { printTable } from "../printing/table.ts";
import { printNotice } from "../printing/terminal.ts";
import { formatBytes, withProgress } from "../printing/transfer-progress.ts";

function kindOf({ type, executable, log }: TaskFile): string {
  if (log) return "whole log";
  return executable ? "executable" : type;
}

function printFiles(items: TaskFile[]): void {
  printTable(items, {
    SIZE: ({ type, size }) => (type === "file" ? formatBytes(size) : null),
    KIND: kindOf,
    PATH: ({ path, link }) => (link === null ? path : `${path} -> ${link}`),
  });
}

async function fetchTo(id: string, directory: string): Promise<void> {
  const client = openPatientClient(printNotice);
  const { files, pool, state } = await client.getTask(id);
  if (!files && !isFinal(state))
    throw new Error(`${id} is ${state}, and has no files yet: wait for it to end.`);
  if (!files) return printNotice("No files.");

  // Stopping by the signal's own means would leave a part of a file behind.
  const stop = new AbortController();
  onEndSignals(
    (signal) => stop.abort(signal),
    (signal) => process.exit(exitCodeOfSignal(signal)),
  );
  try {
    const entries = await withProgress(false, (onProgress) =>
      fetchFiles(files, directory, { client, pool, onProgress, signal: stop.signal }),
    );
    const size = formatBytes(bytesIn(entries.filter(isFile)));
    printNotice(`${directory} has the task's ${plural(entries.length, "file")} (${size}).`);
  } catch (error) {
    if (!stop.signal.aborted) throw error;
    process.exitCode = exitCodeOfSignal(stop.signal.reason as NodeJS.Signals);
  }
}

export function files(id: string, options: { to?: string; json?: boolean }): Promise<void> {
  if (options.to !== undefined) return fetchTo(id, options.to);
  const client = openClient();
  return printList("files", options, (page) => client.listFiles(id, page), printFiles);
}
