import { configure } from "../../core/configure.ts";
import type { Pool } from "../../core/pool.ts";
import { unfinishedIn } from "../../core/totals.ts";
import { type Pool as PoolReply, type PoolPatch, Problem } from "../../protocol/index.ts";
import { erasePool } from "../leading/term.ts";
import { defineOperation } from "../request.ts";
import { restingIn, settingsReply } from "../resting.ts";
import type { Scheduler } from "../scheduler.ts";

const getting = defineOperation("getPool", ({ pool }) => settingsReply(pool));

/** A pool that has not been made yet shows the settings that it would have. */
export const getPool = async (scheduler: Scheduler, name: string): Promise<PoolReply> =>
  (await restingIn(scheduler.gateway(name)))?.settings ?? scheduler.run(name, getting, null);

const patching = defineOperation(
  "patchPool",
  (leader, patch: PoolPatch) =>
    leader.step((pool: Pool) => {
      configure(pool, patch);
      return settingsReply(pool);
    }),
  { makesPool: () => true },
);

export const patchPool = (scheduler: Scheduler, name: string, patch: PoolPatch): Promise<PoolReply> =>
  scheduler.run(name, patching, patch);

/** Its last commit takes the lead away, so it is always run again, on no pool, and answered there. */
const deleting = defineOperation("deletePool", async (leader): Promise<void> => {
  const { name, totals } = leader.pool;
  if (!leader.token) return;
  const eraseIfEmpty = async (): Promise<void> => {
    // A request that has begun may yet add a task.
    while (leader.active > 1) await leader.commits.next();
    leader.step(({ changes, parking, fleet }) => {
      if (unfinishedIn(totals) > 0) return;
      for (const bot of fleet.bots.values()) parking.endPollsOf(bot, () => true);
      changes.any = totals.deleting = true;
    });
    if (totals.deleting) await erasePool(leader);
  };
  if (unfinishedIn(totals) === 0) await leader.closeFor(eraseIfEmpty);
  if (!totals.deleting)
    throw new Problem(
      "wrong_state",
      `The pool "${name}" still has unfinished tasks (${unfinishedIn(totals)}): let them end, or cancel them.`,
    );
});

export async function deletePool(scheduler: Scheduler, name: string): Promise<void> {
  await scheduler.run(name, deleting, null);
  await scheduler.unlist(scheduler.gateway(name));
}
