import {
  dropAllOutput,
  expendableKey,
  HEAD_BYTES,
  outputKey,
  positionOf,
  RING_BYTES,
} from "../records/output.ts";
import { pool, settings } from "../records/pool.ts";
import { lastAttempt, type Output, saveTask, tasks, wakeWatchers } from "../records/task.ts";
import { mayContinue, spend, spendBytes } from "../storage/budget.ts";
import { isMemoryTight } from "../storage/memory.ts";
import { list } from "../storage/redis.ts";
import { find } from "../storage/table.ts";
import { defer } from "../storage/writes.ts";
import type { Refusal, Writes } from "../wire/writes.ts";

const KEPT_BYTES = HEAD_BYTES + RING_BYTES;

let evicted = 0;

/** Drops old tasks' output until the pool may hold this many more bytes. Returns whether it now may. */
export function makeRoomForOutput(bytes: number): boolean {
  while (pool.outputBytes + bytes > settings.policy.maxOutputBytes) {
    const id = mayContinue() ? list("ZRANGE", expendableKey, evicted, evicted)[0] : undefined;
    if (id === undefined) return false;
    evicted++;
    spend(1);
    const task = find(tasks, id);
    if (task !== undefined) {
      dropAllOutput(task);
      saveTask(task);
    }
  }
  return true;
}

function store(key: string, output: Output, bytes: string): void {
  const start = output.size;
  const end = start + bytes.length;
  let offset = start;
  while (offset < end) {
    const position = positionOf(offset);
    const length = Math.min(end - offset, KEPT_BYTES - position);
    defer("SETRANGE", key, position, string.sub(bytes, offset - start + 1, offset - start + length));
    offset += length;
  }
  if (output.headEnd === start) output.headEnd = Math.max(start, Math.min(end, HEAD_BYTES));
  if (end > KEPT_BYTES) output.tailFrom = Math.max(output.tailFrom, end - RING_BYTES);
  output.size = end;
}

function skipTo(output: Output, offset: number): void {
  output.size = offset;
  output.tailFrom = offset;
}

/** Taken for as long as a finish would be, so that a bot which was cut off can still send its log. */
export function appendOutput(input: Writes["appendOutput"][0], sent = ""): { offset: number } | Refusal {
  const task = find(tasks, input.task);
  const attempt = task === undefined ? undefined : lastAttempt(task);
  if (task === undefined || attempt?.secret !== input.secret) return { refused: "lease_lost" };
  const output = attempt.notes.output ?? { size: 0, headEnd: 0, tailFrom: 0, stored: 0 };
  const offset = input.offset ?? output.size;
  if (sent !== "" && offset + sent.length <= output.size) return { offset: output.size };
  const open = task.state === "running" || (task.endedAt === undefined && attempt.notes.unreported);
  if (!open) return { refused: "lease_lost" };
  if (offset > output.size && !input.skip) return { refused: "output_gap", subject: output.size };

  if (offset > output.size) skipTo(output, offset);
  const bytes = string.sub(sent, output.size - offset + 1);
  const end = output.size + bytes.length;
  const growth = Math.min(end, KEPT_BYTES) - output.stored;
  spendBytes(bytes.length);
  if (bytes !== "") {
    if (growth > 0 && (isMemoryTight() || !makeRoomForOutput(growth))) skipTo(output, end);
    else {
      store(outputKey(task.id, task.attempts.length), output, bytes);
      output.stored += growth;
      pool.outputBytes += growth;
    }
  }
  attempt.notes.output = output;
  wakeWatchers(task);
  saveTask(task);
  return { offset: output.size };
}
