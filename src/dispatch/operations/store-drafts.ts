// Sends new tasks to the engine. Single ones that wait side by side go as one write.
import type { Drafts, TaskDraft, TaskState } from "../../engine/wire/tasks.ts";
import type { Submit, Submitted } from "../../engine/wire/writes.ts";
import { LIMITS } from "../../protocol/index.ts";
import type { Joiner } from "../../store/operation.ts";
import type { Pool } from "../pool.ts";
import { bytesOf } from "./drafts.ts";

function columnsOf(drafts: TaskDraft[]): Drafts {
  const columns: Record<string, unknown[]> = {};
  drafts.forEach((draft, at) => {
    for (const field in draft) (columns[field] ??= [])[at] = draft[field as keyof TaskDraft];
  });
  return columns as Drafts;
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
export async function storeDrafts(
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
