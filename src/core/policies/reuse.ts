// A task with `reuse` is not run if a kept one ran with the same needs and payload, and succeeded. Only a real
// run is offered, so a result is served for no longer than that run is kept.
import { entryOf } from "../collections/multimap.ts";
import { digestOf } from "../digest.ts";
import type { Pool } from "../pool.ts";
import { endTask } from "../tasks/end.ts";
import { advance } from "../tasks/queueing.ts";
import { fallbackOf, note, subjectOf, type Task, type TaskNotes, type TaskOptions } from "../tasks/task.ts";
import { textField } from "../tasks/texts.ts";
import type { Policy } from "./policy.ts";

/** The name under which the archive holds a long result that has been read. */
export const resultRecord = (task: string): string => `text ${textField(task, "result")}`;

type Reusing = { options: Readonly<TaskOptions>; notes?: Readonly<TaskNotes> };

/** The outputs of its dependencies are part of what a step runs on. Their order is not: no two may differ on a path. */
function withFiles(digest: string | undefined, { notes }: Reusing): string | undefined {
  const files = notes?.dependencyFiles;
  return digest === undefined || !files
    ? digest
    : digestOf(digest + [...new Set(Object.values(files))].sort().join());
}

const digestsOf = (task: Reusing): string[] =>
  [task.options, ...(task.options.fallbacks ?? [])].flatMap(({ reuse }) => withFiles(reuse, task) ?? []);

/** Of the step that it ran. */
const digestOfRun = (task: Task): string | undefined =>
  withFiles((fallbackOf(task) ?? task.options).reuse, task);

export class Reuse implements Policy {
  /** For each kept run, the digest of what it ran. */
  readonly table = "reusable";
  readonly #pool: Pool;
  /** The kept runs of each digest, in the order of their ids. */
  readonly #runs = new Map<string, string[]>();

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  /** The latest run that a task could take its result from, by any of its steps. */
  sourceFor(task: Reusing): string | undefined {
    if (task.options.reuse === undefined) return undefined;
    for (const digest of digestsOf(task)) {
      const source = this.#runs.get(digest)?.at(-1);
      if (source !== undefined) return source;
    }
    return undefined;
  }

  blocks(task: Task): boolean {
    return task.queuedAt === 0 && (this.endsWithEarlierResult(task) || this.sourceFor(task) !== undefined);
  }

  /** Returns whether it did. If the result must be read first, this is called again once it has been. */
  endsWithEarlierResult(task: Task): boolean {
    const pool = this.#pool;
    const id = task.attempts.length === 0 ? this.sourceFor(task) : undefined;
    if (id === undefined) return false;
    const source = pool.find(id);
    const result =
      typeof source?.result === "number" ? pool.archive.records.get(resultRecord(id)) : source?.result;
    if (!source || (result === undefined && source.result !== undefined)) {
      pool.chores.afterReading.push({
        task: id,
        subject: subjectOf(task),
        run: () => this.#tryAgain(task, id),
      });
      return false;
    }
    note(task, { reusedFrom: id, resultDropped: source.notes.resultDropped });
    pool.policies.files.setFiles(task, source.notes.files);
    endTask(pool, task, "succeeded", "reused", result as string | undefined);
    return true;
  }

  ended(task: Task): void {
    const digest = digestOfRun(task);
    if (digest === undefined || task.state !== "succeeded" || task.notes.reusedFrom !== undefined) return;
    this.restoreRecord(task.id, digest);
    this.#pool.changes.save("reusable", task.id, digest);
  }

  erased(task: Task): void {
    const digest = digestOfRun(task);
    if (digest !== undefined) this.#withdraw(task.id, digest);
  }

  restoreRecord(id: string, digest: string): void {
    const runs = entryOf(this.#runs, digest, (): string[] => []);
    runs.push(id);
    if (runs.length > 1 && runs.at(-2)! > id) runs.sort();
  }

  #withdraw(id: string, digest: string): void {
    const runs = this.#runs.get(digest);
    if (!runs?.includes(id)) return;
    runs.splice(runs.indexOf(id), 1);
    if (runs.length === 0) this.#runs.delete(digest);
    this.#pool.changes.delete("reusable", id);
  }

  #tryAgain(task: Task, source: string): void {
    const { state } = task;
    // A record that could not be read must not keep its would-be reusers waiting.
    if (!this.#pool.find(source)) for (const digest of digestsOf(task)) this.#withdraw(source, digest);
    if (state === "blocked") advance(this.#pool, task);
    else if (state === "queued") this.endsWithEarlierResult(task);
  }
}
