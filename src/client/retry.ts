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

/** Whether the same request may fare better later. */
export const isPassing = (error: unknown): error is MusterError =>
  error instanceof MusterError && [0, 408, 500, 502, 503, 504].includes(error.status);

/** Whether the request is known to have had no effect. */
export const wasNotApplied = (error: MusterError): boolean =>
  ["shutting_down", "store_full", "overloaded"].includes(error.code) ||
  ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN"].includes(systemCode(error.cause) ?? "");

/** Spread at random, so that a fleet does not return all at once. */
export function retryDelayMs(failures: number, error?: MusterError): number {
  const backoff = Math.min(FIRST_DELAY_MS * 2 ** failures, LONGEST_DELAY_MS);
  // The first repeat is quick whatever was asked: behind a balancer it goes to another server.
  const asked = failures > 0 ? (error?.retryAfterSecs ?? 0) * 1000 : 0;
  return asked + backoff * (0.5 + Math.random() / 2);
}
