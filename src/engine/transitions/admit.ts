// Whether a request may be stored. Nothing is written until all of it has passed.
import { requests } from "../policies/idempotency.ts";
import { pool, settings } from "../records/pool.ts";
import { isActive, queues } from "../records/queue.ts";
import { tasks } from "../records/task.ts";
import { isMemoryFull } from "../storage/memory.ts";
import { find, prefetch } from "../storage/table.ts";
import type { Drafts, TaskDraft } from "../wire/tasks.ts";
import type { Refusal, Submit } from "../wire/writes.ts";

/** The places of the drafts whose idempotency keys are new, or that have none. */
export function newDrafts({ queue, options, fingerprint }: Drafts): number[] | Refusal {
  const fresh: number[] = [];
  const inThisRequest = new LuaMap<string, string>();
  if (fingerprint !== undefined) prefetchRequests(options!, queue.length);
  for (const at of $range(0, queue.length - 1)) {
    const key = options?.[at]?.idempotencyKey;
    const earlier =
      key === undefined ? undefined : (find(requests, key)?.fingerprint ?? inThisRequest.get(key));
    if (earlier === undefined) fresh.push(at);
    else if (earlier !== fingerprint![at]) return { refused: "idempotency_conflict", subject: key };
    if (key !== undefined) inThisRequest.set(key, fingerprint![at]!);
  }
  return fresh;
}

function prefetchRequests(options: NonNullable<Drafts["options"]>, count: number): void {
  const keys: string[] = [];
  for (const at of $range(0, count - 1)) {
    const key = options[at]?.idempotencyKey;
    if (key !== undefined) keys.push(key);
  }
  prefetch(requests, keys);
}

function refuseDraft(options: TaskDraft["options"], dependsOn: TaskDraft["dependsOn"]): Refusal | undefined {
  const kind = options?.cost === undefined ? options?.kind : undefined;
  if (kind !== undefined && settings.policy.costs[kind] === undefined)
    return { refused: "unknown_kind", subject: kind, known: Object.keys(settings.policy.costs) };
  if (dependsOn === undefined) return undefined;
  const ids = dependsOn.filter((id) => typeof id === "string");
  prefetch(tasks, ids);
  const unknown = ids.find((id) => find(tasks, id) === undefined);
  return unknown === undefined ? undefined : { refused: "unknown_dependency", subject: unknown };
}

function opensTooManyQueues({ drafts, maxQueues }: Submit, fresh: number[]): boolean {
  let active = pool.activeQueues;
  if (active + fresh.length <= maxQueues) return false;
  const counted = new LuaSet<string>();
  for (const at of fresh) {
    const queue = drafts.queue[at]!;
    if (!counted.has(queue) && !isActive(find(queues, queue))) {
      counted.add(queue);
      active++;
      if (active > maxQueues) return true;
    }
  }
  return false;
}

export function refuseDrafts(input: Submit, fresh: number[]): Refusal | undefined {
  const { options, dependsOn } = input.drafts;
  for (const at of options === undefined && dependsOn === undefined ? [] : fresh) {
    const refusal = refuseDraft(options?.[at], dependsOn?.[at]);
    if (refusal !== undefined) return refusal;
  }
  const { maxWaiting } = settings.policy;
  if (pool.tasks.blocked + pool.tasks.queued + fresh.length > maxWaiting) {
    return { refused: "pool_full", subject: maxWaiting };
  }
  if (opensTooManyQueues(input, fresh)) return { refused: "too_many_queues" };
  return isMemoryFull() ? { refused: "store_full" } : undefined;
}
