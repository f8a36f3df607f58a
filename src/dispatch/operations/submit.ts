import { setImmediate } from "node:timers/promises";
import { formatTaskId, type SubmitReply, type TaskRequest } from "../../protocol/index.ts";
import { askOfRequest } from "../insight/requests.ts";
import { warningFor } from "../insight/warning.ts";
import type { Offer } from "../parking/plan.ts";
import type { Pool } from "../pool.ts";
import type { Scheduler } from "../scheduler.ts";
import { draftsOf } from "./drafts.ts";
import { batchFingerprintOf } from "./fingerprint.ts";
import { storeDrafts } from "./store-drafts.ts";

const isQueuedAtOnce = (task: TaskRequest): boolean =>
  task.delaySecs === 0 && task.dependsOn.length === 0 && !task.concurrency && !task.reuse;

const isAlike = (task: TaskRequest, other: TaskRequest | undefined): boolean =>
  task.dimensions === other?.dimensions &&
  task.cost === other.cost &&
  task.kind === other.kind &&
  task.runsOn === other.runsOn &&
  task.prefer.length + other.prefer.length + task.fallbacks.length + other.fallbacks.length === 0;

/** What parked polls could take of a request, best first. */
function offersOf({ mirror }: Pool, tasks: TaskRequest[]): Offer[] {
  const offers: Offer[] = [];
  const queued = tasks.filter(isQueuedAtOnce).sort((left, right) => left.priority - right.priority);
  queued.forEach((task, at) => {
    if (isAlike(task, queued[at - 1])) offers.at(-1)!.count++;
    else offers.push({ ...askOfRequest(mirror, task, task.dimensions), wishes: task.prefer, count: 1 });
  });
  return offers;
}

export async function submitTasks(
  scheduler: Scheduler,
  poolName: string,
  tasks: TaskRequest[],
  batchKey?: string,
): Promise<{ created: boolean; tasks: SubmitReply[] }> {
  const drafts = draftsOf(poolName, tasks);
  const batch =
    batchKey === undefined ? undefined : { key: batchKey, fingerprint: batchFingerprintOf(tasks, drafts) };
  const pool = scheduler.pool(poolName);
  if (!pool.follower.poolExists) await scheduler.admit(pool);
  const isAwaited = pool.parking.size > 0;
  if (isAwaited) pool.parking.expect(offersOf(pool, tasks));
  const { ids, states, created } = await storeDrafts(pool, drafts, batch);
  // A bot that was given the task in the same call is answered first.
  if (isAwaited) await setImmediate();

  let warning: string | undefined;
  const replies = tasks.map((task, at): SubmitReply => {
    if (!isAlike(task, tasks[at - 1])) warning = warningFor(scheduler, pool, task);
    const reply: SubmitReply = { id: formatTaskId(poolName, ids[at]!), state: states[at]! };
    const needsBot = reply.state === "queued" || reply.state === "blocked" || reply.state === "expired";
    if (warning !== undefined && needsBot) reply.warning = warning;
    return reply;
  });
  return { created, tasks: replies };
}
