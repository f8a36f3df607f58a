// When room that is kept may be lent. What has been learned of run times is left open: it may be anything from
// nothing to a task's timeout.
import { hasRoomBeside } from "./eligibility.ts";
import { timesOutAt } from "./life-cycle.ts";
import { attemptOf, type Bot, type Pool, type Task, type Want } from "./state.ts";

const givenMs = ({ request: { expectedSecs, timeoutSecs = 21_600 } }: Task) =>
  expectedSecs === undefined ? undefined : Math.min(expectedSecs, timeoutSecs) * 1000;

export function mayLend(pool: Pool, want: Want, bot: Bot, task: Task) {
  if (!pool.settings.backfill) return false;
  const isOnOneBot = want.groups.length === 0 && pool.settings.controlCost === 0;
  const running = isOnOneBot ? pool.heldBy(bot) : pool.inState("running");
  const latestEnd = (run: Task) =>
    Math.max(pool.now, Math.min(attemptOf(run).startedAt + (givenMs(run) ?? Infinity), timesOutAt(run)));
  const ends = running.map(latestEnd).sort((left, right) => left - right);
  const stillAt = (time: number) => running.filter((run) => latestEnd(run) > time);
  const couldStartAt = isOnOneBot
    ? ends.find((at) => hasRoomBeside(pool, bot, want.task, stillAt(at)))
    : ends.at(-1);
  if (pool.now + (givenMs(task) ?? 0) <= (couldStartAt ?? pool.now)) return true;
  if (!isOnOneBot) return true;
  const staying = stillAt(couldStartAt ?? pool.now).filter((run) => givenMs(run) !== undefined);
  const isExact = running.every((run) => givenMs(run) !== undefined);
  return hasRoomBeside(pool, bot, task, [want.task, ...(isExact ? staying : [])]);
}
