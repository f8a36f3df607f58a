// Room that is kept for a large task may go to one that will have ended before the large one could start, or that
// takes only what the large one will not. Such a task has the room on loan.
//
// A task that outruns its own `expectedSecs` lets nothing more in. Learned estimates are often short, so one that
// outruns such an estimate gets a new one, which may let in the next loan. That chain is cut at MOST_LOANS_IN_A_ROW,
// so wrong estimates delay the large task by no more than that many runs.
import type { Bot } from "../fleet/bot.ts";
import type { Poll } from "../fleet/claim.ts";
import { Room } from "../fleet/room.ts";
import { duration } from "../insight/words.ts";
import type { Pool } from "../pool.ts";
import { bestLane } from "../queues/lane-index.ts";
import { type Ask, compareNumbers, type Lane } from "../queues/lane.ts";
import { type Attempt, lastAttempt, type Task } from "../tasks/task.ts";
import { likenessOf } from "./estimates.ts";
import type { Policy } from "./policy.ts";
import type { Reservation } from "./reservations.ts";

const MOST_LOANS_IN_A_ROW = 3;
/** These bound the cost of a search. */
const MOST_LANES = 32;
const MOST_TASKS = 256;
const MOST_OCCUPANTS = 1000;
/** A window is worked out again after this long, since estimates move. */
const FRESH_MS = 1000;

/** What a reservation can lend. */
export interface Window {
  madeAt: number;
  /** When the large task could start. */
  closesAt: number;
  /** How many loans in a row have overrun to make it that late. */
  overruns: number;
  /** What will be left once it has. */
  spare: Room;
  /** The tasks that must end first. */
  awaited: Task[];
}

interface Loan {
  expectedMs: number;
  /** Its place in a chain of loans, from 1. */
  link: number;
  /** It is a loan for as long as one of these is queued. */
  passed: Task[];
}

/** A task that a reservation waits for. */
interface Run {
  task: Task;
  endsAt: number;
  /** Its link, if it is a loan that is overdue. */
  overruns: number;
}

interface Candidate {
  task: Task;
  ms: number;
}

const compareCandidates = (left: Candidate, right: Candidate): number =>
  left.task.priority - right.task.priority || left.ms - right.ms || compareNumbers(left.task, right.task);

export class Backfill implements Policy {
  readonly #pool: Pool;
  readonly #loans = new WeakMap<Attempt, Loan>();

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  get isInUse(): boolean {
    return this.#pool.settings.backfill;
  }

  /** Whether all these reservations let the task start on the bot. */
  admits(bot: Bot, ask: Ask, task: Task, against: Reservation[]): boolean {
    return this.isInUse && this.#endsInTime(task, this.#windowsToBeat(bot, ask, against));
  }

  /** Why a task that has room is not let in, as a sentence that follows another. */
  advice(bot: Bot, ask: Ask): string {
    const { now, policies } = this.#pool;
    if (!this.isInUse || !ask.task || !policies.capacity.hasRoom(bot, ask)) return "";
    const windows = this.#windowsToBeat(bot, ask, policies.reservations.allAgainst(bot, ask));
    const left = Math.min(...windows.map((window) => (window?.closesAt ?? now) - now));
    if (left <= 0) return "";
    const basis =
      ask.task.options.expectedMs === undefined ? " (set its expectedSecs if that is too long)" : "";
    return ` It could go first only if it would end within ${duration(left)}, and it is expected to take ${duration(policies.estimates.of(ask.task))}${basis}.`;
  }

  /** The shortest of the best priority, among the first tasks that may have room that is being kept. */
  jumpsTheLine(poll: Poll): Task | undefined {
    const { policies, queues } = this.#pool;
    const { reservations, estimates } = policies;
    const { bot } = poll;
    if (!reservations.mayHold(bot)) return undefined;
    const lanes = this.#lanesWithRoom(poll);
    let best: Candidate | undefined;
    let left = MOST_TASKS;
    // The short lanes go first, and leave their part of the search to the long ones.
    for (const [at, lane] of lanes.sort((one, other) => one.tasks.size - other.tasks.size).entries()) {
      const windows = this.#windowsToBeat(bot, lane, reservations.allAgainst(bot, lane));
      let own: Candidate | undefined;
      const stopAt = left - Math.ceil(left / (lanes.length - at));
      lane.tasks.find((task) => {
        const candidate = { task, ms: estimates.of(task) };
        const rival = own ?? best;
        if (
          (!rival || compareCandidates(candidate, rival) < 0) &&
          this.#endsInTime(task, windows, candidate.ms)
        )
          own = candidate;
        return --left <= stopAt;
      });
      if (own && !policies.obstacleTo(bot, queues.askOf(own.task))) best = own;
    }
    this.#pool.work += (MOST_TASKS - left) / 100;
    return best?.task;
  }

  /** A task in the middle of its lane is otherwise offered to no poll. */
  queued(task: Task): void {
    if (this.#pool.policies.reservations.count > 0) this.#pool.parking.offerAlone(task);
  }

  starting(task: Task, bot: Bot): void {
    const { reservations, estimates } = this.#pool.policies;
    const against = reservations.mayHold(bot) ? reservations.allAgainst(bot, task.lane!) : undefined;
    if (!against?.length) return;
    this.#loans.set(lastAttempt(task)!, {
      expectedMs: estimates.of(task),
      link: 1 + Math.max(...against.map((reservation) => this.#windowOf(reservation)?.overruns ?? 0)),
      passed: against.map(({ lane }) => lane.tasks.first!),
    });
  }

  #lanesWithRoom(poll: Poll): Lane[] {
    const { policies, queues } = this.#pool;
    const { bot, profile } = poll;
    const lanes = new Set<Lane>();
    const collect = (lane: Lane): boolean => {
      if (lanes.size === MOST_LANES) return true;
      if (
        policies.capacity.hasRoom(bot, lane) &&
        poll.serves(lane) &&
        policies.obstacleTo(bot, lane) === "reserved"
      )
        lanes.add(lane);
      return false;
    };
    // Each shelf is in order by itself, so each has its own count.
    return queues.index.shelvesUnder(profile.pairs, bot.pair).flatMap((shelf) => {
      lanes.clear();
      bestLane([shelf], policies.capacity.limitOn(bot, false), collect);
      return [...lanes];
    });
  }

  /** The windows that have too little to spare for such a task. One that cannot be worked out is undefined. */
  #windowsToBeat(bot: Bot, ask: Ask, against: Reservation[]): (Window | undefined)[] {
    return against
      .map((reservation) => this.#windowOf(reservation))
      .filter((window) => !window?.spare.fits(window.spare.portionFor(ask, bot)));
  }

  #endsInTime(
    task: Task,
    windows: (Window | undefined)[],
    ms = this.#pool.policies.estimates.of(task),
  ): boolean {
    const { now } = this.#pool;
    return windows.every((window) => {
      if (!window || now + ms > window.closesAt) return false;
      if (task.options.expectedMs !== undefined) return true;
      // Whatever was learned, it takes as long as a like task has been running.
      const isLonger = (other: Task): boolean =>
        2 * now - lastAttempt(other)!.startedAt >= window.closesAt && likenessOf(other) === likenessOf(task);
      return now + ms < window.closesAt && !window.awaited.some(isLonger);
    });
  }

  #windowOf(reservation: Reservation): Window | undefined {
    const { window } = reservation;
    if (window && this.#pool.now < window.madeAt + FRESH_MS) return window;
    return (reservation.window = this.#workOut(reservation));
  }

  #runOf(task: Task): Run {
    const { now, policies } = this.#pool;
    const attempt = lastAttempt(task)!;
    const known = this.#loans.get(attempt);
    const loan = known?.passed.some(({ state }) => state === "queued") ? known : undefined;
    const ms = loan?.expectedMs ?? policies.estimates.of(task);
    const isOverdue = attempt.startedAt + ms <= now;
    const overruns = isOverdue ? (loan?.link ?? 0) : 0;
    const getsLonger = task.options.expectedMs === undefined && overruns < MOST_LOANS_IN_A_ROW;
    return { task, overruns, endsAt: isOverdue && !getsLonger ? now : policies.estimates.endOf(task, ms) };
  }

  #workOut({ lane, bot, groups }: Reservation): Window | undefined {
    const { now } = this.#pool;
    const spare = new Room(this.#pool, bot, groups);
    if (spare.occupancy > MOST_OCCUPANTS) return undefined;
    const runs: Run[] = [];
    for (const task of spare.occupants()) runs.push(this.#runOf(task));
    this.#pool.work += runs.length / 50;

    const window: Window = { madeAt: now, closesAt: now, overruns: 0, spare, awaited: [] };
    const needed = spare.portionFor(lane, bot);
    // What an overdue loan has is not to spare, or one would take over from another for ever.
    const kept = [needed];
    for (const { task, endsAt, overruns } of runs.sort((left, right) => left.endsAt - right.endsAt)) {
      if (endsAt > window.closesAt && spare.fits(needed)) break;
      const portion = spare.portionOf(task);
      spare.giveBack(portion);
      if (overruns > 0) kept.push(portion);
      window.closesAt = endsAt;
      window.overruns = Math.max(window.overruns, overruns);
      window.awaited.push(task);
    }
    for (const portion of kept) spare.take(portion);
    return window;
  }
}
