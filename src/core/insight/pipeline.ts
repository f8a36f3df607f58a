// A pipeline's steps as users see them.
import { formatTaskId, type Pipeline } from "../../protocol/index.ts";
import type { Sliced } from "../collections/sliced.ts";
import { compareText } from "../collections/sorted-list.ts";
import type { Pool } from "../pool.ts";
import type { Task } from "../tasks/task.ts";
import { hasFailed, latestVersion } from "../tasks/versions.ts";
import { namedTask } from "../tasks/view.ts";

/** It goes by the versions that the task depended on, since the one that failed may have been retried. */
function causeOfCancel(pool: Pool, task: Task, known: Map<Task, Task | undefined>): Task | undefined {
  if (task.notes.reason !== "dependency_failed") return undefined;
  if (!known.has(task)) {
    const failed = task.options.dependsOn?.flatMap((id) => pool.find(id) ?? []).find(hasFailed);
    known.set(task, failed && (causeOfCancel(pool, failed, known) ?? failed));
  }
  return known.get(task);
}

/** `firsts` are the first version of each step. The archive must have the later ones. */
export function* describePipeline(pool: Pool, own: Task, firsts: Task[], isWhole: boolean): Sliced<Pipeline> {
  const stepOf = new Map<string, string>();
  const histories: Task[][] = [];
  for (const first of firsts.sort((left, right) => compareText(left.id, right.id))) {
    const latest = formatTaskId(pool.name, latestVersion(pool, first.id)!.id);
    const versions: Task[] = [];
    for (let each: Task | undefined = first; each; each = pool.find(each.notes.retriedAs ?? "")) {
      versions.push(each);
      stepOf.set(each.id, latest);
    }
    histories.push(versions);
  }
  const causes = new Map<Task, Task | undefined>();
  const steps: Pipeline["steps"] = [];
  for (const versions of histories) {
    const task = versions.at(-1)!;
    steps.push({
      ...namedTask(pool.name, task),
      reason: task.notes.reason ?? null,
      allowFailure: task.options.allowFailure ?? false,
      version: versions.length,
      dependsOn: [...new Set(task.options.dependsOn?.flatMap((id) => stepOf.get(id) ?? []))],
      canceledBy: stepOf.get(causeOfCancel(pool, task, causes)?.id ?? "") ?? null,
    });
    yield;
  }
  return { step: formatTaskId(pool.name, own.id), steps, isWhole };
}
