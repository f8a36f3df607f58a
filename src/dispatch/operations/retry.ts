// Makes new tasks from the requests of final ones.
import type { TaskDraft, TaskView } from "../../engine/wire/tasks.ts";
import {
  formatTaskId,
  LIMITS,
  Problem,
  type Ref,
  type RetryReply,
  type RetryRequest,
} from "../../protocol/index.ts";
import { digestOf } from "../digest.ts";
import { entryOf } from "../multimap.ts";
import type { Pool } from "../pool.ts";
import type { Scheduler } from "../scheduler.ts";
import { bytesOf } from "./drafts.ts";
import { storeDrafts } from "./store-drafts.ts";

const TASKS_AT_ONCE = 1000;

const dependenciesOf = (task: TaskView): string[] => task.options.dependsOn?.split(" ") ?? [];

function draftOf({ id, priority, front, label, needs, payload, options }: TaskView): TaskDraft {
  const { concurrency } = options;
  return {
    queue: digestOf(needs),
    priority,
    front: front || undefined,
    label,
    needs,
    payload: payload!,
    options: {
      ...options,
      idempotencyKey: undefined,
      delayMs: undefined,
      reuse: undefined,
      dependsOn: undefined,
      concurrency: concurrency && { ...concurrency, supersede: "none" },
      retryOf: id,
    },
  };
}

/** The task and all that its failure canceled, directly or not, by id. */
async function fallenWith({ channel }: Pool, root: TaskView): Promise<Map<string, TaskView>> {
  const fallen = new Map([[root.id, root]]);
  for (let line = [root.id], from = 0; line.length > 0;) {
    const tasks = line.splice(0, TASKS_AT_ONCE);
    const step = await channel.read("canceledDependents", { tasks, from });
    const found = step.items.filter(({ id }) => !fallen.has(id));
    for (const task of found) fallen.set(task.id, task);
    // A task that an earlier step found has been followed, or is in the line already.
    const toFollow = new Set([...tasks, ...found.map(({ id }) => id)]);
    line = [...step.tasks.filter((id) => toFollow.delete(id)), ...line];
    from = line[0] === step.tasks[0] ? step.from : 0;
  }
  // Where an earlier retry renewed a task and it fell again, the later one stands for both.
  for (const task of [...fallen.values()])
    if (task !== root && fallen.has(task.retriedAs ?? "")) fallen.delete(task.id);
  return fallen;
}

/** Each task after those among them that it depends on. */
function inOrder(tasks: Map<string, TaskView>): TaskView[] {
  const waitingFor = new Map<TaskView, number>();
  const dependents = new Map<string, TaskView[]>();
  const ordered: TaskView[] = [];
  for (const task of tasks.values()) {
    const among = dependenciesOf(task).filter((id) => tasks.has(id));
    for (const id of among) entryOf(dependents, id, () => []).push(task);
    if (among.length === 0) ordered.push(task);
    waitingFor.set(task, among.length);
  }
  for (const task of ordered) {
    for (const dependent of dependents.get(task.id) ?? []) {
      waitingFor.set(dependent, waitingFor.get(dependent)! - 1);
      if (waitingFor.get(dependent) === 0) ordered.push(dependent);
    }
  }
  return ordered;
}

/** What now stands for a dependency that is not being renewed: its latest retry, or nothing if it is gone. */
async function latestOf({ channel }: Pool, id: string): Promise<string | undefined> {
  let latest: string | undefined;
  for (let next: string | undefined = id; next !== undefined;) {
    const task: TaskView | undefined = await channel
      .read("situation", { task: next })
      .then(({ task }) => task, ignoreMissing);
    latest = task?.id ?? latest;
    next = task?.state === "succeeded" ? undefined : task?.retriedAs;
  }
  return latest;
}

function ignoreMissing(error: unknown): undefined {
  if (error instanceof Problem && error.code === "not_found") return undefined;
  throw error;
}

/** Submits in as few requests as the limits allow: one, unless there are very many. */
async function renew(pool: Pool, tasks: TaskView[]): Promise<RetryReply["dependents"]> {
  const renewing = new Set(tasks.map(({ id }) => id));
  const outside = new Set(
    tasks
      .slice(1)
      .flatMap(dependenciesOf)
      .filter((id) => !renewing.has(id)),
  );
  const standIns = new Map<string, string | number | undefined>(
    await Promise.all([...outside].map(async (id) => [id, await latestOf(pool, id)] as const)),
  );
  const renewed: RetryReply["dependents"] = [];
  while (renewed.length < tasks.length) {
    const drafts: TaskDraft[] = [];
    let [bytes, links] = [0, 0];
    for (const task of tasks.slice(renewed.length, renewed.length + LIMITS.batchTasks)) {
      if (bytes > LIMITS.bodyBytes || links > LIMITS.batchDependencies) break;
      const draft = draftOf(task);
      const dependsOn =
        task === tasks[0] ? [] : [...new Set(dependenciesOf(task).flatMap((id) => standIns.get(id) ?? []))];
      if (dependsOn.length > 0) draft.dependsOn = dependsOn;
      standIns.set(task.id, drafts.push(draft) - 1);
      bytes += bytesOf([draft]);
      links += dependsOn.length;
    }
    const { ids, states } = await storeDrafts(pool, drafts);
    ids.forEach((id, at) => {
      const old = drafts[at]!.options!.retryOf!;
      standIns.set(old, id);
      renewed.push({
        id: formatTaskId(pool.name, id),
        state: states[at]!,
        retryOf: formatTaskId(pool.name, old),
      });
    });
  }
  return renewed;
}

export async function retryTask(
  scheduler: Scheduler,
  ref: Ref,
  { dependents }: RetryRequest,
): Promise<RetryReply> {
  const pool = scheduler.pool(ref.pool);
  const task = await pool.channel.read("task", { task: ref.id, payload: true });
  if (task.endedAt === undefined) {
    throw new Problem(
      "wrong_state",
      `Only a task that has ended can be retried, and this one is ${task.state}: wait for it, or cancel it.`,
    );
  }
  // Its failure may still be working its way down.
  if (dependents) await pool.tick();
  const [first, ...rest] = await renew(pool, dependents ? inOrder(await fallenWith(pool, task)) : [task]);
  return { ...first!, dependents: rest };
}
