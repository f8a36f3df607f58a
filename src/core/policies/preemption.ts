// A running task with `preemptible` is stopped for a waiting one of much better priority, and the room is held for
// that one. Only priority counts, and a task that was preempted preempts nothing, so there can be no loop. Nothing is
// stored until a bot has been told to stop: a new leader decides the rest again.
import { formatTaskId } from "../../protocol/index.ts";
import { entryOf, MultiMap } from "../collections/multimap.ts";
import type { Sliced } from "../collections/sliced.ts";
import type { Bot } from "../fleet/bot.ts";
import type { Poll } from "../fleet/claim.ts";
import { listed, quote } from "../insight/words.ts";
import type { Pool } from "../pool.ts";
import { type Ask, taskOf } from "../queues/lane.ts";
import { saveTask } from "../tasks/state.ts";
import { costOf, lastAttempt, type Task } from "../tasks/task.ts";
import { Timer } from "../timers.ts";
import type { Group } from "./groups.ts";
import type { Case, Obstacle, Policy } from "./policy.ts";
import { Review } from "./preemption-review.ts";
import { Victims } from "./victims.ts";

/** Reviews may look at this many bots and tasks for each millisecond, and get this far ahead of that. */
const LOOKS_PER_MS = 100;
const MOST_AHEAD_MS = 500;

/** Room on a bot, and in the groups that were full, that is held for an urgent task while others stop. */
export interface Hold {
  task: Task;
  bot: Bot;
  groups: Group[];
  victims: Task[];
}

export class Preemption implements Policy {
  readonly victims: Victims;
  readonly holds = new Map<Task, Hold>();
  readonly holdsByBot = new MultiMap<Bot, Hold>();
  /** The running tasks that are to stop, with their bots. */
  readonly stopping = new Map<Task, Bot>();
  readonly #pool: Pool;
  readonly #holdsOfGroups = new Set<Hold>();
  readonly #timer = new Timer("preemption", () => this.#reviewSoon());
  #comingIn: Map<Group, Pick<Group, "used" | "running">> | undefined;
  #terms = "";
  #review: "none" | "due" | "under way" | "due again" = "none";
  #restsUntil = 0;

  constructor(pool: Pool) {
    this.#pool = pool;
    this.victims = new Victims(pool, () => this.#reviewSoon());
  }

  /** Tasks of this priority or better could preempt some task. */
  get urgentFrom(): number {
    const worst = this.victims.ripe.first?.task ?? this.stopping.keys().next().value;
    return (worst?.priority ?? -1) - this.#pool.settings.preemption.priorityGap;
  }

  /** How each group's load will change, once what is stopping has gone and every hold is filled. */
  get comingIn(): ReadonlyMap<Group, Pick<Group, "used" | "running">> {
    if (this.#comingIn) return this.#comingIn;
    this.#comingIn = new Map();
    for (const [task, bot] of this.stopping) this.#countComing(task, bot, -1);
    for (const { task, bot } of this.holds.values()) this.#countComing(task, bot, 1);
    return this.#comingIn;
  }

  isHeldFor(bot: Bot, ask: Ask): boolean {
    return this.holds.size > 0 && this.holds.get(taskOf(ask)!)?.bot === bot;
  }

  holdsBack(bot: Bot, ask: Ask): Obstacle | undefined {
    return this.holds.size > 0 && this.#against(bot, ask) ? "reserved" : undefined;
  }

  jumpsTheLine(poll: Poll): Task | undefined {
    if (this.holds.size === 0) return undefined;
    const { queues, policies } = this.#pool;
    for (const { task } of this.holdsByBot.of(poll.bot))
      if (task.lane && poll.serves(task.lane) && !policies.obstacleTo(poll.bot, queues.askOf(task)))
        return task;
    return undefined;
  }

  explain({ ask, bots: [bot] }: Case): string {
    const hold = this.#against(bot!, ask)!;
    const what =
      hold.bot === bot ? `on the bot ${quote(bot.name)}` : `in the group ${quote(hold.groups[0]!.name)}`;
    return `Room ${what} is being kept for ${formatTaskId(this.#pool.name, hold.task.id)}, which is preempting other tasks: wait until that has started.`;
  }

  /** For a task that room is being made for. */
  progressOf(task: Task): string | undefined {
    const hold = this.holds.get(task);
    if (!hold) return undefined;
    const running = hold.victims.filter((victim) => this.stopping.has(victim));
    const ids = listed(running.map(({ id }) => formatTaskId(this.#pool.name, id)));
    const what = running.length > 0 ? `It is preempting ${ids}` : "It waits for tasks that are stopping";
    return `${what} on ${quote(hold.bot.name)}, which is being kept for it: it starts once that bot has reported the stop.`;
  }

  hold(hold: Hold): void {
    this.holds.set(hold.task, hold);
    this.#countComing(hold.task, hold.bot, 1);
    this.holdsByBot.add(hold.bot, hold);
    if (hold.groups.length > 0) this.#holdsOfGroups.add(hold);
    for (const victim of hold.victims) {
      this.victims.delete(victim);
      this.stopping.set(victim, hold.bot);
      this.#countComing(victim, hold.bot, -1);
      // The change wakes a heartbeat that waits.
      saveTask(this.#pool, victim);
    }
    this.#pool.parking.botChanged(hold.bot);
  }

  /** A victim whose bot has not been told yet runs on. */
  drop(hold: Hold | undefined): void {
    if (!hold) return;
    this.holds.delete(hold.task);
    this.holdsByBot.remove(hold.bot, hold);
    this.#holdsOfGroups.delete(hold);
    for (const victim of hold.victims) {
      if (this.stopping.get(victim) !== hold.bot || lastAttempt(victim)!.notes.preempted) continue;
      this.stopping.delete(victim);
      this.victims.add(victim, hold.bot);
    }
    this.#pool.parking.relieve();
    this.#pool.parking.botChanged(hold.bot);
    this.#reviewSoon();
  }

  queued(task: Task): void {
    if (this.holds.size > 0) {
      // It has been moved, so its case is judged anew.
      this.drop(this.holds.get(task));
      this.#pool.parking.relieve();
    }
    if (this.victims.ripe.size > 0 && task.priority <= this.urgentFrom) this.#reviewSoon();
  }

  starting(task: Task): void {
    this.ended(task);
  }

  ended(task: Task): void {
    if (this.holds.size > 0) this.drop(this.holds.get(task));
  }

  counted(task: Task, bot: Bot, change: 1 | -1): void {
    if (task.options.preemptible) this.#countVictim(task, bot, change);
    this.#reviewSoon();
  }

  statusChanged(): void {
    this.#reviewSoon();
  }

  configured(): void {
    const { settings, fleet } = this.#pool;
    for (const hold of this.holds.values()) this.drop(hold);
    const terms = JSON.stringify(settings.preemption);
    for (const bot of terms === this.#terms ? [] : fleet.bots.values()) {
      for (const task of bot.tasks) {
        this.victims.delete(task);
        if (task.options.preemptible) this.#countVictim(task, bot, 1);
      }
    }
    this.#terms = terms;
    this.#reviewSoon();
  }

  #countVictim(task: Task, bot: Bot, change: 1 | -1): void {
    if (change === 1 && lastAttempt(task)!.notes.preempted) this.stopping.set(task, bot);
    else if (change === 1) this.victims.add(task, bot);
    else if (!this.stopping.delete(task)) this.victims.delete(task);
    else
      for (const hold of this.holdsByBot.of(bot)) hold.victims = hold.victims.filter((each) => each !== task);
  }

  #countComing(task: Task, bot: Bot, change: 1 | -1): void {
    const { policies, queues } = this.#pool;
    if (!this.#comingIn || !policies.groups.isInUse) return;
    for (const group of policies.groups.of(bot, { queue: queues.get(task.queue)! })) {
      const load = entryOf(this.#comingIn, group, () => ({ used: 0, running: 0 }));
      load.used += costOf(task) * change;
      load.running += change;
    }
  }

  /** A hold gives way only to a task of still better priority. */
  #against(bot: Bot, ask: Ask): Hold | undefined {
    const task = taskOf(ask);
    const own = task && this.holds.get(task);
    if (own?.bot === bot) return undefined;
    const keepsOut = (hold: Hold): boolean => !task || task.priority >= hold.task.priority;
    for (const hold of this.holdsByBot.of(bot)) if (keepsOut(hold)) return hold;
    const { groups } = this.#pool.policies;
    for (const hold of own ? [] : this.#holdsOfGroups)
      if (keepsOut(hold) && groups.find(bot, ask, (group) => hold.groups.includes(group))) return hold;
    return undefined;
  }

  #reviewSoon(): void {
    this.#comingIn = undefined;
    if (this.victims.ripe.size + this.holds.size + this.stopping.size === 0) return;
    const { queues, chores, timers, now } = this.#pool;
    if (this.#review === "under way") this.#review = "due again";
    if (this.#review !== "none" || (this.holds.size === 0 && !queues.hasQueuedFrom(this.urgentFrom))) return;
    if (this.#restsUntil > now + MOST_AHEAD_MS)
      return timers.fireBy(this.#timer, Math.ceil(this.#restsUntil - MOST_AHEAD_MS));
    this.#review = "due";
    const review = new Review(this.#pool);
    const steps = review.run();
    chores.last.add("preemption", () => this.#goOn(review, steps));
  }

  #goOn(review: Review, steps: Sliced<void>): void {
    const pool = this.#pool;
    if (this.#review === "due") this.#review = "under way";
    const before = review.looks;
    const { done } = steps.next();
    pool.work += (review.looks - before) / 20;
    if (!done) return pool.chores.last.add("preemption", () => this.#goOn(review, steps));
    this.#restsUntil = Math.max(this.#restsUntil, pool.now) + review.looks / LOOKS_PER_MS;
    const isDueAgain = this.#review === "due again";
    this.#review = "none";
    if (isDueAgain) this.#reviewSoon();
  }
}
