// A pool with nothing to do needs no leader. Its last one leaves its stats and settings behind, so that asking for
// those of all pools loads none.
import { type LeaderStats, poolStats } from "../core/insight/stats.ts";
import type { Pool } from "../core/pool.ts";
import type { Pool as PoolReply } from "../protocol/index.ts";
import type { Lead } from "../store/link.ts";
import type { Gateway } from "./gateway.ts";
import type { Clock } from "./host.ts";
import type { Leader } from "./leading/leader.ts";
import { resign } from "./leading/term.ts";

interface Resting {
  /** When something is next to be erased or forgotten. */
  until: number;
  stats: LeaderStats;
  settings: PoolReply;
}

export const settingsReply = ({ name, settings }: Pool): PoolReply => ({
  pool: name,
  ...settings,
  webhook: settings.webhook && { url: settings.webhook.url },
});

const parse = ({ resting }: Lead): Resting | undefined =>
  resting ? (JSON.parse(resting) as Resting) : undefined;

export const isResting = (seen: Lead, clock?: Clock): boolean =>
  (parse(seen)?.until ?? 0) > (clock?.nowMs ?? Date.now());

export const restingIn = async (gateway: Gateway): Promise<Resting | undefined> =>
  gateway.hasWay ? undefined : parse(await gateway.look());

export function putToRest(leader: Leader): Promise<void> {
  const { pool, upkeep } = leader;
  return resign(leader, async () => {
    const stats = await leader.inSlices(poolStats(pool, []));
    const until = Math.min(
      pool.timers.nextAt,
      pool.totals.keptEnded > 0 ? upkeep.retention.dueAt : Number.MAX_SAFE_INTEGER,
    );
    return upkeep.isIdle
      ? JSON.stringify({ until, stats, settings: settingsReply(pool) } satisfies Resting)
      : undefined;
  });
}
