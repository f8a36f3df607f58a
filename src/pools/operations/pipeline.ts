// A pipeline is stored nowhere as a whole. It is found from one of its tasks, by its batch and its dependencies.
import { entryOf } from "../../core/collections/multimap.ts";
import { describePipeline } from "../../core/insight/pipeline.ts";
import { taskOrRefuse } from "../../core/refusals.ts";
import { rememberedAs } from "../../core/tasks/idempotency.ts";
import { idsOn, pageNameOf } from "../../core/tasks/pages.ts";
import type { Task } from "../../core/tasks/task.ts";
import { firstVersion, latestVersion } from "../../core/tasks/versions.ts";
import { LIMITS, type Pipeline, type Ref } from "../../protocol/index.ts";
import type { Leader } from "../leading/leader.ts";
import { defineOperation } from "../request.ts";
import type { Scheduler } from "../scheduler.ts";
import { dependentsOf } from "./retry.ts";

const MOST_STEPS = LIMITS.batchTasks;
const MOST_DEPENDENCIES = 2 * LIMITS.batchDependencies;
/** The most that one batch reaches beyond the page of any of its tasks. */
const MOST_PAGES_AWAY = 4;

/** Reads every version of these tasks, and returns the first of each that is kept. */
async function firstVersions({ lookups, pool }: Leader, ids: string[]): Promise<Task[]> {
  await lookups.versions(ids);
  for (let earlier = ids; earlier.length > 0; await lookups.tasks(earlier))
    earlier = earlier.flatMap((id) => pool.find(id)?.options.retryOf ?? []);
  return ids.flatMap((id) => firstVersion(pool, id) ?? []);
}

async function batchOf({ lookups, pool }: Leader, { notes: { batchKey } }: Task): Promise<string[]> {
  if (batchKey === undefined) return [];
  await lookups.keys([batchKey]);
  return rememberedAs(pool, batchKey)?.ids ?? [];
}

/** The tasks made around the same time. Among them is the rest of a batch that had no idempotency key. */
async function neighboursOf({ lookups, pool }: Leader, task: Task): Promise<Task[]> {
  const pages = pool.pages.from(undefined, Infinity);
  const own = pages.findIndex(({ name }) => name === pageNameOf(task.id));
  const found = new Set<Task>();
  for (const direction of [-1, 1]) {
    for (let away = 0; away <= MOST_PAGES_AWAY; away++) {
      const page = pages[own + direction * away];
      const ids = page ? idsOn(page) : [];
      await lookups.tasks(ids);
      const tasks = ids.flatMap((id) => pool.find(id) ?? []);
      for (const each of tasks) found.add(each);
      if (tasks.at(direction === 1 ? -1 : 0)?.createdAt !== task.createdAt) break;
    }
  }
  return [...found];
}

/** Nothing records what depended on a task that succeeded, so that is looked for nearby. */
async function nearbyDependents(leader: Leader, task: Task): Promise<Map<string, string[]>> {
  const dependents = new Map<string, string[]>();
  let links = 0;
  const neighbours = await neighboursOf(leader, task);
  const distance = ({ createdAt }: Task): number => Math.abs(createdAt - task.createdAt);
  for (const { id, options } of neighbours.sort((left, right) => distance(left) - distance(right))) {
    if ((links += options.dependsOn?.length ?? 0) > MOST_DEPENDENCIES) break;
    for (const each of options.dependsOn ?? []) entryOf(dependents, each, (): string[] => []).push(id);
  }
  return dependents;
}

async function findPipeline(leader: Leader, id: string): Promise<Pipeline> {
  const { pool } = leader;
  const [own = taskOrRefuse(pool, id)] = await firstVersions(leader, [id]);
  const nearby = await nearbyDependents(leader, own);
  /** The first version of each. */
  const steps = new Set<Task>();
  const seen = new Set<string>();
  let [links, isWhole] = [0, true];

  for (let ids = [id, ...(await batchOf(leader, own))]; isWhole;) {
    const unseen = [...new Set(ids)].filter((each) => !seen.has(each));
    if (unseen.length === 0) break;
    isWhole = unseen.length <= MOST_STEPS;
    const versions: Task[] = [];
    for (const first of await firstVersions(leader, unseen.slice(0, MOST_STEPS))) {
      if (steps.has(first)) continue;
      links += first.options.dependsOn?.length ?? 0;
      if (steps.size === MOST_STEPS || links > MOST_DEPENDENCIES) {
        isWhole = false;
        break;
      }
      steps.add(first);
      for (let each: Task | undefined = first; each; each = pool.find(each.notes.retriedAs ?? ""))
        versions.push(each);
    }
    for (const each of [...unseen, ...versions.map((version) => version.id)]) seen.add(each);
    ids = [
      ...versions.flatMap((each) => nearby.get(each.id) ?? []),
      ...versions.flatMap(({ notes, options }) => (notes.retriedAs ? [] : (options.dependsOn ?? []))),
      ...(await dependentsOf(leader, versions, MOST_DEPENDENCIES)),
    ];
  }
  return leader.inSlices(describePipeline(pool, latestVersion(pool, id)!, [...steps], isWhole));
}

const finding = defineOperation("getPipeline", (leader, id: string) =>
  leader.lookups.holding(() => findPipeline(leader, id)),
);

export const getPipeline = (scheduler: Scheduler, { pool, id }: Ref): Promise<Pipeline> =>
  scheduler.run(pool, finding, id);
