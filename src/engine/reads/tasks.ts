import { dependentsKey } from "../policies/dependencies.ts";
import { marksKey } from "../records/pages.ts";
import { searchTasks } from "../records/search.ts";
import { type Task, tasks } from "../records/task.ts";
import { readText, type Text } from "../records/texts.ts";
import { mayContinue, spend } from "../storage/budget.ts";
import { list } from "../storage/redis.ts";
import { find, prefetch } from "../storage/table.ts";
import type { Reads } from "../wire/reads.ts";
import type { TaskOptions, TaskView } from "../wire/tasks.ts";
import type { Refusal } from "../wire/writes.ts";

function readIfThere(text: Text | undefined): string | undefined {
  return text === undefined ? undefined : readText(text);
}

function viewOptions(stored: TaskOptions, withPayload: boolean): TaskOptions {
  const options = Object.assign({}, stored) as TaskOptions;
  const { prefer, fallbacks, dependsOn } = stored;
  options.dependsOn = readIfThere(dependsOn);
  if (prefer !== undefined) options.prefer = { digest: prefer.digest, wishes: readText(prefer.wishes) };
  options.fallbacks = fallbacks?.map(({ queue, needs, payload, queueTimeoutMs, waitForBot }) => ({
    queue,
    needs: readText(needs),
    payload: withPayload ? readIfThere(payload) : undefined,
    queueTimeoutMs,
    waitForBot,
  }));
  return options;
}

export function viewTask(task: Task, texts: { payload?: boolean; result?: boolean }): TaskView {
  const { notes } = task;
  spend(1);
  return {
    id: task.id,
    state: task.state,
    reason: notes.reason,
    queue: task.queue,
    step: notes.step ?? 0,
    priority: task.priority,
    front: notes.front !== undefined,
    label: readText(task.label),
    needs: readText(task.needs),
    payload: texts.payload ? readText(task.payload) : undefined,
    result: texts.result ? readIfThere(task.result) : undefined,
    resultDropped: notes.resultDropped,
    options: viewOptions(task.options, texts.payload === true),
    createdAt: task.createdAt,
    queuedAt: task.queuedAt === 0 ? undefined : task.queuedAt,
    endedAt: task.endedAt,
    attempts: task.attempts.map(({ bot, startedAt, endedAt, outcome, notes: { controller } }) => ({
      bot,
      startedAt,
      endedAt,
      outcome,
      controller: controller?.name,
    })),
    cancelRequested: notes.canceling !== undefined,
    reusedFrom: notes.reusedFrom,
    retriedAs: notes.retriedAs,
  };
}

export function readTask({ task: id, payload }: Reads["task"][0]): TaskView | Refusal {
  const task = find(tasks, id);
  return task === undefined ? { refused: "no_task" } : viewTask(task, { payload, result: true });
}

export function readStates({ tasks: ids }: Reads["states"][0]): Reads["states"][1] {
  prefetch(tasks, ids);
  spend(ids.length / 4);
  return { states: ids.map((id) => find(tasks, id)?.state ?? false) };
}

export function listTasks({ filter, limit, before }: Reads["tasks"][0]): Reads["tasks"][1] {
  const items: TaskView[] = [];
  const next = searchTasks(
    filter,
    before,
    (task) => items.push(viewTask(task, {})) < limit && mayContinue(),
    // Tasks leave states, so their marks go stale. Reads run after the call's writes, so this is safe.
    (page) => redis.call("SREM", marksKey(page), filter.state!),
  );
  return { items, next };
}

export function canceledDependents(frontier: Reads["canceledDependents"][0]): Reads["canceledDependents"][1] {
  const step = 200;
  const line = frontier.tasks;
  const seen = new LuaSet<string>();
  const items: TaskView[] = [];
  let at = 0;
  let from = frontier.from;
  do {
    const ids = list("LRANGE", dependentsKey(line[at]!), from, from + step - 1);
    prefetch(tasks, ids);
    spend(1 + ids.length / 4);
    for (const id of ids) {
      const dependent = find(tasks, id);
      from++;
      if (dependent?.notes.reason === "dependency_failed" && !seen.has(id)) {
        seen.add(id);
        line.push(id);
        items.push(viewTask(dependent, { payload: true }));
        if (!mayContinue()) return { items, tasks: line.slice(at), from };
      }
    }
    if (ids.length < step) {
      at++;
      from = 0;
    }
  } while (at < line.length && mayContinue());
  return { items, tasks: line.slice(at), from };
}
