// One look at the urgent tasks that wait: which of them no bot has room for, and what to stop for each.
import { entryOf } from "../collections/multimap.ts";
import type { Sliced } from "../collections/sliced.ts";
import type { Bot } from "../fleet/bot.ts";
import { Room } from "../fleet/room.ts";
import { hasMatchingBot } from "../fleet/survey.ts";
import type { Pool } from "../pool.ts";
import { type Ask, compareNumbers, type Lane } from "../queues/lane.ts";
import type { Task } from "../tasks/task.ts";
import { type Group, isAtMaxRunning, isShortOfBudget } from "./groups.ts";
import type { Hold, Preemption } from "./preemption.ts";
import { type Choice, compareChoices } from "./victims.ts";

/** How far into a lane it looks, and how many bots it compares for one task. */
const MOST_TASKS = 10_000;
const MOST_COMPARED = 50;
/** What each task adds to the cost of working out a bot's room, in looks. */
const ROOM_LOOKS = 10;

/** Urgent tasks of one lane and one priority, in order. */
interface Line {
  lane: Lane;
  tasks: Task[];
}

export class Review {
  /** About how many bots and tasks it has looked at. */
  looks = 0;
  readonly #pool: Pool;
  /** Bots that have room now, less what earlier urgent tasks will take when they poll. */
  readonly #ready = new Map<Bot, Room>();

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  get #preemption(): Preemption {
    return this.#pool.policies.preemption;
  }

  *run(): Sliced<void> {
    const preemption = this.#preemption;
    for (const hold of [...preemption.holds.values()]) {
      if (preemption.holds.get(hold.task) === hold && !this.#stillWorks(hold)) preemption.drop(hold);
      yield;
    }
    if (this.#pool.settings.paused || !this.#pool.queues.hasQueuedFrom(preemption.urgentFrom)) return;
    for (const line of yield* this.#urgentLines()) yield* this.#makeRoom(line);
  }

  #stillWorks({ task, bot }: Hold): boolean {
    const ask = this.#pool.queues.askOf(task);
    if (!this.#couldStart(bot, ask)) return false;
    const room = this.#comingRoom(bot, ask);
    const portion = room.portionFor(ask, bot);
    room.giveBack(portion);
    return room.fits(portion);
  }

  *#urgentLines(): Sliced<Line[]> {
    const { queues, rules } = this.#pool;
    const { urgentFrom, holds } = this.#preemption;
    const lines: Line[] = [];
    for (const [at, { lanes }] of queues.all().entries()) {
      for (const lane of lanes.values()) {
        const byPriority = new Map<number, Task[]>();
        const stopAt = this.looks + MOST_TASKS;
        lane.tasks.find((task) => {
          const isUrgent = task.priority <= urgentFrom;
          if (isUrgent && !task.notes.preempted && !holds.has(task))
            entryOf(byPriority, task.priority, (): Task[] => []).push(task);
          // Only aging puts an urgent task behind one that is not.
          return ++this.looks === stopAt || (!isUrgent && rules.agingMs === undefined);
        });
        for (const tasks of byPriority.values()) lines.push({ lane, tasks });
      }
      if (at % 100 === 99) yield;
    }
    return lines.sort(
      ({ tasks: [left] }, { tasks: [right] }) =>
        left!.priority - right!.priority || compareNumbers(left!, right!),
    );
  }

  *#makeRoom({ lane, tasks }: Line): Sliced<void> {
    const pool = this.#pool;
    const { priority } = tasks[0]!;
    const isStillUrgent = (task: Task): boolean => task.lane === lane && task.priority === priority;
    const first = tasks.find(isStillUrgent);
    if (!first || !hasMatchingBot(pool, lane)) return;
    /** Bots that have been found to be of no use to these tasks. */
    const useless = new Set<Bot>();
    const emptying = new Set(this.#preemption.stopping.values());
    const isPossible = this.#bestHold(first, new Set(emptying), useless) !== undefined;
    const waiting = isPossible ? tasks.slice(this.#countReady(pool.queues.askOf(first), tasks.length)) : [];
    for (const task of waiting) {
      const hold = isStillUrgent(task) ? this.#bestHold(task, emptying, useless) : null;
      if (hold === undefined) break;
      if (hold) this.#preemption.hold(hold);
      if (hold) emptying.add(hold.bot);
      yield;
    }
    yield;
  }

  /** How many such tasks can start without anything being stopped. */
  #countReady(ask: Ask, most: number): number {
    const pool = this.#pool;
    let count = 0;
    pool.fleet.find(ask.queue.needs, (bot) => {
      this.looks++;
      if (pool.policies.obstacleTo(bot, ask)) return false;
      const room = entryOf(this.#ready, bot, () => new Room(pool, bot));
      const portion = room.portionFor(ask, bot);
      const more = Math.max(Math.min(Math.floor(room.countOf(portion)), most - count), 0);
      room.take(portion, more);
      return (count += more) === most;
    });
    return count;
  }

  /** `emptying` are bots whose stopping tasks may leave room enough. Those that do not are taken out of it. */
  #bestHold(task: Task, emptying: Set<Bot>, useless: Set<Bot>): Hold | undefined {
    const { victims } = this.#preemption;
    const ask = this.#pool.queues.askOf(task);
    const from = task.priority + this.#pool.settings.preemption.priorityGap;
    const choiceOn = (bot: Bot): Choice | undefined => {
      if (!this.#couldStart(bot, ask)) return undefined;
      const room = this.#comingRoom(bot, ask);
      return victims.choose(bot, room, room.portionFor(ask, bot), from);
    };
    const holdOf = (bot: Bot, { tasks }: Choice): Hold => {
      const isFull = (group: Group): boolean => isAtMaxRunning(group) || isShortOfBudget(group, ask.cost);
      return { task, bot, victims: tasks, groups: this.#pool.policies.groups.of(bot, ask).filter(isFull) };
    };
    for (const bot of emptying) {
      const choice = choiceOn(bot);
      if (choice?.tasks.length === 0) return holdOf(bot, choice);
      emptying.delete(bot);
    }

    let best: [Bot, Choice] | undefined;
    const compared = new Set<Bot>();
    victims.ripe.find(({ task: { priority }, bot }) => {
      this.looks++;
      if (priority < (best?.[1].priority ?? from) || compared.size === MOST_COMPARED) return true;
      if (useless.has(bot) || compared.has(bot)) return false;
      const choice = choiceOn(bot);
      (choice ? compared : useless).add(bot);
      if (choice && (!best || compareChoices(choice, best[1]) < 0)) best = [bot, choice];
      return false;
    });
    return best && holdOf(...best);
  }

  /** Whether only a lack of room keeps the task from the bot. */
  #couldStart(bot: Bot, ask: Ask): boolean {
    const { policies } = this.#pool;
    const { capacity, groups, reservations, preemption } = policies;
    if (!bot.live || !ask.queue.needs.areServedBy(bot.profile, bot.name) || policies.rulesOut(bot, ask))
      return false;
    const rival = reservations.holdsAgainst(bot, ask)?.lane.tasks.first;
    if (rival && rival.priority < ask.task!.priority && !preemption.holds.has(rival)) return false;
    const ofRoom: unknown[] = [capacity, groups, reservations, preemption];
    return policies.with.holdsBack.every((policy) => ofRoom.includes(policy) || !policy.holdsBack(bot, ask));
  }

  /** The room that a bot will have, once what is stopping has gone and every hold is filled. */
  #comingRoom(bot: Bot, ask: Ask): Room {
    const { stopping, holdsByBot, comingIn } = this.#preemption;
    const room = new Room(this.#pool, bot, this.#pool.policies.groups.of(bot, ask));
    this.looks += ROOM_LOOKS * (1 + bot.tasks.size);
    for (const task of bot.tasks) {
      if (stopping.has(task)) room.giveBack(room.onBotAlone(room.portionOf(task)));
      else if (task.notes.canceling !== undefined) room.giveBack(room.portionOf(task));
    }
    for (const { task } of holdsByBot.of(bot)) room.take(room.onBotAlone(room.portionFor(task.lane!, bot)));
    room.takeInGroups(comingIn);
    return room;
  }
}
