import { createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { DEFAULT_POOL } from "../../protocol/limits.ts";
import { momentParam } from "../../protocol/moment.ts";
import { parse } from "../../protocol/parse.ts";
import { type Line, readHistory } from "../../simulator/index.ts";
import { openClient } from "../connecting/server-address.ts";
import { printNotice } from "../printing/terminal.ts";

export interface HistoryOptions {
  pool?: string;
  since?: string;
}

export function fetchHistory({ pool, since }: HistoryOptions): Promise<Line[]> {
  const from = parse(momentParam, since, "--since");
  return readHistory(openClient(), {
    pool,
    sinceSecs: from === undefined ? undefined : (Date.now() - from) / 1000,
  });
}

function* inChunks(lines: object[]): Generator<string> {
  for (let at = 0; at < lines.length; at += 1000)
    yield lines.slice(at, at + 1000).reduce<string>((text, line) => `${text}${JSON.stringify(line)}\n`, "");
}

/** To standard output, if there is no file. */
export async function writeLines(file: string | undefined, lines: object[]): Promise<void> {
  if (file === undefined || file === "-") return pipeline(inChunks(lines), process.stdout, { end: false });
  await pipeline(inChunks(lines), createWriteStream(file)).catch((cause: Error) => {
    throw new Error(`Cannot write ${file} (${cause.message}).`, { cause });
  });
}

export async function exportHistory(options: HistoryOptions & { out?: string }): Promise<void> {
  const lines = await fetchHistory(options);
  await writeLines(options.out, lines);
  if (!lines.some((line) => "atSecs" in line))
    printNotice(`The pool "${options.pool ?? DEFAULT_POOL}" keeps no task that ran in that time.`);
}
