// Files are kept outside Redis, and the core knows only the hashes of their manifests. It passes a task's outputs on
// to its dependents, and lists every hash that a kept task names, so that no such file is collected.
import type { Pool } from "../pool.ts";
import { saveTask } from "../tasks/state.ts";
import { note, type Task, type TaskNotes } from "../tasks/task.ts";
import type { Policy } from "./policy.ts";

export const manifestsOf = ({ options, notes }: Task): string[] =>
  [options.inputs, notes.files, ...Object.values(notes.dependencyFiles ?? {})].filter(
    (hash) => hash !== undefined,
  );

/** A whole log is among a task's files too, but is not passed on. */
export const outputsOf = ({ options, notes }: Task): string | undefined => options.outputs && notes.files;

export class Files implements Policy {
  /** Each hears of the hashes that tasks come to name while it reads the list. */
  readonly readers = new Set<Set<string>>();
  readonly #pool: Pool;

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  /** Undefined takes away what an earlier attempt left. */
  setFiles(task: Task, files: string | undefined): void {
    const before = task.notes.files;
    if (files === before) return;
    this.#note(task, { files }, files);
    if (before !== undefined && !manifestsOf(task).includes(before)) this.#list(task, before, false);
  }

  /** The dependent keeps the hash, so it has the files even if the dependency is erased. */
  passOn(dependency: string, files: string, dependent: Task): void {
    this.#note(
      dependent,
      { dependencyFiles: { ...dependent.notes.dependencyFiles, [dependency]: files } },
      files,
    );
  }

  submitted(tasks: Task[]): void {
    for (const task of tasks) {
      const { inputs, dependsOn } = task.options;
      if (inputs !== undefined) this.#list(task, inputs, true);
      if (dependsOn?.some((id) => this.#pool.find(id)!.options.outputs))
        task.options = { ...task.options, takesFiles: true };
    }
  }

  starting(task: Task): void {
    this.setFiles(task, undefined);
  }

  erased(task: Task): void {
    for (const hash of manifestsOf(task)) this.#list(task, hash, false);
  }

  #note(task: Task, notes: TaskNotes, hash: string | undefined): void {
    note(task, notes);
    saveTask(this.#pool, task);
    if (hash !== undefined) this.#list(task, hash, true);
  }

  #list({ id }: Task, hash: string, isNamed: boolean): void {
    this.#pool.changes.manifests.set(`${hash} ${id}`, isNamed);
    if (isNamed) for (const reader of this.readers) reader.add(hash);
  }
}
