// Gives queued tasks to parked polls: the best task first, each to the best bot that waits for it.
import { isPoolWide } from "../policies/policy.ts";
import type { Pool } from "../pool.ts";
import type { Lane } from "../queues/lane.ts";
import type { Task } from "../tasks/task.ts";
import { grant, nextTask, type Poll, replay } from "./claim.ts";
import { bestFirst, wishesOf } from "./placement.ts";

const WORK_IN_A_SLICE = 3000;

/** The parked poll that should get the first task of a lane. Those that cannot have it are noted for later. */
function bestPollFor(pool: Pool, lane: Lane): Poll | undefined {
  const { parking, policies } = pool;
  const { needs } = lane.queue;
  const oversize: Poll[] = [];
  let reserver: Poll | undefined;
  const mayStart = (poll: Poll): boolean => {
    pool.work += 0.02;
    if (!poll.serves(lane)) return false;
    const obstacle = policies.obstacleTo(poll.bot, lane);
    if (!obstacle) {
      if (!policies.capacity.isOversize(poll.bot, lane)) return true;
      oversize.push(poll);
      return false;
    }
    if (isPoolWide(obstacle)) parking.holdBack(poll);
    if (!reserver && !poll.isChoosy && policies.reservations.wouldReserve(poll.bot, lane, obstacle))
      reserver = poll;
    return false;
  };

  let finalists = parking.finalists([needs], mayStart);
  const wishes = finalists.length + oversize.length > 0 ? wishesOf(lane.tasks.first!.options) : [];
  for (const wish of finalists.length > 0 ? wishes : []) {
    const wished = parking.finalists(
      [needs, wish],
      (poll) => wish.isMetBy(poll.profile.has, poll.bot.name) && mayStart(poll),
    );
    if (wished.length === 0) continue;
    finalists = wished;
    break;
  }
  const [best] = bestFirst(pool, lane, wishes, finalists.length > 0 ? finalists : oversize);
  // Its own search makes the reservation, unless it finds something better to do.
  if (!best && reserver) parking.toCheck.add(reserver);
  return best;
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
    }
    for (const poll of this.#served) parking.unpark(poll);
  }

  #check(poll: Poll): void {
    const pool = this.#pool;
    const { parking } = pool;
    pool.work += 0.2;
    if (poll.granted.length === 0 && replay(poll, false)) return parking.unpark(poll);
    const task = nextTask(pool, poll);
    if (task && poll.wanted.task !== undefined) this.#give(poll, task);
    else if (task) parking.offer(task.lane!);
    else {
      parking.toCheck.delete(poll);
      parking.noteObstacles(poll);
    }
  }

  #place(offered: Lane): void {
    const pool = this.#pool;
    for (let lane = offered; lane.tasks.size > 0;) {
      const poll = bestPollFor(pool, lane);
      if (!poll) return;
      pool.parking.offer(offered);
      if (poll.granted.length === 0 && replay(poll, false)) return pool.parking.unpark(poll);
      // A bot always gets the best task that it may start, and that one may have a better bot.
      const task = nextTask(pool, poll);
      if (!task) return pool.parking.noteObstacles(poll);
      if (task.lane === lane) return this.#give(poll, task);
      lane = task.lane!;
    }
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
