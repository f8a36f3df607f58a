// The server's words for a passing failure are advice to a program. These are for a person.
import { hasCode, MusterError } from "../../client/error.ts";
import { isPassing, wasNotApplied } from "../../client/retry.ts";

const CAUSES: Record<string, string> = {
  store_unavailable: "The server runs, but Redis does not answer it.",
  shutting_down: "The server is shutting down.",
  overloaded: "The server has too much to do.",
};

export const causeOf = (error: Error): string =>
  (error instanceof MusterError && CAUSES[error.code]) || error.message;

export function whyChangeFailed(error: Error): string {
  if (!isPassing(error)) return error.message;
  const outcome = wasNotApplied(error)
    ? "Nothing was changed."
    : "The change may have been made: look before you try again.";
  return `${causeOf(error)} ${outcome}`;
}

/** Catches the failure to read what has been erased since it was named. */
export function ifKept(error: unknown): undefined {
  if (!hasCode(error, "not_found")) throw error;
}
