// The limits of a bot and of some groups, on paper, for working out what would fit once certain tasks had ended.
import type { Group } from "../policies/groups.ts";
import { takenOf } from "../policies/resources.ts";
import type { Pool } from "../pool.ts";
import type { Ask } from "../queues/lane.ts";
import { costOf, lastAttempt, type Task } from "../tasks/task.ts";
import { COST_UNIT } from "../units.ts";
import type { Bot } from "./bot.ts";

/** What a task takes under each of a room's limits. */
export type Portion = number[];

type Sized = Pick<Ask, "cost" | "options" | "queue">;

export class Room {
  readonly #pool: Pool;
  readonly #bot: Bot | undefined;
  readonly #groups: readonly Group[];
  /** The bot's capacity and each of its resources, and then each group's budget and count. */
  readonly #limits: number[] = [];
  readonly #free: number[] = [];

  constructor(pool: Pool, bot: Bot | undefined, groups: readonly Group[] = []) {
    this.#pool = pool;
    this.#bot = bot;
    this.#groups = groups;
    if (bot) {
      if (bot.capacity === undefined) this.#addLimit(COST_UNIT, bot.tasks.size * COST_UNIT);
      else this.#addLimit(bot.capacity, bot.used + bot.controlUsed);
      for (const [name, { total }] of bot.profile.offers) this.#addLimit(total, bot.usedOf(name));
    }
    for (const { budget = Infinity, used, maxRunning, running } of groups) {
      this.#addLimit(budget, used);
      // A count is never oversize.
      this.#limits.push(Infinity);
      this.#free.push(maxRunning - running);
    }
  }

  /** At most this many running tasks take any of it. */
  get occupancy(): number {
    const own = (this.#bot?.tasks.size ?? 0) + (this.#bot?.controlled?.size ?? 0);
    return this.#groups.reduce((sum, { running }) => sum + running, own);
  }

  occupants(): Iterable<Task> {
    const { tasks = [], controlled = [] } = this.#bot ?? {};
    if (this.occupancy === this.#bot?.tasks.size) return tasks;
    return new Set([...tasks, ...controlled, ...this.#groups.flatMap((group) => [...group.tasks])]);
  }

  /** What a queued task would take on some bot. An oversize one takes all there is. */
  portionFor(ask: Sized, bot: Bot): Portion {
    const control = bot === this.#bot && bot.role !== "execution" ? this.#pool.rules.controlCost : 0;
    const portion = this.#portion(ask, bot, control);
    for (let at = 0; at < portion.length; at++) portion[at] = Math.min(portion[at]!, this.#limits[at]!);
    return portion;
  }

  portionOf(running: Task): Portion {
    const { fleet, queues } = this.#pool;
    const { bot, notes } = lastAttempt(running)!;
    const control = notes.controller && notes.controller.name === this.#bot?.name ? notes.controller.cost : 0;
    const sized = { cost: costOf(running), options: running.options, queue: queues.get(running.queue)! };
    return this.#portion(sized, fleet.bots.get(bot)!, control);
  }

  fits(portion: Portion): boolean {
    return portion.every((amount, at) => amount === 0 || amount <= this.#free[at]!);
  }

  /** How many such portions it has room for, in part or whole. */
  countOf(portion: Portion): number {
    return portion.reduce(
      (least, amount, at) => (amount > 0 ? Math.min(least, this.#free[at]! / amount) : least),
      Infinity,
    );
  }

  take(portion: Portion, times = 1): void {
    for (let at = 0; at < portion.length; at++) this.#free[at]! -= portion[at]! * times;
  }

  giveBack(portion: Portion): void {
    this.take(portion, -1);
  }

  /** The part of a portion that is not in any group. */
  onBotAlone(portion: Portion): Portion {
    return portion.slice(0, this.#free.length - 2 * this.#groups.length);
  }

  takeInGroups(loads: ReadonlyMap<Group, Pick<Group, "used" | "running">>): void {
    const inGroups = this.#groups.flatMap((group) => [
      loads.get(group)?.used ?? 0,
      loads.get(group)?.running ?? 0,
    ]);
    this.take([...this.onBotAlone(this.#free).fill(0), ...inGroups]);
  }

  #addLimit(limit: number, used: number): void {
    this.#limits.push(limit);
    this.#free.push(limit - used);
  }

  #portion({ cost, options: { resources }, queue }: Sized, bot: Bot, control: number): Portion {
    const own = this.#bot;
    const portion: Portion = [];
    if (own) {
      const here = Number(bot === own);
      portion.push(own.capacity === undefined ? here * COST_UNIT : here * cost + control);
      for (const [name, offer] of own.profile.offers)
        portion.push(here * takenOf(offer, resources?.find((each) => each[0] === name)?.[1] ?? 0));
    }
    const { groups } = this.#pool.policies;
    for (const group of this.#groups) {
      const isIn = Number((group.of === "bots" ? groups.ofBot(bot) : groups.ofQueue(queue)).includes(group));
      portion.push(isIn * cost, isIn);
    }
    return portion;
  }
}
