// An idempotency key is remembered, in the archive, for as long as any task of its request is kept.
import { Problem, type TaskState } from "../../protocol/index.ts";
import { quote } from "../insight/words.ts";
import type { Pool } from "../pool.ts";
import type { Task } from "./task.ts";

export interface Remembered {
  fingerprint: string;
  ids: string[];
  /** How many erasures of tasks are still to be counted. */
  kept: number;
  /** How those of a batch's tasks had ended that are no longer kept. */
  erased?: Record<string, TaskState>;
}

export const idempotencyRecord = (key: string): string => `idempotency ${key}`;

export const keysOf = ({ options, notes }: Task): string[] =>
  [options.idempotencyKey, notes.batchKey].filter((key) => key !== undefined);

export const rememberedAs = (pool: Pool, key: string): Remembered | undefined =>
  pool.archive.records.get(idempotencyRecord(key)) as Remembered | undefined;

/** What an earlier request with this key made. It must have been the same request. */
export function earlierRequest(pool: Pool, key: string, fingerprint: string): Remembered | undefined {
  const earlier = rememberedAs(pool, key);
  if (!earlier || earlier.fingerprint === fingerprint) return earlier;
  throw new Problem(
    "idempotency_conflict",
    `The idempotencyKey ${quote(key)} was used for a different request: repeat that request exactly, or use a new key.`,
  );
}

export function remember(pool: Pool, key: string, request: Remembered): void {
  pool.archive.save(idempotencyRecord(key), request);
}

export const statesOf = (pool: Pool, { ids, erased }: Remembered): TaskState[] =>
  ids.map((id) => pool.find(id)?.state ?? erased?.[id] ?? "canceled");

export function forgetKeysOf(pool: Pool, task: Task): void {
  for (const key of keysOf(task)) {
    const request = rememberedAs(pool, key);
    if (!request) continue;
    (request.erased ??= {})[task.id] = task.state;
    pool.archive.save(idempotencyRecord(key), --request.kept > 0 ? request : undefined);
  }
}
