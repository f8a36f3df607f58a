// What is remembered of placements: the pool's latest, each queue's latest, and how long tasks waited.
import { keyPrefix, now } from "../storage/call.ts";
import { writeAll } from "../storage/redis.ts";
import { defer } from "../storage/writes.ts";
import { waitBucket } from "../../rules/wait-buckets.ts";
import type { Placement } from "../wire/reads.ts";
import type { Writes } from "../wire/writes.ts";
import { pool } from "./pool.ts";
import { type Queue, samplesKey } from "./queue.ts";
import type { Task } from "./task.ts";

export const HISTORY_LENGTH = 1000;
export const SAMPLES_LENGTH = 50;
export const historyKey = `${keyPrefix}history`;
export const dryRunsKey = `${keyPrefix}dry-runs`;

const LAYOUT = "<ddssdd";

const placed: string[] = [];
const placedByQueue = new LuaMap<Queue, string[]>();

function packPlacement(task: string, bot: string, queuedMs: number, lengthAtEnqueue: number): string {
  pool.placements++;
  return struct.pack(LAYOUT, pool.placements, now, task, bot, queuedMs, lengthAtEnqueue);
}

export function unpackPlacement(packed: string): Placement {
  const [sequence, at, task, bot, queuedMs, lengthAtEnqueue] = struct.unpack<
    [number, number, string, string, number, number]
  >(LAYOUT, packed);
  return { sequence, at, task, bot: bot === "" ? undefined : bot, queuedMs, lengthAtEnqueue };
}

export function recordPlacement(task: Task, queue: Queue, bot: string): void {
  const queuedMs = Math.max(now - task.queuedAt, 0);
  const packed = packPlacement(task.id, bot, queuedMs, task.lengthAtEnqueue);
  placed.push(packed);
  const samples = placedByQueue.get(queue);
  if (samples === undefined) placedByQueue.set(queue, [packed]);
  else samples.push(packed);

  const { waits } = pool.minute;
  const bucket = waitBucket(queuedMs);
  waits.set(bucket, (waits.get(bucket) ?? 0) + 1);
}

export function recordDryRun({ id, bot }: Writes["recordDryRun"][0]): object {
  defer("LPUSH", dryRunsKey, packPlacement(id, bot ?? "", 0, 0));
  defer("LTRIM", dryRunsKey, 0, HISTORY_LENGTH - 1);
  return {};
}

/** Call it before the queues are flushed: it counts their samples. */
export function flushHistory(): void {
  if (placed.length === 0) return;
  writeAll("LPUSH", historyKey, placed);
  redis.call("LTRIM", historyKey, 0, HISTORY_LENGTH - 1);
  for (const [queue, samples] of placedByQueue) {
    const key = samplesKey(queue.hash);
    const latest = samples.length > SAMPLES_LENGTH ? samples.slice(-SAMPLES_LENGTH) : samples;
    writeAll("LPUSH", key, latest);
    queue.samples += latest.length;
    if (queue.samples >= SAMPLES_LENGTH * 2) {
      redis.call("LTRIM", key, 0, SAMPLES_LENGTH - 1);
      queue.samples = SAMPLES_LENGTH;
    }
  }
}
