// Turns grants into what a bot is told.
import {
  type Attempt,
  costOf,
  fallbackOf,
  lastAttempt,
  type Task,
  tasks,
  timeoutOf,
} from "../records/task.ts";
import { readText } from "../records/texts.ts";
import { find, prefetch } from "../storage/table.ts";
import type { Delivery, DeliveryExtras, Grant } from "../wire/tasks.ts";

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

function extrasOf(task: Task, { notes }: Attempt): DeliveryExtras | undefined {
  if (notes.controller === undefined && task.options.dependsOn === undefined) return undefined;
  return { controller: notes.controller?.name, dependencies: dependenciesOf(task) };
}

function deliveryOf(task: Task, attempt: Attempt, delivery: number): Delivery {
  const step = fallbackOf(task) ?? task;
  return [
    task.id,
    attempt.secret,
    delivery,
    task.attempts.length,
    attempt.leaseMs,
    timeoutOf(task),
    costOf(task),
    attempt.startedAt - task.queuedAt,
    readText(task.label),
    readText(step.needs),
    readText(step.payload ?? task.payload),
    extrasOf(task, attempt),
  ];
}

/** Leaves out a lease that has ended since it was granted, as one may have when a call is replayed. */
export function deliver(grants: Grant[]): Delivery[] {
  const deliveries: Delivery[] = [];
  for (const at of $range(1, grants.length)) {
    const grant = grants[at - 1]!;
    const task = find(tasks, grant[0]);
    if (task !== undefined && task.state === "running") {
      const attempt = lastAttempt(task)!;
      if (attempt.secret === grant[1]) deliveries.push(deliveryOf(task, attempt, grant[2]));
    }
  }
  return deliveries;
}
