// Where a pool has a control cost, each attempt also takes capacity on a bot that controls it.
import { compareText, SortedList } from "../collections/sorted-list.ts";
import type { Bot } from "../fleet/bot.ts";
import type { Pool } from "../pool.ts";
import type { Ask } from "../queues/lane.ts";
import { lastAttempt, note, type Task } from "../tasks/task.ts";
import type { Obstacle, Policy } from "./policy.ts";

/** The room of a controller without a capacity. */
const UNLIMITED = 1e15;

interface Controller {
  bot: Bot;
  room: number;
}

export class Control implements Policy {
  readonly #pool: Pool;
  readonly #controllers = new Map<Bot, Controller>();
  readonly #roomiestFirst = new SortedList<Controller>(
    (left, right) => right.room - left.room || compareText(left.bot.name, right.bot.name),
  );

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  /** Whether an attempt on this bot needs another to control it. */
  isNeededBy(bot: Bot): boolean {
    return this.#pool.rules.controlCost > 0 && bot.role === "execution";
  }

  /** The bot with the most room to control one more attempt. One that is kept for a better task has none. */
  controllerFor(ask?: Ask): Bot | undefined {
    const { rules, policies } = this.#pool;
    const isFree = ({ bot, room }: Controller): boolean =>
      room < rules.controlCost || !ask || !policies.reservations.holdsAgainst(bot, ask);
    const best = this.#roomiestFirst.find(isFree);
    return best && best.room >= rules.controlCost ? best.bot : undefined;
  }

  holdsBack(bot: Bot): Obstacle | undefined {
    return this.isNeededBy(bot) && !this.controllerFor() ? "no_controller" : undefined;
  }

  barsFrom(bot: Bot, ask: Ask): boolean {
    return this.holdsBack(bot) !== undefined && !this.#pool.policies.rulesOut(bot, ask);
  }

  explain(): string {
    return `Each attempt in this pool takes ${this.#pool.settings.controlCost} on a controlling bot, and no live control or hybrid bot has that much free: start one, or lower the pool's controlCost.`;
  }

  starting(task: Task, runner: Bot): void {
    const { rules, queues } = this.#pool;
    if (rules.controlCost === 0) return;
    const { name, number } = this.isNeededBy(runner) ? this.controllerFor(queues.askOf(task))! : runner;
    note(lastAttempt(task)!, { controller: { name, number, cost: rules.controlCost } });
  }

  /** An attempt outlives its controller, so there may be nobody to give the capacity back to. */
  counted(task: Task, _runner: Bot, change: 1 | -1): void {
    const held = lastAttempt(task)!.notes.controller;
    const controller = held && this.#pool.fleet.bots.get(held.name);
    if (!held || controller?.number !== held.number) return;
    controller.controlUsed += held.cost * change;
    if (change === 1) (controller.controlled ??= new Set()).add(task);
    else controller.controlled!.delete(task);
    this.#pool.policies.botChanged(controller);
  }

  botChanged(bot: Bot): void {
    if (bot.role === "execution" && this.#controllers.size === 0) return;
    const before = this.#controllers.get(bot);
    if (before) this.#roomiestFirst.delete(before);
    if (bot.role === "execution" || !bot.isInService) return void this.#controllers.delete(bot);
    const controller = { bot, room: bot.capacity === undefined ? UNLIMITED - bot.controlUsed : bot.room };
    this.#controllers.set(bot, controller);
    this.#roomiestFirst.add(controller);
    if (this.#pool.rules.controlCost > 0 && controller.room > (before?.room ?? 0))
      this.#pool.parking.relieve();
  }
}
