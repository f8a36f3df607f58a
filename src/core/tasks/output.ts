// An attempt's output is one string in Redis: its first bytes, then a ring that holds the latest.
import { Problem } from "../../protocol/index.ts";
import type { Pool } from "../pool.ts";
import { leaseLost } from "../refusals.ts";
import type { Lease } from "./leases.ts";
import { saveTask } from "./state.ts";
import { lastAttempt, note, type Output, type Task } from "./task.ts";

const HEAD_BYTES = 1_048_576;
const RING_BYTES = 3_145_728;
export const KEPT_BYTES = HEAD_BYTES + RING_BYTES;

export const NO_OUTPUT: Readonly<Output> = { size: 0, headEnd: 0, tailFrom: 0, stored: 0 };

export interface Upload extends Lease {
  bytes: Uint8Array;
  offset?: number;
  skip: boolean;
}

/** Where in the string the bytes between two offsets lie: in one piece, or more where they go round. */
export function piecesOf(start: number, end: number): { offset: number; position: number; length: number }[] {
  const pieces = [];
  for (let offset = start; offset < end;) {
    const position = offset < HEAD_BYTES ? offset : HEAD_BYTES + ((offset - HEAD_BYTES) % RING_BYTES);
    const length = Math.min(end - offset, KEPT_BYTES - position);
    pieces.push({ offset, position, length });
    offset += length;
  }
  return pieces;
}

export const hasOutput = (task: Task): boolean =>
  task.attempts.some(({ notes }) => (notes.output?.stored ?? 0) > 0);

/** Frees the bytes of one attempt. Its size is remembered, so that readers are told what is missing. */
function dropOutput(pool: Pool, task: Task, number: number): void {
  const attempt = task.attempts[number - 1]!;
  const { stored, size } = attempt.notes.output ?? NO_OUTPUT;
  if (stored === 0) return;
  pool.changes.output.push({ task: task.id, attempt: number, position: 0 });
  pool.totals.bytes.output -= stored;
  note(attempt, { output: { size, headEnd: 0, tailFrom: size, stored: 0 } });
}

/** The next run's output gets later offsets, so that no follower can take it for more of the same. */
export function dropReleasedOutput(pool: Pool, task: Task): void {
  const number = task.attempts.length;
  const { size } = lastAttempt(task)!.notes.output ?? NO_OUTPUT;
  const { outputFrom } = task.notes;
  if (size > 0)
    note(task, { outputFrom: { ...outputFrom, [number]: (outputFrom?.[number] ?? 0) + size + 1 } });
  dropOutput(pool, task, number);
}

/** For an ended task. Returns whether it had any. */
export function dropAllOutput(pool: Pool, task: Task): boolean {
  if (!hasOutput(task)) return false;
  task.attempts.forEach((_, at) => dropOutput(pool, task, at + 1));
  pool.changes.expendable.set(task, false);
  saveTask(pool, task);
  return true;
}

function store(pool: Pool, task: Task, output: Output, bytes: Uint8Array): void {
  const { changes, totals } = pool;
  const start = output.size;
  const end = start + bytes.length;
  for (const { offset, position, length } of piecesOf(start, end)) {
    const piece = bytes.subarray(offset - start, offset - start + length);
    changes.output.push({ task: task.id, attempt: task.attempts.length, position, bytes: piece });
  }
  changes.bytes += bytes.length;
  totals.bytes.output += Math.min(end, KEPT_BYTES) - output.stored;
  output.stored = Math.min(end, KEPT_BYTES);
  if (output.headEnd === start) output.headEnd = Math.max(start, Math.min(end, HEAD_BYTES));
  if (end > KEPT_BYTES) output.tailFrom = Math.max(output.tailFrom, end - RING_BYTES);
  output.size = end;
}

/** By how much an upload would make the stored output grow, if it is taken. */
export function growthBy(pool: Pool, { id, secret, offset, bytes }: Upload): number {
  const attempt = pool.pages.find(id)?.attempts.at(-1);
  if (attempt?.secret !== secret) return 0;
  const { size, stored } = attempt.notes.output ?? NO_OUTPUT;
  return Math.max(Math.min((offset ?? size) + bytes.length, KEPT_BYTES) - stored, 0);
}

/**
 * Returns where the next upload starts. Bytes for which there is no `room` are dropped. Output is taken for as
 * long as a finish would be, so that a bot which was cut off can still send its log.
 */
export function appendOutput(pool: Pool, upload: Upload, room: number): number {
  const task = pool.find(upload.id);
  const attempt = task && lastAttempt(task);
  if (!task || attempt?.secret !== upload.secret) throw leaseLost();
  const output = { ...(attempt.notes.output ?? NO_OUTPUT) };
  const { offset = output.size, bytes } = upload;
  if (bytes.length > 0 && offset + bytes.length <= output.size) return output.size;
  if (task.state !== "running" && !(task.endedAt === undefined && attempt.notes.unreported))
    throw leaseLost();
  if (offset > output.size && !upload.skip)
    throw new Problem(
      "invalid_request",
      `offset is past the end of the output, which is at ${output.size}: send from there, or add skip=true if those bytes are lost.`,
    );

  const fits = growthBy(pool, upload) <= Math.max(room, 0);
  if (offset > output.size) output.size = output.tailFrom = offset;
  const unseen = bytes.subarray(output.size - offset);
  if (unseen.length > 0 && fits) store(pool, task, output, unseen);
  else if (unseen.length > 0) output.size = output.tailFrom = offset + bytes.length;
  attempt.isKnownToBot = true;
  note(attempt, { output });
  saveTask(pool, task);
  return output.size;
}
