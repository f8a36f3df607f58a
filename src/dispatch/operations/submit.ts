import { setImmediate } from "node:timers/promises";
import type { TaskDraft, TaskState } from "../../engine/wire/tasks.ts";
import type { Submit, Submitted } from "../../engine/wire/writes.ts";
import { formatTaskId, LIMITS, type SubmitReply, type TaskRequest } from "../../protocol/index.ts";
import type { Joiner } from "../../store/operation.ts";
import { digestOf } from "../digest.ts";
import { askOfRequest } from "../insight/requests.ts";
import { warningFor } from "../insight/warning.ts";
import type { Offer } from "../parking/plan.ts";
import type { Pool } from "../pool.ts";
import type { Scheduler } from "../scheduler.ts";
import { bytesOf, columnsOf, draftsOf, fingerprintOf } from "./drafts.ts";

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

const submitOf = (drafts: TaskDraft[]): Submit => ({
  drafts: columnsOf(drafts),
  maxQueues: LIMITS.poolQueues,
});

const singles: Joiner<TaskDraft, "submit"> = {
  name: "submit",
  join: submitOf,
  pick: ({ ids, states, made }, at) => ({
    ids: [ids[at]!],
    states: states && [states[at]!],
    made: made?.includes(at) === false ? [] : undefined,
  }),
};

function send({ channel }: Pool, drafts: TaskDraft[], batch?: Submit["batch"]): Promise<Submitted> {
  const size = { weight: drafts.length, bytes: bytesOf(drafts) };
  const { options, dependsOn } = drafts[0]!;
  // Tasks of one submit would share a concurrency key's place, and links can take a whole call's budget.
  if (drafts.length === 1 && !batch && !options?.concurrency && !dependsOn)
    return channel.writePart(singles, drafts[0]!, size);
  return channel.write("submit", { ...submitOf(drafts), batch }, size);
}

/** Stores tasks, and sees through what happens to them at once. */
export async function store(
  pool: Pool,
  drafts: TaskDraft[],
  batch?: Submit["batch"],
): Promise<{ ids: string[]; states: TaskState[]; created: boolean }> {
  const { ids, states = ids.map(() => "queued" as const), made } = await send(pool, drafts, batch);
  // The tasks are stored, so what fails from here on only leaves the answer less fresh.
  if (!pool.follower.isCurrent) await pool.follower.sync().catch(() => {});
  if (pool.arbiter.isBusy && drafts.some((draft) => draft.options?.waitForBot === false)) {
    await pool.arbiter.settled();
    const fresh = await pool.channel.read("states", { tasks: ids }).catch(() => undefined);
    fresh?.states.forEach((state, at) => state === "expired" && (states[at] = state));
  }
  return { ids, states, created: made?.length !== 0 };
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
  const isAwaited = pool.parking.size > 0;
  if (isAwaited) pool.parking.expect(offersOf(pool, tasks));
  const { ids, states, created } = await store(pool, drafts, batch);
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
