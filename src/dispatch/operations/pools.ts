import {
  applyPoolPatch,
  type Pool as PoolReply,
  type PoolPatch,
  type PoolSettings,
} from "../../protocol/index.ts";
import type { Policy } from "../../rules/policy.ts";
import { policyOf } from "../policy.ts";
import type { Scheduler } from "../scheduler.ts";

const replyOf = (pool: string, settings: PoolSettings): PoolReply => ({
  pool,
  ...settings,
  webhook: settings.webhook && { url: settings.webhook.url },
});

/** Who is in which group, apart from the caps. */
const membership = ({ groups }: Policy): string =>
  JSON.stringify(groups.map(({ of, dimensions }) => [of, dimensions]));

/** A pool that has not been made yet shows the settings that it would have. */
export async function getPool(scheduler: Scheduler, name: string): Promise<PoolReply> {
  return replyOf(name, (await scheduler.syncedPool(name)).mirror.settings);
}

export async function patchPool(scheduler: Scheduler, name: string, patch: PoolPatch): Promise<PoolReply> {
  for (;;) {
    const pool = await scheduler.syncedPool(name);
    const { revision, settings: current, policy: before } = pool.mirror;
    const settings = applyPoolPatch(current, patch);
    const policy = policyOf(settings);
    const regroup = membership(policy) !== membership(before);
    await scheduler.admit(pool);
    const { outdated } = await pool.channel.write("configure", {
      revision,
      policy,
      settings: JSON.stringify(settings),
      regroup,
    });
    if (outdated) continue;
    // Sees a recount of the groups through, so that the next stats are exact.
    if (regroup) await pool.tick();
    return replyOf(name, settings);
  }
}

export async function deletePool(scheduler: Scheduler, name: string): Promise<void> {
  const pool = scheduler.pool(name);
  await pool.channel.write("deletePool", {});
  // The engine answers nothing else about the pool until it is gone.
  await pool.follower.ping();
  await scheduler.unlist(pool);
}
