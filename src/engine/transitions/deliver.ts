// Turns grants into what a bot is told.
import { type Attempt, fallbackOf, lastAttempt, type Task, tasks } from "../records/task.ts";
import { readText } from "../records/texts.ts";
import { find, prefetch } from "../storage/table.ts";
import type { Delivery, DeliveryExtras } from "../wire/tasks.ts";
import type { Claimed } from "../wire/writes.ts";

function dependenciesOf({ options }: Task): DeliveryExtras["dependencies"] {
  if (options.dependsOn === undefined) return undefined;
  const ids = readText(options.dependsOn).split(" ");
  prefetch(tasks, ids);
  // One that is no longer kept must have succeeded, unless the task would run however it ended.
  const presumed = options.runIfEnded ? undefined : "succeeded";
  return ids.map((id) => {
    const dependency = find(tasks, id);
    return { id, alias: dependency?.options.alias, state: dependency?.state ?? presumed };
  });
}

function extrasOf(task: Task, { notes, leaseMs }: Attempt, delivery?: number): DeliveryExtras | undefined {
  const { options, attempts } = task;
  const { timeoutMs, cost, dependsOn } = options;
  const isPlain = (timeoutMs ?? cost ?? dependsOn) === undefined;
  if (isPlain && attempts.length === 1 && delivery === undefined && notes.controller === undefined)
    return undefined;
  return {
    attempt: attempts.length,
    delivery,
    leaseMs,
    timeoutMs,
    cost,
    controller: notes.controller?.name,
    dependencies: dependenciesOf(task),
  };
}

function deliveryOf(task: Task, attempt: Attempt, delivery?: number): Delivery {
  const step = fallbackOf(task) ?? task;
  return [
    task.id,
    attempt.startedAt - task.queuedAt,
    readText(task.label),
    readText(step.needs),
    readText(step.payload ?? task.payload),
    extrasOf(task, attempt, delivery),
  ];
}

/** Leaves out a lease that has ended since it was granted, as one may have when a call is replayed. */
export function deliver({ granted, secret, redelivered }: Claimed): Delivery[] {
  const deliveries: Delivery[] = [];
  for (const at of $range(1, granted!.length)) {
    const task = find(tasks, granted![at - 1]!);
    if (task !== undefined && task.state === "running") {
      const attempt = lastAttempt(task)!;
      if (attempt.secret === secret) deliveries.push(deliveryOf(task, attempt, redelivered?.[at - 1]));
    }
  }
  return deliveries;
}
