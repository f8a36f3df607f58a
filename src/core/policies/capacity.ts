// A bot holds tasks up to its capacity in total cost. One without a capacity runs a task at a time.
import type { Bot } from "../fleet/bot.ts";
import { aheadClause, botNames, counted, needsText, quote } from "../insight/words.ts";
import type { Pool } from "../pool.ts";
import type { Ask } from "../queues/lane.ts";
import type { Rules } from "../rules.ts";
import type { Task } from "../tasks/task.ts";
import { COST_UNIT, toAmount } from "../units.ts";
import type { Case, Obstacle, Policy } from "./policy.ts";

/** Whether a limit could take this cost if nothing else ran under it. */
export const couldEverFit = (rules: Rules, limit: number | undefined, cost: number): boolean =>
  limit === undefined || cost <= limit || (rules.runAlone && limit > 0);

/** Whether a cost that could ever fit does so now. An oversize one fits only where nothing runs. */
export const fitsNow = (limit: number, used: number, cost: number): boolean =>
  used === 0 || used + cost <= limit;

export const runAloneAdvice = ({ runAlone }: Rules): string =>
  runAlone ? "" : `, or set the pool's "oversize" to "runAlone"`;

export class Capacity implements Policy {
  readonly #pool: Pool;

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  laneKey({ options: { cost = COST_UNIT } }: Task): string {
    return cost === COST_UNIT ? "" : `\tcost ${cost}`;
  }

  rulesOut(bot: Bot, ask: Ask): Obstacle | undefined {
    return couldEverFit(this.#pool.rules, bot.capacity, this.#costOn(bot, ask)) ? undefined : "too_large";
  }

  holdsBack(bot: Bot, ask: Ask): Obstacle | undefined {
    return this.hasRoom(bot, ask) ? undefined : "busy";
  }

  hasRoom(bot: Bot, ask: Ask): boolean {
    if (bot.capacity === undefined) return bot.tasks.size === 0;
    return fitsNow(bot.capacity, bot.used + bot.controlUsed, this.#costOn(bot, ask));
  }

  isOversize(bot: Bot, ask: Ask): boolean {
    return bot.capacity !== undefined && this.#costOn(bot, ask) > bot.capacity;
  }

  /** Above this cost, a task can neither start on the bot nor have it reserved. */
  mostCostOn({ capacity, room }: Bot, mayReserve: boolean): number {
    if (capacity === undefined) return Infinity;
    if (mayReserve || room === capacity) return this.#pool.rules.runAlone ? Infinity : capacity;
    return room;
  }

  explain(found: Case): string {
    return this.rulesOut(found.bots[0]!, found.ask) ? this.#tooLarge(found) : this.#busy(found);
  }

  /** A bot that can control attempts also controls its own. */
  #costOn({ role }: Bot, { cost }: Ask): number {
    return role === "execution" ? cost : cost + this.#pool.rules.controlCost;
  }

  #tooLarge({ ask, bots: [largest] }: Case): string {
    return `It costs ${toAmount(this.#costOn(largest!, ask))}, and the largest bot that meets its needs has a capacity of ${toAmount(largest!.capacity!)}: lower its cost or add a larger bot${runAloneAdvice(this.#pool.rules)}.`;
  }

  #busy({ ask, bots, matchingBots, ahead }: Case): string {
    const kept = this.#pool.policies.reservations.botKeptFor(ask);
    if (kept && ahead === 0)
      return `No matching bot has room for its cost of ${toAmount(ask.cost)} yet, so ${quote(kept.name)} is being kept for it: it starts when enough of that bot's tasks have ended.`;
    const count = bots.length;
    const busy =
      matchingBots === 1
        ? `The only matching bot, ${botNames(bots)}, is busy`
        : count === matchingBots
          ? `${count === 2 ? "Both matching bots" : `All ${counted(count, "matching bot")}`} are busy`
          : `Of ${counted(matchingBots, "matching bot")}, ${count} ${count === 1 ? "is" : "are"} busy and the rest draining or cooling off`;
    const needs = needsText(ask.queue.needs.dimensions);
    return `${busy}, and ${aheadClause(ahead)}: wait, or add bots${needs && ` with ${needs}`}${ahead > 0 ? ", or give it a better priority" : ""}.`;
  }
}
