import { onAbort } from "./abort.ts";
import { MusterError, systemCode } from "./error.ts";

const FIRST_DELAY_MS = 50;
const LONGEST_DELAY_MS = 2000;

/** Resolves early when the signal is aborted. */
export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const timer = setTimeout(wake, ms);
    const stopListening = onAbort(signal, wake);
    function wake(): void {
      clearTimeout(timer);
      stopListening();
      resolve();
    }
  });
}

/** Whether the same request may fare better soon. A full pool or store of files may stay so, and is the caller's to handle. */
export const isPassing = (error: unknown): error is MusterError =>
  error instanceof MusterError &&
  (error.status >= 500 || [0, 408, 429].includes(error.status)) &&
  !["pool_full", "files_full"].includes(error.code);

/** A server with the wrong store of files stays so, but behind a balancer a repeat may reach another. */
export const longestRetrySecs = ({ code }: MusterError): number =>
  code === "files_unavailable" ? 30 : Infinity;

/** Whether the request is known to have had no effect. */
export const wasNotApplied = (error: MusterError): boolean =>
  error.status === 429 ||
  ["shutting_down", "store_full", "overloaded"].includes(error.code) ||
  ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN"].includes(systemCode(error.cause) ?? "");

/** Spread at random, so that a fleet does not return all at once. */
export const retryDelayMs = (failures: number): number =>
  Math.min(FIRST_DELAY_MS * 2 ** failures, LONGEST_DELAY_MS) * (0.5 + Math.random() / 2);

/** A `Retry-After` header, which holds seconds or a date, in seconds. */
export function readRetryAfter(header = ""): number | undefined {
  const secs = Number.isNaN(Number(header)) ? (Date.parse(header) - Date.now()) / 1000 : Number(header);
  return secs > 0 ? secs : undefined;
}

/** The pause that a reply asks for. */
export function askedPauseSecs(failures: number, { status, code, retryAfterSecs = 0 }: MusterError): number {
  // After one server's own 503 the first repeat is quick: behind a balancer it goes to another.
  return failures === 0 && status === 503 && code !== "unexpected_reply" ? 0 : retryAfterSecs;
}
