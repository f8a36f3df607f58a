// Turns grants into what a bot is told.
import { costOf, fallbackOf, lastAttempt, type Task, tasks, timeoutOf } from "../records/task.ts";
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

/** Leaves out a lease that has ended since it was granted, as one may have when a call is replayed. */
export function deliver(grants: Grant[]): Delivery[] {
  const deliveries: Delivery[] = [];
  for (const grant of grants) {
    const task = find(tasks, grant[0]);
    const attempt = task?.state === "running" ? lastAttempt(task) : undefined;
    if (task !== undefined && attempt?.secret === grant[1]) {
      const fallback = fallbackOf(task);
      const controller = attempt.notes.controller?.name;
      const plain = controller === undefined && task.options.dependsOn === undefined;
      deliveries.push([
        task.id,
        attempt.secret,
        grant[2],
        task.attempts.length,
        attempt.leaseMs,
        timeoutOf(task),
        costOf(task),
        attempt.startedAt - task.queuedAt,
        readText(task.label),
        readText((fallback ?? task).needs),
        readText(fallback?.payload ?? task.payload),
        plain ? undefined : { controller, dependencies: dependenciesOf(task) },
      ]);
    }
  }
  return deliveries;
}
