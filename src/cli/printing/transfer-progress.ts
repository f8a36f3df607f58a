import prettyBytes from "pretty-bytes";
import type { Transfer } from "../../tree/transfer.ts";
import { StatusLine } from "./status-line.ts";
import { isTerminal } from "./terminal.ts";

const REDRAW_MS = 200;
/** Less than this is shown only if it turns out to be slow. */
const SHOWN_AT_ONCE_BYTES = 10e6;

export const formatBytes = (bytes: number): string => prettyBytes(bytes, { binary: true });

/** Runs a transfer, which shows on a terminal how far it is. */
export async function withProgress<T>(
  quiet: boolean | undefined,
  transfer: (onProgress: Transfer["onProgress"]) => Promise<T>,
): Promise<T> {
  if (quiet || !isTerminal(process.stderr)) return transfer(undefined);
  const status = new StatusLine();
  let drawn = { stage: "", at: performance.now() };
  return transfer((stage, done, all) => {
    const isNew = stage !== drawn.stage && all >= SHOWN_AT_ONCE_BYTES;
    if (!isNew && performance.now() - drawn.at < REDRAW_MS) return;
    drawn = { stage, at: performance.now() };
    const percent = Math.floor((100 * done) / (all || 1));
    status.show(() => `${stage} files: ${formatBytes(done)} of ${formatBytes(all)} (${percent}%)`, stage);
  }).finally(() => status.clear());
}
