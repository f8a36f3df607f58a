import { randomBytes } from "node:crypto";
import { type Actor, MUSTER } from "../../core/actor.ts";
import { runWhole, type Sliced } from "../../core/collections/sliced.ts";
import { dryRun as explainDraft } from "../../core/insight/dry-run.ts";
import { recordDryRun } from "../../core/insight/minutes.ts";
import { fullWarning, shortWarning, strandedAsk } from "../../core/insight/warning.ts";
import type { Pool } from "../../core/pool.ts";
import type { Ask } from "../../core/queues/lane.ts";
import { type Draft, drafterFor, draftsOf } from "../../core/tasks/drafts.ts";
import { batchFingerprintOf, fingerprintOf } from "../../core/tasks/fingerprint.ts";
import { rememberedAs } from "../../core/tasks/idempotency.ts";
import { type Submit, submit, type Submitted } from "../../core/tasks/submit.ts";
import { lengthOf, type Task } from "../../core/tasks/task.ts";
import { type DryRun, formatTaskId, type SubmitReply, type TaskRequest } from "../../protocol/index.ts";
import { ignore } from "../host.ts";
import type { Leader } from "../leading/leader.ts";
import { defineOperation } from "../request.ts";
import type { Scheduler } from "../scheduler.ts";
import { inSlices, LARGE_REQUEST_BYTES } from "../slices.ts";

export interface Stored {
  created: boolean;
  tasks: SubmitReply[];
}

/** A full warning searches the fleet, so a flood of them gets only this share of the time. */
const SHARE_OF_TIME = 0.02;
const BURST_MS = 50;
let affordableAt = 0;

function* warningFor(pool: Pool, ask: Ask): Sliced<string> {
  const startedAt = performance.now();
  if (affordableAt > startedAt + BURST_MS / SHARE_OF_TIME) return shortWarning(pool, ask);
  const warning = yield* fullWarning(pool, ask);
  affordableAt =
    Math.max(affordableAt, startedAt) + Math.min(performance.now() - startedAt, BURST_MS) / SHARE_OF_TIME;
  return warning;
}

/** A new task that a parked poll has taken at once was queued all the same. */
const replyOf = (pool: Pool, { id, state }: Task, created: boolean): SubmitReply => ({
  id: formatTaskId(pool.name, id),
  state: created && state === "running" ? "queued" : state,
});

function* withWarnings(pool: Pool, tasks: Task[], replies: SubmitReply[], from: number): Sliced<void> {
  const known = new Map<string, string>();
  for (let at = from; at < tasks.length; at++) {
    const ask = strandedAsk(pool, tasks[at]!);
    const lane = ask && ask.queue.hash + ask.key;
    if (ask && !known.has(lane!)) known.set(lane!, yield* warningFor(pool, ask));
    if (ask) replies[at]!.warning = known.get(lane!);
    yield;
  }
}

async function answer(leader: Leader, submitted: Submitted): Promise<Stored> {
  const { pool } = leader;
  if ("ids" in submitted)
    return {
      created: false,
      tasks: submitted.ids.map((id, at) => ({
        id: formatTaskId(pool.name, id),
        state: submitted.states[at]!,
      })),
    };
  const { tasks, created } = submitted;
  // The answer says what became of a task at once, such as that no bot could run it.
  if (tasks.some(({ notes }) => notes.unjudged)) await leader.upkeep.catchUp();
  const replies = tasks.map((task) => replyOf(pool, task, created));
  pool.work = 0;
  const first = tasks.findIndex((task) => pool.isSliceOver || strandedAsk(pool, task));
  if (first >= 0) await leader.inSlices(withWarnings(pool, tasks, replies, first));
  return { created, tasks: replies };
}

const earlierTasksIn = ({ dependsOn = [] }: Draft): string[] =>
  dependsOn.filter((id) => typeof id === "string");

const needsLookups = ({ options, dependsOn }: Draft): boolean =>
  dependsOn !== undefined || options?.idempotencyKey !== undefined || options?.reuse !== undefined;

async function lookUp({ lookups, pool }: Leader, { drafts, batch }: Submit): Promise<void> {
  const keys = [...drafts.map(({ options }) => options?.idempotencyKey), batch?.key].filter(
    (key) => key !== undefined,
  );
  const sources = drafts.flatMap(
    ({ options }) => (options && pool.policies.reuse.sourceFor({ options })) ?? [],
  );
  await Promise.all([
    lookups.keys(keys),
    lookups.versions(drafts.flatMap(earlierTasksIn)),
    lookups.results(sources),
  ]);
  await lookups.tasks(keys.flatMap((key) => rememberedAs(pool, key)?.ids ?? []));
}

/** Refuses what Redis or the leader's heap has no room for. */
export function checkMemory(leader: Leader, bytes: number): void {
  leader.host.memory.checkStore(leader, bytes + leader.pool.changes.bytes);
  leader.host.memory.checkHeap(leader);
}

/** For each leader, the last submit that had to read first. Those that come later must not overtake it. */
const lastToRead = new WeakMap<Leader, Promise<unknown>>();

function storeInTurn(leader: Leader, input: Submit, bytes: number): Submitted | Promise<Submitted> {
  const store = (): Submitted => leader.step((pool) => submit(pool, input, () => checkMemory(leader, bytes)));
  const earlier = lastToRead.get(leader);
  const fresh = leader.host.memory.readingFor(leader.keys).freshen();
  const { queues } = leader.pool;
  const prepared = bytes > LARGE_REQUEST_BYTES ? leader.inSlices(queues.prepare(input.drafts)) : undefined;
  if (!earlier && !fresh && !prepared && !input.batch && !input.drafts.some(needsLookups)) return store();
  const stored = leader.lookups.holding(async () => {
    [queues.prepared] = await Promise.all([prepared, lookUp(leader, input), earlier, fresh]);
    try {
      return store();
    } finally {
      queues.prepared = undefined;
    }
  });
  const turn: Promise<unknown> = stored
    .catch(ignore)
    .then(() => lastToRead.get(leader) === turn && lastToRead.delete(leader));
  lastToRead.set(leader, turn);
  return stored;
}

const submitting = defineOperation(
  "submit",
  (leader, input: Submit, { bytes }): Promise<Stored> => {
    const stored = storeInTurn(leader, input, bytes);
    return stored instanceof Promise
      ? stored.then((submitted) => answer(leader, submitted))
      : answer(leader, stored);
  },
  {
    isRepeatable: ({ drafts, batch }) =>
      batch !== undefined || drafts.every(({ fingerprint }) => fingerprint !== undefined),
    makesPool: () => true,
  },
);

function bytesOf(drafts: Draft[]): number {
  let bytes = 0;
  for (const { label, needs, payload, secrets, options } of drafts) {
    bytes +=
      100 +
      label.length +
      needs.length +
      payload.length +
      lengthOf(secrets) +
      lengthOf(options?.prefer?.wishes);
    if (options?.fallbacks)
      for (const step of options.fallbacks) bytes += step.needs.length + lengthOf(step.payload);
  }
  return bytes;
}

function* drafting(pool: string, tasks: TaskRequest[], key: string | undefined, by: Actor): Sliced<Submit> {
  const draftOf = drafterFor(pool, tasks, by);
  const drafts: Draft[] = [];
  const fingerprints: string[] = [];
  for (const task of tasks) {
    const draft = draftOf(task);
    drafts.push(draft);
    if (key !== undefined) fingerprints.push(draft.fingerprint ?? fingerprintOf(task, draft));
    yield;
  }
  return {
    drafts,
    batch: key === undefined ? undefined : { key, fingerprint: batchFingerprintOf(fingerprints) },
    by,
  };
}

/** A request that `isLarge` lets others in while it is drafted. */
export function submitTasks(
  scheduler: Scheduler,
  pool: string,
  tasks: TaskRequest[],
  batchKey?: string,
  by = MUSTER,
  isLarge = false,
): Promise<Stored> {
  const run = (input: Submit): Promise<Stored> =>
    scheduler.run(pool, submitting, input, { bytes: bytesOf(input.drafts) });
  const work = drafting(pool, tasks, batchKey, by);
  return isLarge ? inSlices(work).then(run) : run(runWhole(work));
}

const dryRunning = defineOperation("dryRun", (leader, { draft, by }: { draft: Draft; by: Actor }) =>
  leader.lookups.holding(async (): Promise<DryRun> => {
    await leader.lookups.versions(earlierTasksIn(draft));
    const found = await leader.inSlices(explainDraft(leader.pool, draft, by));
    // Real ids begin with the time, which will not reach "f" for centuries.
    const id = `f${randomBytes(6).toString("hex")}`;
    leader.step((pool) => recordDryRun(pool, id, found.candidates[0]?.bot));
    return { id: formatTaskId(leader.pool.name, id), ...found };
  }),
);

export const dryRun = (scheduler: Scheduler, task: TaskRequest, by = MUSTER): Promise<DryRun> =>
  scheduler.run(task.pool, dryRunning, { draft: draftsOf(task.pool, [task], by)[0]!, by });
