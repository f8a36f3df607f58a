// A group caps the count or the total cost of what runs on some bots, or of some tasks wherever they run.
import { asPlainData } from "../digest.ts";
import type { Bot } from "../fleet/bot.ts";
import type { Profile } from "../fleet/profile.ts";
import { aheadClause, quote } from "../insight/words.ts";
import type { Pool } from "../pool.ts";
import type { Ask } from "../queues/lane.ts";
import { Needs } from "../queues/needs.ts";
import type { Queue } from "../queues/queue.ts";
import { costOf, type Task } from "../tasks/task.ts";
import { toAmount, toUnits } from "../units.ts";
import { couldEverFit, fitsNow, runAloneAdvice } from "./capacity.ts";
import type { Case, Obstacle, Policy } from "./policy.ts";

export interface Group {
  readonly name: string;
  readonly of: "bots" | "tasks";
  readonly members: Needs;
  readonly maxRunning: number;
  readonly budget: number | undefined;
  running: number;
  used: number;
  readonly tasks: Set<Task>;
}

export const isAtMaxRunning = (group: Group): boolean => group.running >= group.maxRunning;
export const isShortOfBudget = ({ budget, used }: Group, cost: number): boolean =>
  budget !== undefined && !fitsNow(budget, used, cost);

const NO_GROUPS: Group[] = [];

export class Groups implements Policy {
  all: Group[] = [];
  readonly #pool: Pool;
  #ofBots = new WeakMap<Bot, { profile: Profile; groups: Group[] }>();
  #ofQueues = new WeakMap<Queue, Group[]>();
  #hasTaskGroups = false;

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  get isInUse(): boolean {
    return this.all.length > 0;
  }

  configured(): void {
    const { settings, fleet, queues } = this.#pool;
    this.all = Object.entries(settings.groups).map(([name, { of, dimensions, maxRunning, budget }]) => ({
      name,
      of,
      members: new Needs(asPlainData(dimensions)),
      maxRunning: maxRunning ?? Infinity,
      budget: budget === null ? undefined : toUnits(budget),
      running: 0,
      used: 0,
      tasks: new Set(),
    }));
    this.#hasTaskGroups = this.all.some(({ of }) => of === "tasks");
    this.#ofBots = new WeakMap();
    this.#ofQueues = new WeakMap();
    if (!this.isInUse) return;
    for (const bot of fleet.bots.values())
      for (const task of bot.tasks) add(this.of(bot, { queue: queues.get(task.queue)! }), [task], 1);
  }

  /** The groups that a bot with these dimensions and this name would be in. */
  meeting({ has }: Pick<Profile, "has">, name: string): Group[] {
    return this.all.filter(({ of, members }) => of === "bots" && members.isMetBy(has, name));
  }

  ofBot(bot: Bot): Group[] {
    if (!this.isInUse) return NO_GROUPS;
    let known = this.#ofBots.get(bot);
    if (!known)
      this.#ofBots.set(bot, (known = { profile: bot.profile, groups: this.meeting(bot.profile, bot.name) }));
    return known.groups;
  }

  /** A task is in a group when its needs, read as values, meet the group's dimensions. */
  ofQueue(queue: Queue): Group[] {
    if (!this.#hasTaskGroups) return NO_GROUPS;
    let groups = this.#ofQueues.get(queue);
    if (!groups) {
      const { dimensions } = queue.needs;
      groups = this.all.filter(
        ({ of, members }) => of === "tasks" && members.isMetBy(dimensions, dimensions.id?.[0] ?? ""),
      );
      this.#ofQueues.set(queue, groups);
    }
    return groups;
  }

  /** The groups that such a task would count in on this bot. */
  of(bot: Bot, { queue }: Pick<Ask, "queue">): Group[] {
    return this.isInUse ? [...this.ofBot(bot), ...this.ofQueue(queue)] : NO_GROUPS;
  }

  /** The first group that this task on this bot would count in and for which the test holds. */
  find(bot: Bot, ask: Ask, test: (group: Group) => boolean): Group | undefined {
    return this.ofBot(bot).find(test) ?? this.ofQueue(ask.queue).find(test);
  }

  /** The group whose cap keeps the task from the bot now. */
  fullGroup(bot: Bot, ask: Ask): Group | undefined {
    return this.find(bot, ask, (group) => isAtMaxRunning(group) || isShortOfBudget(group, ask.cost));
  }

  rulesOut(bot: Bot, ask: Ask): Obstacle | undefined {
    return this.#tooSmallGroup(bot, ask) && "too_large";
  }

  holdsBack(bot: Bot, ask: Ask): Obstacle | undefined {
    return this.fullGroup(bot, ask) && "group_limit";
  }

  barsFrom(bot: Bot, ask: Ask): boolean {
    return this.ofBot(bot).some(isAtMaxRunning) && !this.#pool.policies.rulesOut(bot, ask);
  }

  counted(task: Task, bot: Bot, change: 1 | -1): void {
    const { queues, parking } = this.#pool;
    add(this.ofBot(bot), [task], change);
    if (this.#hasTaskGroups) add(this.ofQueue(queues.get(task.queue)!), [task], change);
    if (change === -1) parking.relieve();
  }

  /** A bot whose dimensions have changed takes its load to its new groups. */
  statusChanged(bot: Bot): void {
    const before = this.#ofBots.get(bot);
    if (!before || before.profile === bot.profile) return;
    add(before.groups, bot.tasks, -1);
    this.#ofBots.delete(bot);
    add(this.ofBot(bot), bot.tasks, 1);
    this.#pool.parking.relieve();
  }

  explain({ ask, bots: [bot], ahead }: Case): string {
    const small = this.#tooSmallGroup(bot!, ask);
    if (small)
      return `It costs ${toAmount(ask.cost)}, more than the whole budget of the group ${quote(small.name)}, which is ${toAmount(small.budget!)}: lower its cost or raise the budget${runAloneAdvice(this.#pool.rules)}.`;
    const group = this.fullGroup(bot!, ask)!;
    const subject = `The group ${quote(group.name)}`;
    if (isAtMaxRunning(group))
      return `${subject} is at its maxRunning of ${group.maxRunning}, and ${aheadClause(ahead)}: wait for one of its tasks to end, or raise maxRunning.`;
    return `${subject} is using ${toAmount(group.used)} of its budget of ${toAmount(group.budget!)}, too much to add this task's ${toAmount(ask.cost)}, and ${aheadClause(ahead)}: wait, or raise the budget.`;
  }

  #tooSmallGroup(bot: Bot, ask: Ask): Group | undefined {
    return this.find(bot, ask, ({ budget }) => !couldEverFit(this.#pool.rules, budget, ask.cost));
  }
}

function add(groups: Group[], tasks: Iterable<Task>, change: 1 | -1): void {
  for (const group of groups) {
    for (const task of tasks) {
      group.running += change;
      group.used += costOf(task) * change;
      if (change === 1) group.tasks.add(task);
      else group.tasks.delete(task);
    }
  }
}
