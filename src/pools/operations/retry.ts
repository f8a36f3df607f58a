// Reads what a retry needs to know of a pipeline, and renews its steps in as few requests as the limits allow.
import { type Actor, MUSTER } from "../../core/actor.ts";
import * as preview from "../../core/insight/preview.ts";
import type { Pool } from "../../core/pool.ts";
import { taskOrRefuse } from "../../core/refusals.ts";
import { bytesOfTask } from "../../core/sizes.ts";
import { followsRetries, planRetry, renew } from "../../core/tasks/retry.ts";
import type { Task } from "../../core/tasks/task.ts";
import { requestSlots } from "../../core/tasks/texts.ts";
import { latestVersion } from "../../core/tasks/versions.ts";
import {
  formatTaskId,
  type Ref,
  type RetryPreview,
  type RetryReply,
  type RetryRequest,
} from "../../protocol/index.ts";
import { chunksBySize, chunksOf, FIELDS_AT_ONCE } from "../../store/pool/reads.ts";
import { ignore } from "../host.ts";
import type { Leader } from "../leading/leader.ts";
import { defineOperation } from "../request.ts";
import type { Scheduler } from "../scheduler.ts";
import { checkMemory } from "./submit.ts";

const MOST_PREVIEWED = 2000;
const MOST_LINKS_PREVIEWED = 20_000;

type Retry = RetryRequest & { id: string; by: Actor };

export type Retried = RetryReply & { created: boolean };

/** The task and its earlier versions, as far as they are kept. */
async function versionsUpTo({ lookups, pool }: Leader, task: Task): Promise<Task[]> {
  const versions = [task];
  for (let id; (id = versions.at(-1)!.options.retryOf) !== undefined;) {
    await lookups.tasks([id]);
    const earlier = pool.find(id);
    if (!earlier) break;
    versions.push(earlier);
  }
  return versions;
}

/** The tasks that depended on these when they ended, as far as they failed, or that still wait for them. It stops soon after `most`. */
export async function dependentsOf(
  { reads, keys, pool }: Leader,
  tasks: Task[],
  most = Infinity,
): Promise<string[]> {
  const found: string[] = [];
  for (const { id } of tasks)
    for (const dependent of pool.policies.dependencies.waitingOn(id))
      if (found.push(dependent.id) > most) return found;
  const unsuccessful = tasks.filter(({ state, endedAt }) => endedAt !== undefined && state !== "succeeded");
  for (const some of chunksOf(unsuccessful)) {
    const lists = some.map(({ id }) => keys.dependents(id));
    const lengths = (await reads.read(...lists.map((key) => ["LLEN", key]))) as number[];
    const ranges = lists.flatMap((key, at) =>
      Array.from({ length: Math.ceil(lengths[at]! / FIELDS_AT_ONCE) }, (_, part) => ({
        key,
        from: part * FIELDS_AT_ONCE,
        size: lengths[at]!,
      })),
    );
    for (const parts of chunksBySize(
      ranges,
      ({ from, size }) => Math.min(size - from, FIELDS_AT_ONCE),
      10 * FIELDS_AT_ONCE,
    )) {
      const replies = await reads.read(
        ...parts.map(({ key, from }) => ["LRANGE", key, String(from), String(from + FIELDS_AT_ONCE - 1)]),
      );
      for (const ids of replies as string[][]) found.push(...ids);
      if (found.length > most) return found;
    }
  }
  return found;
}

/** The latest version of each step that the task's failure has touched, directly or not: `most` at most. */
async function downstreamOf(leader: Leader, task: Task, most = Infinity): Promise<Task[]> {
  const { pool, lookups } = leader;
  const steps = new Set<Task>();
  const seen = new Set<string>();
  for (let frontier = await versionsUpTo(leader, latestVersion(pool, task.id)!); frontier.length > 0;) {
    const found = new Set(await dependentsOf(leader, frontier, 10 * most));
    const ids = [...found].filter((id) => !seen.has(id)).slice(0, most - steps.size);
    await lookups.versions(ids);
    frontier = [];
    for (const id of ids) {
      const latest = latestVersion(pool, id);
      if (!latest || !(followsRetries(latest) || latest.id !== id)) continue;
      steps.add(latest);
      for (
        let version = pool.find(id);
        version && !seen.has(version.id);
        version = pool.find(version.notes.retriedAs ?? "")
      ) {
        seen.add(version.id);
        frontier.push(version);
      }
    }
  }
  return [...steps].sort((left, right) => (left.id < right.id ? -1 : 1));
}

/** Reads what the tasks depend on, and on up through those that a failure canceled. */
async function readUpstream({ pool, lookups }: Leader, tasks: Task[]): Promise<void> {
  const seen = new Set(tasks);
  while (tasks.length > 0) {
    const ids = [...new Set(tasks.flatMap(({ options }) => options.dependsOn ?? []))];
    await lookups.versions(ids);
    tasks = ids
      .flatMap((id) => latestVersion(pool, id) ?? [])
      .filter((task) => task.notes.reason === "dependency_failed" && !seen.has(task));
    for (const task of tasks) seen.add(task);
  }
}

const statusOf = ({ name }: Pool, { id, state, options }: Task): RetryReply["dependents"][number] => ({
  id: formatTaskId(name, id),
  state,
  retryOf: formatTaskId(name, options.retryOf!),
});

async function retry(leader: Leader, { id, by, dependents, force }: Retry): Promise<Retried> {
  const { pool, lookups } = leader;
  await Promise.all([lookups.versions([id]), leader.host.memory.readingFor(leader.keys).freshen()]);
  // Its failure may still be working its way down.
  if (dependents) await leader.upkeep.catchUp();
  const task = taskOrRefuse(pool, id);
  let downstream: Task[] = [];
  // One that has not ended is refused at once: it might end during a read, and be renewed without its dependents.
  if (task.endedAt !== undefined) {
    if (dependents) downstream = await downstreamOf(leader, task);
    await readUpstream(leader, [task, ...downstream]);
  }
  // Any task may be erased during any read.
  const kept = downstream.filter((each) => pool.find(each.id));
  const { renewed, skipped } = planRetry(pool, taskOrRefuse(pool, id), kept, force);

  for (const some of chunksBySize(renewed, bytesOfTask)) {
    if (some[0] !== renewed[0]) await leader.commits.next();
    const texts = await lookups.texts(some, requestSlots);
    const bytes = some.reduce((sum, each) => sum + bytesOfTask(each), 0);
    leader.step(() => renew(pool, some, texts, by, () => checkMemory(leader, bytes)));
  }
  const retried = taskOrRefuse(pool, task.notes.retriedAs!);
  // A repeat names the versions that the first call made, since its caller may not have heard of them.
  const followers = downstream
    .flatMap((each) => latestVersion(pool, each.id) ?? [])
    .filter((each) => each.id > retried.id);

  return {
    ...statusOf(pool, retried),
    dependents: followers
      .filter(({ options }) => options.retryOf !== undefined)
      .sort((left, right) => (left.id < right.id ? -1 : 1))
      .map((each) => statusOf(pool, each)),
    skipped: skipped.map((each) => ({
      id: formatTaskId(pool.name, each.task.id),
      failed: formatTaskId(pool.name, each.failed.id),
    })),
    created: renewed.length > 0,
  };
}

/** A pool's retries take turns, so that two of them never renew one step. */
const turns = new WeakMap<Leader, Promise<unknown>>();

const retrying = defineOperation("retryTask", (leader, input: Retry) => {
  const done = (turns.get(leader) ?? Promise.resolve()).then(() =>
    leader.lookups.holding(() => retry(leader, input)),
  );
  turns.set(leader, done.catch(ignore));
  return done;
});

export const retryTask = (
  scheduler: Scheduler,
  { pool, id }: Ref,
  request: RetryRequest,
  by = MUSTER,
): Promise<Retried> => scheduler.run(pool, retrying, { ...request, id, by });

const previewing = defineOperation(
  "previewRetry",
  (leader, { id, dependents }: Pick<Retry, "id" | "dependents">) =>
    leader.lookups.holding(async (): Promise<RetryPreview> => {
      const { pool, lookups } = leader;
      await lookups.versions([id]);
      const task = taskOrRefuse(pool, id);
      const found =
        dependents && task.endedAt !== undefined ? await downstreamOf(leader, task, MOST_PREVIEWED + 1) : [];
      let links = 0;
      const downstream = found
        .slice(0, MOST_PREVIEWED)
        .filter(({ options }) => (links += options.dependsOn?.length ?? 0) <= MOST_LINKS_PREVIEWED);
      await readUpstream(leader, [task, ...downstream]);
      return { ...preview.previewRetry(pool, task, downstream), isWhole: downstream.length === found.length };
    }),
);

export const previewRetry = (
  scheduler: Scheduler,
  { pool, id }: Ref,
  { dependents }: { dependents: boolean },
): Promise<RetryPreview> => scheduler.run(pool, previewing, { id, dependents });
