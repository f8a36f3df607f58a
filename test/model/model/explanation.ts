import { suits } from "./eligibility.ts";
import { isFinal, type Pool, type Task } from "./state.ts";

/** Why a task waits, where the cause is the same for every bot. */
export function plainReason(pool: Pool, task: Task) {
  if (task.state === "blocked") {
    if (!task.dependencies.every(isFinal)) return "dependencies";
    return task.readyAt > pool.now ? "delayed" : "concurrency";
  }
  if (task.state !== "queued") return "not_waiting";
  if (pool.settings.paused) return "paused";
  const live = pool.bots.filter((bot) => bot.live);
  if (live.length === 0) return "no_bots";
  return live.some((bot) => suits(bot, task)) ? undefined : "no_matching_bot";
}
