// Whether a request may be stored. Nothing is written until all of it has passed.
import { requests } from "../policies/idempotency.ts";
import { pool, settings } from "../records/pool.ts";
import { isActive, queues } from "../records/queue.ts";
import { tasks } from "../records/task.ts";
import { isMemoryFull } from "../storage/memory.ts";
import { find, prefetch } from "../storage/table.ts";
import type { TaskDraft } from "../wire/tasks.ts";
import type { Refusal, Submit } from "../wire/writes.ts";

/** The drafts whose idempotency keys are new, or that have none. */
export function newDrafts(drafts: TaskDraft[]): TaskDraft[] | Refusal {
  const fresh: TaskDraft[] = [];
  const inThisRequest = new LuaMap<string, string>();
  for (const draft of drafts) {
    const key = draft.options?.idempotencyKey;
    const earlier =
      key === undefined ? undefined : (find(requests, key)?.fingerprint ?? inThisRequest.get(key));
    if (earlier === undefined) fresh.push(draft);
    else if (earlier !== draft.fingerprint) return { refused: "idempotency_conflict", subject: key };
    if (key !== undefined) inThisRequest.set(key, draft.fingerprint!);
  }
  return fresh;
}

function refuseDraft({ options, dependsOn }: TaskDraft): Refusal | undefined {
  const kind = options?.cost === undefined ? options?.kind : undefined;
  if (kind !== undefined && settings.policy.costs[kind] === undefined)
    return { refused: "unknown_kind", subject: kind, known: Object.keys(settings.policy.costs) };
  if (dependsOn === undefined) return undefined;
  const ids = dependsOn.filter((id) => typeof id === "string");
  prefetch(tasks, ids);
  const unknown = ids.find((id) => find(tasks, id) === undefined);
  return unknown === undefined ? undefined : { refused: "unknown_dependency", subject: unknown };
}

function opensTooManyQueues(drafts: TaskDraft[], most: number): boolean {
  let active = pool.activeQueues;
  if (active + drafts.length <= most) return false;
  const counted = new LuaSet<string>();
  for (const { queue } of drafts) {
    if (!counted.has(queue) && !isActive(find(queues, queue))) {
      counted.add(queue);
      active++;
      if (active > most) return true;
    }
  }
  return false;
}

export function refuseDrafts(drafts: TaskDraft[], { maxQueues }: Submit): Refusal | undefined {
  for (const draft of drafts) {
    const refusal =
      draft.options === undefined && draft.dependsOn === undefined ? undefined : refuseDraft(draft);
    if (refusal !== undefined) return refusal;
  }
  const { maxWaiting } = settings.policy;
  if (pool.tasks.blocked + pool.tasks.queued + drafts.length > maxWaiting) {
    return { refused: "pool_full", subject: maxWaiting };
  }
  if (opensTooManyQueues(drafts, maxQueues)) return { refused: "too_many_queues" };
  return isMemoryFull() ? { refused: "store_full" } : undefined;
}
