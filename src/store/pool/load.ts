// Reads a pool's live state into a new leader, a call at a time.
import type { Table } from "../../core/changes.ts";
import type { Pool } from "../../core/pool.ts";
import { beginRestore, restoreRecord, restoreTask } from "../../core/restore.ts";
import { subjectOf, type Task } from "../../core/tasks/task.ts";
import type { Command } from "../link.ts";
import { chunksOf, FIELDS_AT_ONCE, type Reads, type StoredTask, type Values } from "./reads.ts";

const SCANS_TRIED = 5;

/** A scan that a failover interrupts misses fields without an error, so they are counted. */
async function readHash(reads: Reads, key: string): Promise<Map<string, string>> {
  for (let scan = 0; scan < SCANS_TRIED; scan++) {
    const fields = new Map<string, string>();
    let [cursor, count] = ["0", 16];
    do {
      const [[next, pairs], size] = (await reads.read(
        ["HSCAN", key, cursor, "COUNT", String(count)],
        ["HLEN", key],
      )) as [[string, string[]], number];
      let bytes = 1;
      for (let at = 0; at < pairs.length; at += 2) {
        fields.set(pairs[at]!, pairs[at + 1]!);
        bytes += pairs[at + 1]!.length;
      }
      // Records differ in size by far, so each step is sized by the last.
      count = Math.ceil(Math.min(count * 8, FIELDS_AT_ONCE, (count * 1_000_000) / bytes));
      cursor = next;
      if (cursor === "0" && fields.size === size) return fields;
    } while (cursor !== "0");
  }
  throw new Error(`Redis gave only a part of ${key}.`);
}

/** The ids in the queues' sorted sets, about a call's worth at a time. */
async function* queuedIds(
  reads: Reads,
  hashes: string[],
): AsyncGenerator<[id: string, queue: { queue: string }][]> {
  for (const some of chunksOf(hashes)) {
    const sizes = (await reads.read(...some.map((hash) => ["ZCARD", reads.keys.queue(hash)]))) as number[];
    let [ranges, places, count]: [Command[], { queue: string }[], number] = [[], [], 0];
    const take = async (): Promise<[string, { queue: string }][]> => {
      const [replies, owners] = [(await reads.read(...ranges)) as string[][], places];
      [ranges, places, count] = [[], [], 0];
      return replies.flatMap((ids, at) => ids.map((id): [string, { queue: string }] => [id, owners[at]!]));
    };
    for (const [at, queue] of some.entries()) {
      for (let from = 0; from < sizes[at]!; from += FIELDS_AT_ONCE) {
        ranges.push(["ZRANGE", reads.keys.queue(queue), String(from), String(from + FIELDS_AT_ONCE - 1)]);
        places.push({ queue });
        count += Math.min(sizes[at]! - from, FIELDS_AT_ONCE);
        if (count >= FIELDS_AT_ONCE) yield await take();
      }
    }
    if (count > 0) yield await take();
  }
}

/**
 * Returns the tasks that have a progress record, which `resume` must see. What cannot be restored is left in
 * Redis as it is, and given to `setAside`.
 */
export async function loadPool(
  pool: Pool,
  reads: Reads,
  setAside: (subject: string, error: unknown) => void,
): Promise<Task[]> {
  const withProgress: Task[] = [];
  const restoreAll = async (found: [string, StoredTask["progress"]][]): Promise<void> => {
    const requests: Values = await reads.fields(
      reads.keys.requests,
      found.map(([id]) => id),
    );
    for await (const tasks of reads.decode(
      found.map(([id, progress], at) => ({ id, request: requests[at]!, progress })),
    )) {
      for (const task of tasks) {
        try {
          restoreTask(pool, task);
          if (task.stored === "progress") withProgress.push(task);
        } catch (error) {
          setAside(subjectOf(task), error);
        }
      }
    }
  };

  beginRestore(pool);
  for (const some of chunksOf([...(await readHash(reads, reads.keys.records))])) {
    for (const [field, text] of some) {
      const at = field.indexOf(" ");
      try {
        restoreRecord(pool, field.slice(0, at) as Table, field.slice(at + 1), JSON.parse(text));
      } catch (error) {
        setAside(field, error);
      }
    }
    // An empty call lets other requests in, and shows that this leader is alive.
    if (some.length === FIELDS_AT_ONCE) await reads.read();
  }
  const progress = await readHash(reads, reads.keys.progress);
  for (const some of chunksOf([...progress])) await restoreAll(some);
  const hashes = pool.queues.all().map(({ hash }) => hash);
  let restoring: Promise<void> | undefined;
  for await (const some of queuedIds(reads, hashes)) {
    // The next ids are read in the same call as these tasks.
    await restoring;
    restoring = restoreAll(some.filter(([id]) => !progress.has(id)));
    restoring.catch(() => {});
  }
  await restoring;
  return withProgress;
}
