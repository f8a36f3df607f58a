// An attempt's output is one string: its first bytes, then a ring that holds the latest.
import { keyPrefix, now } from "../storage/call.ts";
import { deleteKey, scoresOf } from "../storage/writes.ts";
import { pool } from "./pool.ts";
import type { Task } from "./task.ts";

export const HEAD_BYTES = 1_048_576;
export const RING_BYTES = 3_145_728;

/** Final tasks that have output, oldest first, with every success before any other. */
export const expendableKey = `${keyPrefix}expendable`;
const AFTER_ALL_SUCCESSES = 1e15;

export function outputKey(task: string, attempt: number): string {
  return `${keyPrefix}output:${task}:${attempt}`;
}

/** Where in the string a byte of the output lies. */
export function positionOf(offset: number): number {
  if (offset < HEAD_BYTES) return offset;
  return offset - Math.floor((offset - HEAD_BYTES) / RING_BYTES) * RING_BYTES;
}

/** Frees the bytes of one attempt. Its size is remembered, so that readers are told what is missing. */
export function dropOutput(task: Task, attempt: number): void {
  const { output } = task.attempts[attempt - 1]!.notes;
  if (output === undefined || output.stored === 0) return;
  deleteKey(outputKey(task.id, attempt));
  pool.outputBytes -= output.stored;
  output.stored = 0;
  output.headEnd = 0;
  output.tailFrom = output.size;
}

function hasOutput(task: Task): boolean {
  for (const attempt of task.attempts) if (attempt.notes.output !== undefined) return true;
  return false;
}

export function dropAllOutput(task: Task): void {
  if (!hasOutput(task)) return;
  for (const attempt of $range(1, task.attempts.length)) dropOutput(task, attempt);
  scoresOf(expendableKey).set(task.id, false);
}

export function markOutputExpendable(task: Task): void {
  if (pool.outputBytes === 0 || !hasOutput(task)) return;
  scoresOf(expendableKey).set(task.id, task.state === "succeeded" ? now : now + AFTER_ALL_SUCCESSES);
}
