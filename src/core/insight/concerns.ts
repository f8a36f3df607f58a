// What in a pool needs an operator's attention, judged from its stats.
import type { Concern, PoolStats, Queue, WaitReason } from "../../protocol/index.ts";

const NEARLY_FULL = 0.8;
const LONG_WAIT_SECS = 1800;
/** Waits that do not end just because a bot comes free. */
const LASTING: (WaitReason | null)[] = ["bots_draining", "bots_cooling_off", "no_controller"];
/** These are concerns of their own. */
const TOLD_APART: (WaitReason | null)[] = ["paused", "group_limit"];

function heldUpIn({ queued, strandedTasks, reason, oldestSecs }: Queue): number {
  // A stranded task's long wait says nothing of the others in its queue.
  const isSlow = strandedTasks === 0 && (oldestSecs ?? 0) > LONG_WAIT_SECS && !TOLD_APART.includes(reason);
  return isSlow || LASTING.includes(reason) ? queued - strandedTasks : 0;
}

export function concernsOf(stats: Omit<PoolStats, "concerns">): Concern[] {
  const { bots, store, queues, tasks } = stats;
  const concerns: Concern[] = [];
  const add = (
    kind: Concern["kind"],
    count: number,
    subject: string | null = null,
    isSo = count > 0,
  ): void => {
    if (isSo) concerns.push({ kind, count, subject });
  };
  const heldByGroup = new Map<string, number>();
  for (const { heldBy } of queues)
    if (heldBy) heldByGroup.set(heldBy.group, (heldByGroup.get(heldBy.group) ?? 0) + heldBy.tasks);

  add("no_bots_in_service", bots.idle + bots.busy === 0 ? bots.draining + bots.offline : 0);
  add("stranded", stats.strandedTasks);
  add("store_nearly_full", 0, null, store.usedBytes >= NEARLY_FULL * (store.maxBytes ?? Infinity));
  add("set_aside", stats.setAside);
  add("paused", tasks.queued, null, stats.paused);
  for (const queue of queues) add("held_up", heldUpIn(queue), queue.id);
  for (const [group, held] of heldByGroup) add("group_limit", held, group);
  add("bots_cooling_off", bots.coolingOff);
  add("webhooks_failing", stats.webhooks.failing);
  return concerns;
}
