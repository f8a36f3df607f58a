// What a cancel or a bot's removal would do. A retry's preview is beside the retry.
import { botOrRefuse } from "../../core/fleet/registration.ts";
import * as preview from "../../core/insight/preview.ts";
import { taskOrRefuse } from "../../core/refusals.ts";
import { type TaskFilter, testOf } from "../../core/tasks/filter.ts";
import { tagPairs } from "../../core/tasks/label.ts";
import type { CancelPreview, CancelPreviewQuery, Ref, RemovalPreview } from "../../protocol/index.ts";
import { defineOperation } from "../request.ts";
import type { Scheduler } from "../scheduler.ts";

const ofOne = defineOperation("previewCancelTask", async (leader, id: string) => {
  const { pool, lookups } = leader;
  const task = await lookups.withTask(id, () => taskOrRefuse(pool, id));
  const matching = task.endedAt === undefined ? [task] : [];
  return leader.inSlices(preview.previewCancel(pool, matching, () => false, true));
});

export const previewCancelTask = (scheduler: Scheduler, { pool, id }: Ref): Promise<CancelPreview> =>
  scheduler.run(pool, ofOne, id);

const ofMany = defineOperation(
  "previewCancelTasks",
  async (leader, { filter, running }: { filter: TaskFilter; running: boolean }) => {
    const { pool } = leader;
    const matches = testOf(pool, filter);
    const matching = await leader.inSlices(preview.unfinishedWhere(pool, matches));
    return leader.inSlices(preview.previewCancel(pool, matching, matches, running));
  },
);

export const previewCancelTasks = (
  scheduler: Scheduler,
  { pool, queue, stranded, tags, running }: CancelPreviewQuery,
): Promise<CancelPreview> =>
  scheduler.run(pool, ofMany, { filter: { queue: queue?.id, stranded, tags: tagPairs(tags) }, running });

const ofRemoval = defineOperation("previewRemoveBot", (leader, name: string) =>
  leader.inSlices(preview.previewRemoval(leader.pool, botOrRefuse(leader.pool, name))),
);

export const previewRemoveBot = (scheduler: Scheduler, pool: string, name: string): Promise<RemovalPreview> =>
  scheduler.run(pool, ofRemoval, name);
