import { formatTaskId, type HistoryPage, type HistoryQuery } from "../../protocol/index.ts";
import { checkCursor } from "../operations/cursor.ts";
import type { Scheduler } from "../scheduler.ts";
import { toSecs, toTime } from "../units.ts";

export async function history(
  scheduler: Scheduler,
  { pool, task, dryRuns, limit, cursor }: HistoryQuery,
): Promise<HistoryPage> {
  const before = Number(checkCursor(cursor, /^\d{1,15}$/) ?? Infinity);
  const lists = (dryRuns ? [false, true] : [false]).map(async (dryRun) => {
    const { items } = await scheduler.pool(pool).channel.read("placements", { dryRuns: dryRun });
    return items.map((placement) => ({ ...placement, dryRun }));
  });
  const all = (await Promise.all(lists)).flat().filter((placement) => !task || placement.task === task.id);
  const rest = all
    .filter(({ sequence }) => sequence < before)
    .sort((left, right) => right.sequence - left.sequence);
  return {
    items: rest.slice(0, limit).map(({ at, task: id, bot, queuedMs, dryRun }) => ({
      at: toTime(at),
      task: formatTaskId(pool, id),
      bot: bot ?? null,
      queuedSecs: dryRun ? null : toSecs(queuedMs),
      dryRun,
    })),
    nextCursor: rest.length > limit ? String(rest[limit - 1]!.sequence) : null,
    total: all.length,
  };
}
