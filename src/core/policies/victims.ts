// The running tasks that may be preempted, and the choice among them: the worst priority first, and then the least
// work lost.
import { compareText, SortedList } from "../collections/sorted-list.ts";
import type { Bot } from "../fleet/bot.ts";
import type { Portion, Room } from "../fleet/room.ts";
import type { Pool } from "../pool.ts";
import { timesOutAt } from "../tasks/attempts.ts";
import { costOf, lastAttempt, type Task } from "../tasks/task.ts";
import { Timer } from "../timers.ts";
import { toMs } from "../units.ts";

export interface Victim {
  task: Task;
  bot: Bot;
  startedAt: number;
  /** It has run for the pool's `minRunSecs`. */
  isRipe: boolean;
}

/** Tasks to stop on one bot, with the best priority among them and the work that they would lose. */
export interface Choice {
  tasks: Task[];
  priority: number;
  lost: number;
}

export const compareChoices = (left: Choice, right: Choice): number =>
  right.priority - left.priority || left.lost - right.lost || left.tasks.length - right.tasks.length;

const oldestFirst = (left: Victim, right: Victim): number =>
  left.startedAt - right.startedAt || compareText(left.task.id, right.task.id);

export class Victims {
  /** The worst priority first, and within it the latest start. */
  readonly ripe = new SortedList<Victim>(
    (left, right) => right.task.priority - left.task.priority || oldestFirst(right, left),
  );
  readonly #pool: Pool;
  readonly #young = new SortedList<Victim>(oldestFirst);
  readonly #byTask = new Map<Task, Victim>();
  readonly #timer: Timer;

  constructor(pool: Pool, onRipe: () => void) {
    this.#pool = pool;
    this.#timer = new Timer("preemption", () => (this.#ripen(), onRipe()));
  }

  add(task: Task, bot: Bot): void {
    const victim = { task, bot, startedAt: lastAttempt(task)!.startedAt, isRipe: false };
    if ((task.notes.preempted?.times ?? 0) >= this.#pool.settings.preemption.maxTimes) return;
    this.#byTask.set(task, victim);
    this.#young.add(victim);
    this.#ripen();
  }

  delete(task: Task): void {
    const victim = this.#byTask.get(task);
    if (!victim) return;
    this.#byTask.delete(task);
    (victim.isRipe ? this.ripe : this.#young).delete(victim);
  }

  /** What to stop on a bot so that its room has this portion, among tasks of `priority` or worse. */
  choose(bot: Bot, room: Room, portion: Portion, priority: number): Choice | undefined {
    const options = [...bot.tasks]
      .filter((task) => task.priority >= priority && this.#mayStop(task))
      .map((task) => ({ alone: this.#choiceOf([task]), task, frees: room.portionOf(task) }))
      .sort((left, right) => compareChoices(left.alone, right.alone));
    const wouldFit = (some: typeof options): boolean => {
      for (const { frees } of some) room.giveBack(frees);
      const fits = room.fits(portion);
      for (const { frees } of some) room.take(frees);
      return fits;
    };
    if (!wouldFit(options)) return undefined;
    const single = options.find((option) => wouldFit([option]))?.alone;

    // Stop them in order until there is room, and then spare each that turns out not to be needed.
    let count = 0;
    while (!room.fits(portion)) room.giveBack(options[count++]!.frees);
    const needed = options
      .slice(0, count)
      .reverse()
      .filter(({ frees }) => {
        room.take(frees);
        if (room.fits(portion)) return false;
        room.giveBack(frees);
        return true;
      });
    const several = this.#choiceOf(needed.map(({ task }) => task));
    return single && compareChoices(single, several) < 0 ? single : several;
  }

  /** One that is ending anyway is not, and neither is one whose bot has gone silent. */
  #mayStop(task: Task): boolean {
    const { now } = this.#pool;
    const attempt = lastAttempt(task)!;
    const isEnding = task.notes.canceling !== undefined || now >= timesOutAt(task, attempt);
    return this.#byTask.get(task)?.isRipe === true && !isEnding && attempt.leaseUntil > now;
  }

  #choiceOf(tasks: Task[]): Choice {
    let [priority, lost] = [Infinity, 0];
    for (const task of tasks) {
      priority = Math.min(priority, task.priority);
      lost += (this.#pool.now - lastAttempt(task)!.startedAt) * costOf(task);
    }
    return { tasks, priority, lost };
  }

  #ripen(): void {
    const { now, timers, settings } = this.#pool;
    for (let victim; (victim = this.#young.first);) {
      const ripeAt = victim.startedAt + toMs(settings.preemption.minRunSecs);
      if (ripeAt > now) return timers.fireBy(this.#timer, ripeAt);
      this.#young.delete(victim);
      victim.isRipe = true;
      this.ripe.add(victim);
    }
  }
}
