// Moves the tasks, oldest first, and writes the records that follow from them.
import { entryOf } from "../../../core/collections/multimap.ts";
import type { HolderRecord } from "../../../core/policies/concurrency.ts";
import { firstHolderOf, isUnderSupersedingKey, type KeyRecord } from "../../../core/policies/rollbacks.ts";
import { queueNumber } from "../../../core/queues/queue-number.ts";
import { bytesOfTask } from "../../../core/sizes.ts";
import { marksOf } from "../../../core/tasks/filter.ts";
import { hasOutput } from "../../../core/tasks/output.ts";
import { pageNameOf } from "../../../core/tasks/pages.ts";
import { fallbackOf, type Task } from "../../../core/tasks/task.ts";
import { hasFailed } from "../../../core/tasks/versions.ts";
import { chunksBySize } from "../../pool/reads.ts";
import { type Migration, Step } from "../migration.ts";
import { convertTask, movingTexts, neededTexts } from "./convert-task.ts";
import { decodeOldTask, type OldTask, unpack } from "./layouts.ts";

const SLOTS = Array.from({ length: 128 }, (_, slot) => slot.toString(16).padStart(2, "0"));
const PAGES_AT_ONCE = 7;
const TEXT_AT_ONCE = 600_000;

interface OldHolder {
  limit: number;
  ticket: number;
  admitted?: true;
  started?: true;
}

/** What an earlier step wrote, by table and name. */
async function storedRecords<Value>({ leader }: Migration, names: string[]): Promise<Map<string, Value>> {
  const values = await leader.reads.fields(leader.keys.records, names);
  return new Map(values.flatMap((text, at) => (text ? [[names[at]!, JSON.parse(text) as Value]] : [])));
}

/**
 * Whoever has a key keeps it, even ahead of an earlier holder. That cannot deadlock: format 2 let a holder pass
 * another only if none of its tasks waited for anything outside it.
 */
async function saveHolders(migration: Migration, { changes }: Step, tasks: Task[]): Promise<void> {
  const holding = tasks.filter(({ notes, endedAt }) => notes.holder !== undefined && endedAt === undefined);
  const terms = new Map(holding.map(({ notes, options }) => [notes.holder!, options.concurrency!]));
  const ids = [...terms.keys()];
  for (const [at, packed] of (await migration.binaryFields("holders", ids)).entries()) {
    const { limit, ticket, admitted, started } = unpack<OldHolder>(packed!);
    const record: HolderRecord = {
      ...terms.get(ids[at]!)!,
      limit,
      ticket,
      hasKey: admitted,
      hasStarted: started,
    };
    changes.save("holder", ids[at]!, record);
  }
}

/** A retry ranks as its first version, and each superseding key remembers the newest request that started. */
async function saveKeys(migration: Migration, { changes }: Step, tasks: Task[]): Promise<void> {
  const keyed = tasks.filter(({ options }) => options.concurrency);
  const versions = new Map(keyed.map((task) => [task.id, task]));
  const retried = keyed.flatMap(({ options }) => options.retryOf ?? []);
  for await (const some of migration.leader.reads.endedTasks(retried))
    for (const task of some) versions.set(task.id, task);
  for (const task of keyed) {
    const earlier = versions.get(task.options.retryOf ?? "");
    if (earlier && isUnderSupersedingKey(earlier))
      task.options = { ...task.options, firstHolder: firstHolderOf(earlier) };
  }

  const started = keyed.filter((task) => isUnderSupersedingKey(task) && task.attempts.length > 0);
  const nameOf = ({ options }: Task): string => `key ${options.concurrency!.key}`;
  const latest = await storedRecords<KeyRecord>(migration, started.map(nameOf));
  for (const task of started) {
    const record = { firstHolder: firstHolderOf(task), task: task.id };
    if (record.firstHolder < (latest.get(nameOf(task))?.firstHolder ?? "")) continue;
    latest.set(nameOf(task), record);
    changes.save("key", task.options.concurrency!.key, record);
  }
}

/** Old marks were those of all tasks, or stood for any tag. They are made anew from the ended tasks. */
async function savePages(migration: Migration, step: Step, pages: string[], tasks: Task[]): Promise<void> {
  const { keys } = migration.leader;
  const counts = await storedRecords<number>(
    migration,
    pages.map((page) => `page ${page}`),
  );
  for (const page of pages) if (!counts.has(`page ${page}`)) step.unlinked.push(keys.marks(page));
  const byPage = new Map<string, Task[]>();
  for (const task of tasks)
    if (task.endedAt !== undefined) entryOf(byPage, pageNameOf(task.id), (): Task[] => []).push(task);
  for (const [page, ended] of byPage) {
    step.changes.save("page", page, (counts.get(`page ${page}`) ?? 0) + ended.length);
    step.add("SADD", keys.marks(page), marksOf(ended));
  }
}

function saveTask(migration: Migration, step: Step, task: Task, old: OldTask): void {
  const { pool, keys } = migration.leader;
  const { totals } = pool;
  const { changes } = step;
  const { id, state, notes, options } = task;
  changes.tasks.push(task);
  for (const [field] of movingTexts(old)) changes.texts.set(field, undefined);
  if (state === "queued") task.number = queueNumber(pool, task.priority, task.ticket, notes.front);
  for (const attempt of task.attempts) totals.bytes.output += attempt.notes.output?.stored ?? 0;
  if (options.reuse !== undefined) step.unlinked.push(migration.key(`reusable:${options.reuse}`));
  // Only a task that did not succeed still has a list of its dependents.
  if (old.notes.dependents && !hasFailed(task)) step.unlinked.push(keys.dependents(id));
  if (task.endedAt === undefined) return;

  totals.keptEnded++;
  totals.bytes.ended += bytesOfTask(task);
  if (old.notes.untold && hasFailed(task)) changes.save("ending", id, { hasFailed: true });
  if (!hasOutput(task) && task.attempts.some((attempt) => attempt.notes.output))
    changes.expendable.set(task, false);
  if (options.reuse !== undefined && state === "succeeded" && notes.reusedFrom === undefined)
    changes.save("reusable", id, (fallbackOf(task) ?? options).reuse);
}

/** A task that cannot be read stays in the old hash, and keeps no other from opening. */
function readable<Read>({ leader }: Migration, id: string, read: () => Read): Read[] {
  try {
    return [read()];
  } catch (error) {
    leader.setAside(`task ${id}`, error);
    return [];
  }
}

async function moveTasks(
  migration: Migration,
  pages: string[],
  olds: OldTask[],
  isLast: boolean,
): Promise<void> {
  const texts = await migration.leader.reads.texts(olds.flatMap(neededTexts));
  const moved = olds.flatMap((old) =>
    readable(migration, old.id, () => ({ old, task: convertTask(old, texts) })),
  );
  const tasks = moved.map(({ task }) => task);
  const step = new Step();
  await saveHolders(migration, step, tasks);
  await saveKeys(migration, step, tasks);
  await savePages(migration, step, pages, tasks);
  for (const { task, old } of moved) saveTask(migration, step, task, old);
  step.add(
    "HDEL",
    migration.key("tasks"),
    tasks.map(({ id }) => id),
  );
  if (isLast) step.add("ZREM", migration.key("pages"), pages);
  migration.commit(step);
}

export async function migrateTasks(migration: Migration): Promise<void> {
  const { reads } = migration.leader;
  const sizeOf = (old: OldTask): number => neededTexts(old).reduce((sum, [, length]) => sum + length, 0);
  for (;;) {
    const pages = await reads.one<string[]>("ZRANGE", migration.key("pages"), "0", String(PAGES_AT_ONCE - 1));
    if (pages.length === 0) return;
    const ids = pages.flatMap((page) => SLOTS.map((slot) => page + slot));
    const olds = (await migration.binaryFields("tasks", ids)).flatMap((record, at) =>
      record ? readable(migration, ids[at]!, () => decodeOldTask(ids[at]!, record)) : [],
    );
    const parts = olds.length === 0 ? [[]] : [...chunksBySize(olds, sizeOf, TEXT_AT_ONCE)];
    for (const part of parts) await moveTasks(migration, pages, part, part === parts.at(-1));
  }
}
