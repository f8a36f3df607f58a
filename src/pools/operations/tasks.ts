// Operations on one task.
import { type Actor, checkPlace, defaultPriorityFor, maySeePayload, MUSTER } from "../../core/actor.ts";
import { explain } from "../../core/insight/explain.ts";
import type { Pool } from "../../core/pool.ts";
import { taskOrRefuse } from "../../core/refusals.ts";
import { cancelByForce, cancelTask as cancel, requestedBy } from "../../core/tasks/cancel.ts";
import { eraseTask } from "../../core/tasks/erase.ts";
import { move } from "../../core/tasks/queueing.ts";
import type { Task } from "../../core/tasks/task.ts";
import { payloadSlots, resultSlots } from "../../core/tasks/texts.ts";
import { taskJson } from "../../core/tasks/view.ts";
import { toMs } from "../../core/units.ts";
import type { CancelRequest, Explanation, JsonText, MoveRequest, Ref } from "../../protocol/index.ts";
import type { Leader } from "../leading/leader.ts";
import { type Caller, defineOperation } from "../request.ts";
import type { Scheduler } from "../scheduler.ts";
import { keepLabelForFollowers } from "./events.ts";

/** Makes a change to a task, if one is given, and shows the task. */
async function show(
  leader: Leader,
  id: string,
  by: Actor,
  change?: (pool: Pool, task: Task) => void,
): Promise<JsonText> {
  const { lookups, pool } = leader;
  const task = await lookups.withTask(id, () => {
    const found = taskOrRefuse(pool, id);
    if (change) leader.step(() => change(pool, found));
    return found;
  });
  const withPayload = maySeePayload(by, task);
  const slotsOf = (each: Task): ReturnType<typeof resultSlots> => [
    ...(withPayload ? payloadSlots(each) : []),
    ...resultSlots(each),
  ];
  for (;;) {
    const { result } = task;
    const texts = await lookups.texts([task], slotsOf);
    if (task.result === result) return taskJson(pool.name, task, withPayload, texts);
  }
}

interface Asked {
  id: string;
  by: Actor;
}

const getting = defineOperation("getTask", async (leader, { id, by }: Asked, request) => {
  await leader.waits.follow(request, id, () => !leader.pool.pages.find(id));
  return show(leader, id, by);
});

export const getTask = (
  scheduler: Scheduler,
  { pool, id }: Ref,
  { waitSecs, by = MUSTER }: { waitSecs: number; by?: Actor },
  caller: Caller,
): Promise<JsonText> => scheduler.run(pool, getting, { id, by }, { caller, waitMs: toMs(waitSecs) });

const explaining = defineOperation("explainTask", async (leader, id: string) => {
  const task = await leader.lookups.withTask(id, () => taskOrRefuse(leader.pool, id));
  return leader.inSlices(explain(leader.pool, task));
});

export const explainTask = (scheduler: Scheduler, { pool, id }: Ref): Promise<Explanation> =>
  scheduler.run(pool, explaining, id);

const moving = defineOperation(
  "moveTask",
  (leader, { id, by, ...request }: { priority?: number; front?: boolean } & Asked) =>
    show(leader, id, by, (pool, task) => move(pool, task, request)),
  { isRepeatable: () => false },
);

export async function moveTask(
  scheduler: Scheduler,
  { pool, id }: Ref,
  { priority: asked, front }: MoveRequest,
  by = MUSTER,
): Promise<JsonText> {
  const priority = asked === null ? defaultPriorityFor(by) : asked;
  checkPlace(by, priority, front);
  return scheduler.run(pool, moving, { id, by, priority, front });
}

const canceling = defineOperation("cancelTask", (leader, { id, by, force, reason }: CancelRequest & Asked) =>
  show(leader, id, by, (pool, task) => {
    const cause = requestedBy(pool, by, reason);
    if (force) cancelByForce(pool, task, cause);
    else cancel(pool, task, "requested", cause);
  }),
);

export const cancelTask = (
  scheduler: Scheduler,
  { pool, id }: Ref,
  { force, reason }: CancelRequest,
  by = MUSTER,
): Promise<JsonText> => scheduler.run(pool, canceling, { id, by, force, reason });

const deleting = defineOperation(
  "deleteTask",
  async (leader, id: string) => {
    await leader.lookups.holding(async () => {
      await leader.lookups.forErasure([id]);
      leader.step((pool) => {
        const task = taskOrRefuse(pool, id);
        keepLabelForFollowers(leader, task);
        cancelByForce(pool, task);
        eraseTask(pool, task);
      });
    });
    await leader.upkeep.webhooks.forgetLabel(id);
  },
  { isRepeatable: () => false },
);

export const deleteTask = (scheduler: Scheduler, { pool, id }: Ref): Promise<void> =>
  scheduler.run(pool, deleting, id);
