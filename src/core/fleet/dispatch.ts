// Gives queued tasks to parked polls: the best task first, each to the best bot that waits for it.
import { isPoolWide } from "../policies/policy.ts";
import type { Pool } from "../pool.ts";
import { type Ask, type Lane, sizeOf } from "../queues/lane.ts";
import type { Needs } from "../queues/needs.ts";
import type { Task } from "../tasks/task.ts";
import { COST_UNIT } from "../units.ts";
import { grant, nextTask, type Poll, replay } from "./claim.ts";
import { bestFirst, wishesOf } from "./placement.ts";

const WORK_IN_A_SLICE = 3000;

/** The order of the index is exact for cost alone, so a task that takes resources is held against several bots. */
const COMPARED_FOR_RESOURCES = 8;

function finalistsFor({ parking }: Pool, ask: Ask, allNeeds: Needs[], test: (poll: Poll) => boolean): Poll[] {
  if (!ask.options.resources)
    return parking.finalists(allNeeds, test, ask.cost === COST_UNIT ? undefined : sizeOf(ask));
  const found: Poll[] = [];
  parking.finalists(
    allNeeds,
    (poll) => test(poll) && found.push(poll) >= COMPARED_FOR_RESOURCES,
    sizeOf(ask),
  );
  return found;
}

/** The parked poll that should get a task. Those that cannot have it are noted for later. */
function bestPollFor(pool: Pool, ask: Ask, task: Task): Poll | undefined {
  const { parking, policies } = pool;
  const { needs } = ask.queue;
  const oversize: Poll[] = [];
  const mayStart = (poll: Poll): boolean => {
    pool.work += 0.05;
    if (!poll.serves(ask)) return false;
    const obstacle = policies.obstacleTo(poll.bot, ask);
    if (!obstacle) {
      if (!policies.capacity.isOversize(poll.bot, ask)) return true;
      oversize.push(poll);
    } else if (isPoolWide(obstacle)) parking.holdBack(poll);
    return false;
  };

  let finalists = finalistsFor(pool, ask, [needs], mayStart);
  const wishes = finalists.length + oversize.length > 0 ? wishesOf(task.options) : [];
  for (const wish of finalists.length > 0 ? wishes : []) {
    const isWished = (poll: Poll): boolean => wish.isMetBy(poll.profile.has, poll.bot.name) && mayStart(poll);
    const wished = finalistsFor(pool, ask, [needs, wish], isWished);
    if (wished.length === 0) continue;
    finalists = wished;
    break;
  }
  return bestFirst(pool, ask, wishes, finalists.length > 0 ? finalists : oversize)[0];
}

/** For a lane that no parked poll can start. A poll's own search reserves, unless it finds better to do. */
function seekReservation(pool: Pool, lane: Lane): void {
  const { parking, policies } = pool;
  const wouldReserve = (poll: Poll): boolean => {
    pool.work += 0.05;
    const obstacle = !poll.isChoosy && poll.serves(lane) && policies.obstacleTo(poll.bot, lane);
    return obstacle ? policies.reservations.wouldReserve(poll.bot, lane, obstacle) : false;
  };
  const { reservations } = policies;
  const keeper = reservations.botThatReserved(lane);
  let reserver: Poll | undefined;
  if (keeper)
    reserver = [...parking.pollsOf(keeper.name)].find(
      (poll) => poll.indexedRoom !== undefined && wouldReserve(poll),
    );
  else if (reservations.hasRoom) [reserver] = parking.finalists([lane.queue.needs], wouldReserve);
  if (reserver) parking.toCheck.add(reserver);
}

class Round {
  readonly #pool: Pool;
  /** They stay parked until the round ends, in case more is coming their way. */
  readonly #served = new Set<Poll>();

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  run(): void {
    const pool = this.#pool;
    const { parking } = pool;
    const limit = pool.work + WORK_IN_A_SLICE;
    while (!parking.isSettled && pool.work < limit) {
      // A poll that has a prospect stays to be checked again, since another may get that task.
      for (const poll of parking.toCheck) if (pool.work < limit) this.#check(poll);
      const offersLimit = Math.max(limit, pool.work + WORK_IN_A_SLICE / 2);
      for (let lane; pool.work < offersLimit && (lane = parking.takeOffer());) this.#place(lane);
      for (const task of parking.offeredAlone) {
        if (pool.work >= offersLimit || parking.toCheck.size > 0 || !this.#placeAlone(task)) break;
      }
    }
    for (const poll of this.#served) parking.unpark(poll);
  }

  #check(poll: Poll): void {
    const pool = this.#pool;
    const { parking } = pool;
    pool.work += 0.2;
    if (poll.granted.length === 0 && replay(poll, false)) return parking.unpark(poll);
    const task = nextTask(pool, poll);
    if (task && (poll.wanted.task !== undefined || poll.isOutOfOrder)) this.#give(poll, task);
    else if (task) parking.offer(task.lane!);
    else {
      parking.toCheck.delete(poll);
      parking.noteObstacles(poll);
    }
  }

  #place(offered: Lane): void {
    const pool = this.#pool;
    for (let lane = offered; lane.tasks.size > 0;) {
      const poll = bestPollFor(pool, lane, lane.tasks.first!);
      if (!poll) return seekReservation(pool, lane);
      pool.parking.offer(offered);
      if (poll.granted.length === 0 && replay(poll, false)) return pool.parking.unpark(poll);
      // A bot always gets the best task that it may start, and that one may have a better bot.
      const task = nextTask(pool, poll);
      if (!task) return pool.parking.noteObstacles(poll);
      if (task.lane === lane || poll.isOutOfOrder) return this.#give(poll, task);
      lane = task.lane!;
    }
  }

  /** Returns false if that has left other things to see to first. */
  #placeAlone(task: Task): boolean {
    const pool = this.#pool;
    const poll = task.lane && bestPollFor(pool, pool.queues.askOf(task), task);
    pool.work += 0.1;
    if (!poll) return pool.parking.offeredAlone.delete(task);
    if (poll.granted.length === 0 && replay(poll, false)) pool.parking.unpark(poll);
    else {
      // Its search may find a shorter one, or reserve the bot for a better one.
      const next =
        nextTask(pool, poll) ??
        (pool.policies.obstacleTo(poll.bot, pool.queues.askOf(task)) ? undefined : task);
      if (next) this.#give(poll, next);
    }
    return false;
  }

  #give(poll: Poll, task: Task): void {
    const lane = task.lane!;
    const { parking, changes } = this.#pool;
    changes.claims++;
    grant(this.#pool, poll, task);
    if (poll.isFull) parking.unpark(poll);
    else if (poll.granted.length > 0) this.#served.add(poll);
    if (lane.tasks.size > 0) parking.offer(lane);
  }
}

export function dispatch(pool: Pool): void {
  if (!pool.parking.isSettled) new Round(pool).run();
}
