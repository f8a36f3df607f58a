import { NO_OPTIONS } from "../layouts/task.ts";
import { linkDependencies } from "../policies/dependencies.ts";
import { rememberRequest, requests, statesOf } from "../policies/idempotency.ts";
import { createHolder, type Holder } from "../records/holders.ts";
import { MARK, markPage } from "../records/pages.ts";
import { queues } from "../records/queue.ts";
import { setState, type Task, tasks } from "../records/task.ts";
import { storeText } from "../records/texts.ts";
import { find, prefetch } from "../storage/table.ts";
import { writes } from "../storage/writes.ts";
import { runJobs } from "../upkeep/jobs.ts";
import type { Drafts, TaskDraft } from "../wire/tasks.ts";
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
function launch(task: Task, dependsOn: TaskDraft["dependsOn"], request: Task[]): void {
  let mayRun = true;
  if (dependsOn !== undefined) {
    const ids = dependsOn.map((dependency) =>
      typeof dependency === "string" ? dependency : request[dependency]!.id,
    );
    if (task.options === NO_OPTIONS) task.options = {};
    task.options.dependsOn = storeText(task.id, "dependsOn", table.concat(ids, " "));
    mayRun = linkDependencies(task, ids);
  }
  if (!mayRun) cancelTask(task, "dependency_failed");
  else if (!advance(task)) setState(task, "blocked");
  if (task.state !== "queued") markPage(task.id, MARK.queue + task.queue);
}

/** The task that a draft's idempotency key already names, or else a new one. */
function taskFor(drafts: Drafts, at: number): Task {
  const key = drafts.options?.[at]?.idempotencyKey;
  const earlier = key === undefined ? undefined : find(requests, key);
  if (earlier !== undefined) return find(tasks, earlier.ids[0]!)!;
  const task = createTask(drafts, at);
  if (key !== undefined) rememberRequest(key, drafts.fingerprint![at]!, [task.id], 1);
  return task;
}

function rememberBatch(
  { key, fingerprint }: NonNullable<Submit["batch"]>,
  ids: string[],
  created: Task[],
): void {
  // A task whose own key is the batch's reports its erasure for both.
  const twice = created.filter((task) => task.options.idempotencyKey === key);
  rememberRequest(key, fingerprint, ids, created.length + twice.length);
  for (const task of created) task.notes.batchKey = key;
}

function store({ drafts, batch }: Submit, fresh: number[]): Submitted {
  const request: Task[] = [];
  const ids: string[] = [];
  prefetch(queues, drafts.queue);
  for (const at of $range(0, drafts.queue.length - 1)) {
    const task = taskFor(drafts, at);
    request[at] = task;
    ids[at] = task.id;
  }
  const created = fresh.length === ids.length ? request : fresh.map((at) => request[at]!);
  if (batch !== undefined && created.length > 0) rememberBatch(batch, ids, created);
  if (drafts.options !== undefined) joinHolders(created);
  for (const at of fresh) launch(request[at]!, drafts.dependsOn?.[at], request);
  runJobs();

  const submitted: Submitted = { ids };
  if (created !== request) submitted.made = fresh;
  for (const task of request) {
    if (task.state !== "queued") submitted.states ??= request.map((each) => each.state);
  }
  return submitted;
}

export function submit(input: Submit): Submitted | Refusal {
  const { batch } = input;
  const repeated = batch === undefined ? undefined : find(requests, batch.key);
  if (repeated !== undefined) {
    if (repeated.fingerprint !== batch!.fingerprint)
      return { refused: "idempotency_conflict", subject: batch!.key };
    writes.pending = true;
    return { ids: repeated.ids, states: statesOf(repeated), made: [] };
  }
  const fresh = newDrafts(input.drafts);
  if ("refused" in fresh) return fresh;
  const refusal = fresh.length === 0 ? undefined : refuseDrafts(input, fresh);
  if (refusal !== undefined) return refusal;
  writes.pending = true;
  return store(input, fresh);
}
