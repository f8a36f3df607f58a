import { dropReservationsOf } from "../policies/reservations.ts";
import { type Bot, bots, controllersKey, controllingKey, heldBy, profiles, setLive } from "../records/bot.ts";
import { CHANGE, logChange } from "../records/changes.ts";
import { type Task, tasks } from "../records/task.ts";
import { clearTimer, TIMER } from "../records/timers.ts";
import { now } from "../storage/call.ts";
import { find, prefetch, remove } from "../storage/table.ts";
import { deleteKey, scoresOf } from "../storage/writes.ts";
import type { Refusal, Step, Writes } from "../wire/writes.ts";
import { loseAttempt } from "./lease.ts";

const STEP = 500;

/** Ends a step's worth of a bot's attempts. Returns whether it now has none. */
export function endEachAttempt(bot: Bot, end: (task: Task) => void): boolean {
  if (bot.running === 0) return true;
  const ids = heldBy(bot, STEP);
  prefetch(tasks, ids);
  for (const id of ids) end(find(tasks, id)!);
  return bot.running === 0;
}

export function forgetBot(bot: Bot): void {
  const { name } = bot;
  setLive(bot, false);
  dropReservationsOf(bot);
  remove(bots, name);
  remove(profiles, name);
  clearTimer(TIMER.bot, name);
  scoresOf(controllersKey).set(name, false);
  if (bot.controlUsed > 0) deleteKey(controllingKey(name));
  logChange(CHANGE.bot, name);
}

export function removeBot({ bot: name }: Writes["removeBot"][0]): Step | Refusal {
  const bot = find(bots, name);
  if (bot === undefined) return { refused: "no_bot" };
  if (!endEachAttempt(bot, (task) => loseAttempt(task, now))) return { again: true };
  forgetBot(bot);
  return {};
}
