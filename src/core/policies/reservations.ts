// Small tasks would starve a large one by taking each bit of room as it frees, so room is kept for it. No
// reservation is stored: after a change of leader, the same polls make it again.
import { formatTaskId } from "../../protocol/index.ts";
import type { Bot } from "../fleet/bot.ts";
import { quote } from "../insight/words.ts";
import type { Pool } from "../pool.ts";
import { type Ask, compareRanks, isSameLane, type Lane } from "../queues/lane.ts";
import type { Task } from "../tasks/task.ts";
import type { Window } from "./backfill.ts";
import { type Group, isAtMaxRunning, isShortOfBudget } from "./groups.ts";
import type { Case, Obstacle, Policy } from "./policy.ts";

/** A lane that finds them all taken reserves when one of these has started, so it is only delayed. */
const MOST_RESERVATIONS = 100;

/** Room kept for the first task of a lane: on the bot that asked for it, in groups' budgets, or both. */
export interface Reservation {
  lane: Lane;
  bot: Bot;
  holdsBot: boolean;
  groups: Group[];
  /** What backfill last worked out, until the load changes. */
  window?: Window;
}

const outranks = ({ lane }: Reservation, ask: Ask): boolean =>
  !isSameLane(lane, ask) && compareRanks(lane, ask) < 0;

export class Reservations implements Policy {
  readonly #pool: Pool;
  readonly #byLane = new Map<Lane, Reservation>();
  /** Those that hold their bot. A bot is kept for one task: the best that it has found. */
  readonly #byBot = new Map<Bot, Reservation>();
  readonly #ofBudgets = new Set<Reservation>();

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  get hasRoom(): boolean {
    return this.#byLane.size < MOST_RESERVATIONS;
  }

  get count(): number {
    return this.#byLane.size;
  }

  /** False if no reservation keeps any task from the bot. */
  mayHold(bot: Bot): boolean {
    return this.#byLane.size > 0 && (this.#ofBudgets.size > 0 || this.#byBot.has(bot));
  }

  /** Each that keeps the bot, or a budget that the task would use there, for a task of better rank. */
  allAgainst(bot: Bot, ask: Ask): Reservation[] {
    const own = this.holdsAgainst(bot, ask);
    const all = own ? [own] : [];
    for (const each of this.#ofBudgets) {
      const isShared = (group: Group): boolean => each.groups.includes(group);
      if (each !== own && outranks(each, ask) && this.#pool.policies.groups.find(bot, ask, isShared))
        all.push(each);
    }
    return all;
  }

  botThatReserved(lane: Lane): Bot | undefined {
    return this.#byLane.get(lane)?.bot;
  }

  holding(bot: Bot): Reservation | undefined {
    return this.#byBot.get(bot);
  }

  botKeptFor({ queue, key }: Ask): Bot | undefined {
    const reservation = this.#byLane.get(queue.lanes.get(key)!);
    return reservation?.holdsBot ? reservation.bot : undefined;
  }

  /** The reservation that keeps a bot for a task of better rank. */
  holdsAgainst(bot: Bot, ask: Ask): Reservation | undefined {
    const reservation = this.#byBot.get(bot);
    return reservation && outranks(reservation, ask) ? reservation : undefined;
  }

  holdsBack(bot: Bot, ask: Ask): Obstacle | undefined {
    if (this.#byLane.size === 0) return undefined;
    const { control } = this.#pool.policies;
    const isKept =
      (this.#against(bot, ask) && !this.#isLent(bot, ask)) ||
      (control.isNeededBy(bot) && !control.controllerFor(ask));
    return isKept ? "reserved" : undefined;
  }

  barsFrom(bot: Bot, ask: Ask): boolean {
    if (this.#byLane.size === 0) return false;
    const { policies } = this.#pool;
    const kept = this.holdsAgainst(bot, ask) ?? this.#ofBudget(ask, policies.groups.ofBot(bot));
    return kept !== undefined && !policies.rulesOut(bot, ask);
  }

  wouldReserve(bot: Bot, lane: Lane, obstacle: Obstacle): boolean {
    return (obstacle === "busy" || obstacle === "group_limit") && this.#wanted(bot, lane) !== undefined;
  }

  reserve(bot: Bot, lane: Lane): void {
    const made = this.#wanted(bot, lane)!;
    this.#drop(this.#byLane.get(lane));
    if (made.holdsBot) this.#drop(this.#byBot.get(bot));
    this.#byLane.set(lane, made);
    if (made.holdsBot) this.#byBot.set(bot, made);
    if (made.groups.length > 0) this.#ofBudgets.add(made);
  }

  explain({ ask, bots: [bot] }: Case): string {
    const { name, policies } = this.#pool;
    const direct = this.#isLent(bot!, ask) ? undefined : this.#against(bot!, ask);
    // Otherwise the bot is free, but each controller with room is being kept.
    const reservation = direct ?? this.#byBot.get(policies.control.controllerFor()!)!;
    const what =
      !direct || (direct.holdsBot && direct.bot === bot)
        ? `Room on the bot ${quote(reservation.bot.name)}`
        : `The budget of the group ${quote(reservation.groups[0]!.name)}`;
    return `${what} is being kept for ${formatTaskId(name, reservation.lane.tasks.first!.id)}, which ranks higher and does not fit yet: wait until that has started, or give this task a better priority.${direct ? policies.backfill.advice(bot!, ask) : ""}`;
  }

  starting(task: Task): void {
    if (this.#byLane.size > 0 && task.lane!.tasks.first === task) this.#drop(this.#byLane.get(task.lane!));
  }

  counted(_task: Task, bot: Bot, change: 1 | -1): void {
    if (this.#byLane.size === 0) return;
    // A bot that is now full cannot use the room that it was keeping. It reserves again when it has some.
    if (change === 1 && bot.room <= 0) this.statusChanged(bot);
    // Owners' ranks have shifted.
    if (this.#pool.settings.order === "fair") this.#pool.parking.relieve();
  }

  laneRenumbered(lane: Lane): void {
    const reservation = this.#byLane.get(lane);
    if (reservation) this.#ease(reservation);
  }

  botChanged(bot: Bot): void {
    if (this.#byLane.size === 0) return;
    for (const reservation of [this.#byBot.get(bot), ...this.#ofBudgets])
      if (reservation) reservation.window = undefined;
  }

  laneClosed(lane: Lane): void {
    this.#drop(this.#byLane.get(lane));
  }

  statusChanged(bot: Bot): void {
    for (const reservation of this.#byLane.values()) if (reservation.bot === bot) this.#drop(reservation);
  }

  configured(): void {
    for (const reservation of this.#byLane.values()) this.#drop(reservation);
  }

  /** Whether one task may have the room all the same. */
  #isLent(bot: Bot, ask: Ask): boolean {
    if (!ask.task) return false;
    const { backfill, capacity, preemption } = this.#pool.policies;
    if (preemption.isHeldFor(bot, ask)) return true;
    return capacity.hasRoom(bot, ask) && backfill.admits(bot, ask, ask.task, this.allAgainst(bot, ask));
  }

  /** Has the polls that it may have held back look again. */
  #ease({ bot, groups }: Reservation): void {
    const { parking, rules } = this.#pool;
    if (groups.length > 0 || rules.controlCost > 0) parking.relieve();
    parking.botChanged(bot);
  }

  #against(bot: Bot, ask: Ask): Reservation | undefined {
    const { groups } = this.#pool.policies;
    return (
      this.holdsAgainst(bot, ask) ??
      this.#ofBudget(ask, groups.ofBot(bot)) ??
      this.#ofBudget(ask, groups.ofQueue(ask.queue))
    );
  }

  /** A reservation that keeps the budget of one of these groups for a task of better rank. */
  #ofBudget(ask: Ask, groups: Group[]): Reservation | undefined {
    if (groups.length === 0) return undefined;
    for (const reservation of this.#ofBudgets)
      if (reservation.groups.some((group) => groups.includes(group)) && outranks(reservation, ask))
        return reservation;
    return undefined;
  }

  /** What the bot would newly reserve. A lane has one reservation, and only the bot that made it adds to it. */
  #wanted(bot: Bot, lane: Lane): Reservation | undefined {
    const { groups, control, capacity } = this.#pool.policies;
    const standing = this.#byLane.get(lane);
    if (standing ? standing.bot !== bot : !this.hasRoom) return undefined;
    if (groups.find(bot, lane, isAtMaxRunning) || control.holdsBack(bot) || this.#against(bot, lane))
      return undefined;
    const held = standing?.groups ?? [];
    const short = groups
      .of(bot, lane)
      .filter((group) => isShortOfBudget(group, lane.cost) && !held.includes(group));
    const heldBot = standing?.holdsBot === true;
    const holdsBot = heldBot || !capacity.hasRoom(bot, lane);
    if (short.length === 0 && holdsBot === heldBot) return undefined;
    return { lane, bot, holdsBot, groups: [...held, ...short] };
  }

  #drop(reservation: Reservation | undefined): void {
    if (!reservation) return;
    const { lane, bot, holdsBot } = reservation;
    const { parking } = this.#pool;
    this.#byLane.delete(lane);
    if (holdsBot) this.#byBot.delete(bot);
    this.#ofBudgets.delete(reservation);
    this.#ease(reservation);
    if (lane.tasks.size > 0) parking.offer(lane);
  }
}
