import { linkDependencies } from "../policies/dependencies.ts";
import { rememberRequest, requests, statesOf } from "../policies/idempotency.ts";
import { createHolder, type Holder } from "../records/holders.ts";
import { MARK, marksOf } from "../records/pages.ts";
import { queues } from "../records/queue.ts";
import { setState, type Task, tasks } from "../records/task.ts";
import { storeText } from "../records/texts.ts";
import { find, prefetch } from "../storage/table.ts";
import { writes } from "../storage/writes.ts";
import { runJobs } from "../upkeep/jobs.ts";
import type { TaskDraft } from "../wire/tasks.ts";
import type { Refusal, Submit, Submitted } from "../wire/writes.ts";
import { newDrafts, refuseDrafts } from "./admit.ts";
import { advance } from "./advance.ts";
import { cancelTask } from "./cancel.ts";
import { createTask } from "./create.ts";

function joinHolders(created: Task[]): void {
  const byKey = new LuaMap<string, Holder>();
  for (const task of created) {
    const { concurrency } = task.options;
    if (concurrency !== undefined) {
      const holder = byKey.get(concurrency.key) ?? createHolder(task, concurrency);
      byKey.set(concurrency.key, holder);
      holder.tasks.push(task.id);
      holder.unfinished++;
      task.notes.holder = holder.id;
    }
  }
}

/** Links a new task to what it depends on, and sets it going. */
function launch(task: Task, { dependsOn }: TaskDraft, request: Task[]): void {
  let mayRun = true;
  if (dependsOn !== undefined) {
    const ids = dependsOn.map((dependency) =>
      typeof dependency === "string" ? dependency : request[dependency]!.id,
    );
    task.options.dependsOn = storeText(task.id, "dependsOn", table.concat(ids, " "));
    mayRun = linkDependencies(task, ids);
  }
  if (!mayRun) cancelTask(task, "dependency_failed");
  else if (!advance(task)) setState(task, "blocked");
  if (task.state !== "queued") marksOf(task.id).set(MARK.queue + task.queue, true);
}

/** The task that a draft's idempotency key already names, or else a new one, which is added to `created`. */
function taskFor(draft: TaskDraft, created: Task[]): Task {
  const key = draft.options?.idempotencyKey;
  const earlier = key === undefined ? undefined : find(requests, key);
  if (earlier !== undefined) return find(tasks, earlier.ids[0]!)!;
  const task = createTask(draft);
  if (key !== undefined) rememberRequest(key, draft.fingerprint!, [task.id], 1);
  created.push(task);
  return task;
}

export function submit(input: Submit): Submitted | Refusal {
  const { batch } = input;
  const repeated = batch === undefined ? undefined : find(requests, batch.key);
  if (repeated !== undefined) {
    if (repeated.fingerprint !== batch!.fingerprint)
      return { refused: "idempotency_conflict", subject: batch!.key };
    writes.pending = true;
    return { ids: repeated.ids, states: statesOf(repeated), created: false };
  }
  const drafts = newDrafts(input.tasks);
  if ("refused" in drafts) return drafts;
  const refusal = drafts.length === 0 ? undefined : refuseDrafts(drafts, input);
  if (refusal !== undefined) return refusal;

  writes.pending = true;
  if (drafts.length > 1) {
    prefetch(
      queues,
      drafts.map((draft) => draft.queue),
    );
  }
  const created: Task[] = [];
  const request = input.tasks.map((draft) => taskFor(draft, created));
  const ids = request.map((task) => task.id);
  if (batch !== undefined && created.length > 0) {
    // A task whose own key is the batch's reports its erasure for both.
    const twice = created.filter((task) => task.options.idempotencyKey === batch.key);
    rememberRequest(batch.key, batch.fingerprint, ids, created.length + twice.length);
    for (const task of created) task.notes.batchKey = batch.key;
  }
  joinHolders(created);
  for (const at of $range(1, created.length)) launch(created[at - 1]!, drafts[at - 1]!, request);
  runJobs();
  return { ids, states: request.map((task) => task.state), created: created.length > 0 };
}
