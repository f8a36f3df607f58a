import { applyPoolPatch, checkIfCurrent, type PoolPatch, Problem } from "../protocol/index.ts";
import { scheduleBot } from "./fleet/liveness.ts";
import type { Pool } from "./pool.ts";
import { rulesOf } from "./rules.ts";

export function configure(pool: Pool, patch: PoolPatch): void {
  const before = pool.settings;
  checkIfCurrent(before, patch);
  const settings = applyPoolPatch(before, patch);
  const { queued } = pool.totals.tasks;
  // Queue numbers and lanes depend on these. A blocked or running task has neither yet.
  if (queued > 0 && (settings.order !== before.order || settings.agingSecs !== before.agingSecs))
    throw new Problem(
      "wrong_state",
      `order and agingSecs cannot change while tasks are queued, and the pool has ${queued}: let them run, or cancel them.`,
    );
  pool.settings = settings;
  pool.rules = rulesOf(settings);
  pool.changes.any = pool.changes.settings = true;
  if (patch.webhook !== undefined) pool.totals.webhooks.isGone = undefined;
  pool.policies.configured();
  pool.fleet.version++;
  if (settings.botTimeoutSecs < before.botTimeoutSecs)
    for (const bot of pool.fleet.bots.values()) scheduleBot(pool, bot);
  pool.parking.reconsiderAll();
}
