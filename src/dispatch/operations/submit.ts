import type { TaskDraft } from "../../engine/wire/tasks.ts";
import type { Submit, Submitted } from "../../engine/wire/writes.ts";
import { formatTaskId, LIMITS, type SubmitReply, type TaskRequest } from "../../protocol/index.ts";
import { digestOf } from "../digest.ts";
import { askOfRequest } from "../insight/requests.ts";
import { warningFor } from "../insight/warning.ts";
import type { Offer } from "../parking/plan.ts";
import type { Pool } from "../pool.ts";
import type { Scheduler } from "../scheduler.ts";
import { bytesOf, draftsOf, fingerprintOf } from "./drafts.ts";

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

/** Stores tasks, and sees through what happens to them at once. */
export async function store(pool: Pool, drafts: TaskDraft[], batch?: Submit["batch"]): Promise<Submitted> {
  const input: Submit = { tasks: drafts, maxQueues: LIMITS.poolQueues };
  if (batch) input.batch = batch;
  const submitted = await pool.channel.write("submit", input, {
    weight: drafts.length,
    bytes: bytesOf(drafts),
  });
  // The tasks are stored, so what fails from here on only leaves the answer less fresh.
  if (!pool.follower.isCurrent) await pool.follower.sync().catch(() => {});
  if (pool.arbiter.isBusy && drafts.some((draft) => draft.options?.waitForBot === false)) {
    await pool.arbiter.settled();
    const fresh = await pool.channel.read("states", { tasks: submitted.ids }).catch(() => undefined);
    submitted.states = submitted.states.map((state, at) =>
      fresh?.states[at] === "expired" ? "expired" : state,
    );
  }
  return submitted;
}

export async function submitTasks(
  scheduler: Scheduler,
  poolName: string,
  tasks: TaskRequest[],
  batchKey?: string,
): Promise<{ created: boolean; tasks: SubmitReply[] }> {
  const drafts = draftsOf(poolName, tasks);
  const batch =
    batchKey === undefined
      ? undefined
      : { key: batchKey, fingerprint: digestOf(tasks.map(fingerprintOf).join()) };
  const pool = scheduler.pool(poolName);
  if (!pool.follower.poolExists) await scheduler.admit(pool);
  if (pool.parking.size > 0) pool.parking.expect(offersOf(pool, tasks));
  const { ids, states, created } = await store(pool, drafts, batch);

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
