// A bot holds tasks up to its capacity in total cost, and up to what it offers of each other resource. One without
// a capacity runs a task at a time.
import { nearest } from "../../protocol/index.ts";
import type { Amounts } from "../collections/amounts.ts";
import type { Bot } from "../fleet/bot.ts";
import { aheadClause, amountText, botNames, counted, needsText, quote } from "../insight/words.ts";
import type { Pool } from "../pool.ts";
import type { Limit } from "../queues/lane-index.ts";
import { type Ask, COST } from "../queues/lane.ts";
import type { Rules } from "../rules.ts";
import type { Task } from "../tasks/task.ts";
import { COST_UNIT, toAmount } from "../units.ts";
import type { Case, Obstacle, Policy } from "./policy.ts";
import { takenOf } from "./resources.ts";

/** Whether a limit could take this amount if nothing else ran under it. */
export const couldEverFit = (rules: Rules, limit: number | undefined, amount: number): boolean =>
  limit === undefined || amount <= limit || (rules.runAlone && limit > 0);

/** Whether an amount that could ever fit does so now. An oversize one fits only where nothing runs. */
export const fitsNow = (limit: number, used: number, amount: number): boolean =>
  used === 0 || used + amount <= limit;

export const runAloneAdvice = ({ runAlone }: Rules): string =>
  runAlone ? "" : `, or set the pool's "oversize" to "runAlone"`;

type Test = (limit: number, used: number, amount: number, rules: Rules) => boolean;

const EVER: Test = (limit, _used, amount, rules) => couldEverFit(rules, limit, amount);
const WHOLLY: Test = (limit, _used, amount) => amount <= limit;

const totalOn = (bot: Bot, name: string): number =>
  name === COST ? (bot.capacity ?? Infinity) : (bot.profile.offers.get(name)?.total ?? 0);

export const askedOf = ({ options }: Ask, name: string): string =>
  amountText(name, options.resources!.find((each) => each[0] === name)![1]);

export class Capacity implements Policy {
  readonly #pool: Pool;

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  laneKey({ options: { cost = COST_UNIT, resources } }: Task): string {
    let key = cost === COST_UNIT ? "" : `\tcost ${cost}`;
    if (resources) for (const [name, amount] of resources) key += `\t${name}=${amount}`;
    return key;
  }

  rulesOut(bot: Bot, ask: Ask): Obstacle | undefined {
    return this.#failing(bot, ask, EVER) === undefined ? undefined : "too_large";
  }

  holdsBack(bot: Bot, ask: Ask): Obstacle | undefined {
    return this.hasRoom(bot, ask) ? undefined : "busy";
  }

  hasRoom(bot: Bot, ask: Ask): boolean {
    return bot.capacity === undefined ? bot.tasks.size === 0 : this.#failing(bot, ask, fitsNow) === undefined;
  }

  isOversize(bot: Bot, ask: Ask): boolean {
    return this.#pool.rules.runAlone && this.#failing(bot, ask, WHOLLY) !== undefined;
  }

  /** Above this, a task cannot start on the bot: now, or with `ever` at any time. */
  limitOn(bot: Bot, ever: boolean): Limit {
    const { capacity, used, controlUsed, profile } = bot;
    const cost = capacity === undefined ? Infinity : this.#most(capacity, ever ? 0 : used + controlUsed);
    const amounts = (): Amounts => {
      const most: [string, number][] = [[COST, cost]];
      for (const [name, { total }] of profile.offers)
        most.push([name, this.#most(total, ever ? 0 : bot.usedOf(name))]);
      return most;
    };
    return { cost, amounts };
  }

  /** The resource, other than capacity, that keeps the task from the bot. */
  shortOf(bot: Bot, ask: Ask): string | undefined {
    return (this.#failing(bot, ask, EVER) ?? this.#failing(bot, ask, fitsNow)) || undefined;
  }

  explain(found: Case): string {
    return this.rulesOut(found.bots[0]!, found.ask) ? this.#tooLarge(found) : this.#busy(found);
  }

  #most(total: number, used: number): number {
    return used === 0 && this.#pool.rules.runAlone ? Infinity : Math.max(total - used, 0);
  }

  /** The first of the task's resources that fails the test on this bot. */
  #failing(bot: Bot, ask: Ask, test: Test): string | undefined {
    const { rules } = this.#pool;
    if (
      bot.capacity !== undefined &&
      !test(bot.capacity, bot.used + bot.controlUsed, this.#costOn(bot, ask), rules)
    )
      return COST;
    const { resources } = ask.options;
    if (!resources) return undefined;
    for (const [name, amount] of resources) {
      const offer = bot.profile.offers.get(name);
      if (!test(offer?.total ?? 0, bot.usedOf(name), takenOf(offer, amount), rules)) return name;
    }
    return undefined;
  }

  /** A bot that can control attempts also controls its own. */
  #costOn({ role }: Bot, { cost }: Ask): number {
    return role === "execution" ? cost : cost + this.#pool.rules.controlCost;
  }

  #tooLarge({ ask, bots: all }: Case): string {
    const { rules } = this.#pool;
    const bots = all.filter((bot) => this.rulesOut(bot, ask));
    const largestIn = (name: string): Bot =>
      bots.reduce((most, bot) => (totalOn(bot, name) > totalOn(most, name) ? bot : most));
    const asked: Amounts = [[COST, this.#costOn(largestIn(COST), ask)], ...(ask.options.resources ?? [])];
    const [name, amount = 0] =
      asked.find(([each, size]) => !couldEverFit(rules, totalOn(largestIn(each), each), size)) ?? [];
    if (name === undefined) {
      const short = this.#failing(bots[0]!, ask, EVER)!;
      return `No bot that meets its needs is large enough in all that it takes at once (${quote(bots[0]!.name)} has too little ${short === COST ? "capacity" : short}): ask for less, or add a larger bot.`;
    }
    const most = toAmount(totalOn(largestIn(name), name));
    if (name === COST)
      return `It costs ${toAmount(amount)}, and the largest bot that meets its needs has a capacity of ${most}: lower its cost or add a larger bot${runAloneAdvice(rules)}.`;
    if (most > 0)
      return `It takes ${askedOf(ask, name)}, and no bot that meets its needs offers more than ${most}: ask for less or add a larger bot${runAloneAdvice(rules)}.`;
    const [close] = nearest(name, new Set(bots.flatMap(({ profile }) => [...profile.offers.keys()])));
    const fix =
      close && close !== name
        ? `did you mean ${quote(close)}?`
        : `start one that does, as with "muster bot --resource ${amountText(name, amount)}".`;
    return `It takes ${askedOf(ask, name)}, and no live bot that meets its needs offers any ${name}: ${fix}`;
  }

  /** What the task takes of the resource that the most of these bots are short of, unless that is capacity. */
  #shortage(ask: Ask, bots: Bot[]): string | undefined {
    const counts = new Map<string, number>();
    for (const bot of ask.options.resources ? bots : []) {
      const name = this.shortOf(bot, ask) ?? COST;
      counts.set(name, (counts.get(name) ?? 0) + 1);
    }
    const [name = COST] = [...counts].sort((left, right) => right[1] - left[1])[0] ?? [];
    return name === COST ? undefined : askedOf(ask, name);
  }

  #busy({ ask, bots, matchingBots, ahead }: Case): string {
    const kept = this.#pool.policies.reservations.botKeptFor(ask);
    const short = this.#shortage(ask, kept ? [kept] : bots);
    if (kept && ahead === 0)
      return `No matching bot has room for its ${short ?? `cost of ${toAmount(ask.cost)}`} yet, so ${quote(kept.name)} is being kept for it: it starts when enough of that bot's tasks have ended.`;
    const count = bots.length;
    const busy =
      matchingBots === 1
        ? `The only matching bot, ${botNames(bots)}, is busy`
        : count === matchingBots
          ? `${count === 2 ? "Both matching bots" : `All ${counted(count, "matching bot")}`} are busy`
          : `Of ${counted(matchingBots, "matching bot")}, ${count} ${count === 1 ? "is" : "are"} busy and the rest draining or cooling off`;
    const needs = needsText(ask.queue.needs.dimensions);
    return `${busy}${short ? `, with no room for its ${short}` : ""}, and ${aheadClause(ahead)}: wait, or add bots${needs && ` with ${needs}`}${ahead > 0 ? ", or give it a better priority" : ""}.`;
  }
}
