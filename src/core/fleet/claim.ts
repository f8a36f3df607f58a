// Gives a poll the best tasks that its bot may start.
import { type IdleReason, LIMITS } from "../../protocol/index.ts";
import type { Obstacle } from "../policies/policy.ts";
import type { Pool } from "../pool.ts";
import { bestLane } from "../queues/lane-index.ts";
import type { Ask, Lane } from "../queues/lane.ts";
import { startAttempt, type Terms } from "../tasks/attempts.ts";
import { moveOn } from "../tasks/queueing.ts";
import { lastAttempt, lengthOf, needsOf, queueDeadline, subjectOf, type Task } from "../tasks/task.ts";
import { payloadSlot } from "../tasks/texts.ts";
import type { Bot } from "./bot.ts";
import type { Profile } from "./profile.ts";

/** The most that a dependency adds to a reply, with the longest alias. */
const BYTES_OF_A_DEPENDENCY = 400;

export interface Wanted extends Terms {
  maxTasks: number;
  session?: string;
  /** Take only from this queue, or only this task. */
  queue?: string;
  task?: string;
}

/** A poll, for as long as it has not been answered. */
export class Poll {
  readonly bot: Bot;
  /** Its own, which a later poll of the same bot may not share. */
  readonly profile: Profile;
  readonly wanted: Wanted;
  readonly granted: Task[] = [];
  replyBytes = 0;
  /** What its last search found between the bot and tasks that it matches. */
  readonly obstacles: Obstacle[] = [];

  /** The task that its last search found goes out of order, and so to no other bot. */
  isOutOfOrder = false;

  /** While it is parked: its place in the order of arrival, and its bot's room as the index has it. */
  arrival = 0;
  indexedRoom: number | undefined = undefined;
  /** Called once, when it has tasks or must end. */
  wake: (() => void) | undefined = undefined;

  constructor(bot: Bot, wanted: Wanted) {
    this.bot = bot;
    this.profile = bot.profile;
    this.wanted = wanted;
  }

  get session(): string | undefined {
    return this.wanted.session;
  }

  get isChoosy(): boolean {
    return this.wanted.queue !== undefined || this.wanted.task !== undefined;
  }

  get isFull(): boolean {
    return this.granted.length >= this.wanted.maxTasks || this.replyBytes >= LIMITS.bodyBytes;
  }

  serves({ queue }: Ask): boolean {
    return (
      (this.wanted.queue ?? queue.hash) === queue.hash && queue.needs.areServedBy(this.profile, this.bot.name)
    );
  }
}

/** Why a bot takes no task at all. */
export function closureOf(pool: Pool, bot: Bot): IdleReason | undefined {
  if (bot.isDraining) return "draining";
  if (bot.coolingUntil !== undefined) return "cooling_off";
  if (pool.settings.paused) return "paused";
  return bot.room <= 0 ? "at_capacity" : undefined;
}

export function idleReason(pool: Pool, { bot, obstacles }: Poll): IdleReason {
  const closure = closureOf(pool, bot);
  if (closure) return closure;
  if (obstacles.includes("reserved") || pool.policies.reservations.holding(bot)) return "reserved";
  if (obstacles.includes("busy")) return "at_capacity";
  if (obstacles.includes("held_back")) return "cooling_off";
  return obstacles.includes("group_limit") ? "group_limit" : "no_work";
}

function noteObstacle({ obstacles }: Poll, obstacle: Obstacle): void {
  if (!obstacles.includes(obstacle)) obstacles.push(obstacle);
}

function namedTask(pool: Pool, poll: Poll, id: string): Task | undefined {
  const task = pool.pages.find(id);
  if (!task?.lane || !poll.serves(task.lane)) return undefined;
  const obstacle = pool.policies.obstacleTo(poll.bot, pool.queues.askOf(task));
  if (obstacle) noteObstacle(poll, obstacle);
  return obstacle ? undefined : task;
}

/** On the way, its bot may be reserved for a better task. */
function firstInOrder(pool: Pool, poll: Poll): Task | undefined {
  const { bot, profile } = poll;
  const { policies, changes } = pool;
  const { reservations, capacity } = policies;
  let action!: "start" | "reserve" | "stop";
  const isDecisive = (lane: Lane): boolean => {
    changes.lanesExamined++;
    pool.work += 0.02;
    // In a full fleet, the first lanes are those that other bots are being kept for.
    const isOthers = poll.obstacles.includes("busy") && (reservations.botThatReserved(lane) ?? bot) !== bot;
    if ((isOthers && !capacity.hasRoom(bot, lane)) || !poll.serves(lane)) return false;
    const obstacle = policies.obstacleTo(bot, lane);
    if (obstacle) noteObstacle(poll, obstacle);
    if (!obstacle) action = "start";
    else if (policies.barsFrom(bot, lane)) action = "stop";
    else if (!poll.isChoosy && reservations.wouldReserve(bot, lane, obstacle)) action = "reserve";
    else return false;
    return true;
  };
  const shelves = pool.queues.index.shelvesUnder(profile.pairs, bot.pair);
  for (;;) {
    const mayReserve = !poll.isChoosy && reservations.hasRoom;
    const lane = bestLane(shelves, capacity.limitOn(bot, mayReserve), isDecisive);
    if (lane && action === "start") return lane.tasks.first;
    if (lane && action === "reserve") reservations.reserve(bot, lane);
    else {
      // The search has passed over what is too large for the room, which is the reason to give.
      const lacksRoom = (each: Lane): boolean =>
        poll.serves(each) && policies.obstacleTo(bot, each) === "busy";
      if (!mayReserve && bot.used > 0 && bestLane(shelves, capacity.limitOn(bot, true), lacksRoom))
        noteObstacle(poll, "busy");
      return undefined;
    }
  }
}

/** The best task that the poll may be given. */
export function nextTask(pool: Pool, poll: Poll): Task | undefined {
  const { bot, obstacles, wanted } = poll;
  obstacles.length = 0;
  poll.isOutOfOrder = false;
  if (closureOf(pool, bot)) return undefined;
  if (wanted.task !== undefined) return namedTask(pool, poll, wanted.task);
  let task = firstInOrder(pool, poll);
  if (task || obstacles.length === 0) return task;
  for (const policy of pool.policies.with.jumpsTheLine) task ??= policy.jumpsTheLine(poll);
  poll.isOutOfOrder = task !== undefined;
  return task;
}

function addToReply(poll: Poll, task: Task): void {
  const { label, options } = task;
  const dependencies = (options.dependsOn?.length ?? 0) * BYTES_OF_A_DEPENDENCY;
  poll.replyBytes +=
    label.length +
    needsOf(task).length +
    lengthOf(payloadSlot(task)[1]) +
    dependencies +
    (options.secrets?.length ?? 0);
  poll.granted.push(task);
}

/** Starts the task, unless its time in the queue is up. */
export function grant(pool: Pool, poll: Poll, task: Task): void {
  try {
    if (queueDeadline(task) <= pool.now) return moveOn(pool, task, "queue_timeout");
    addToReply(poll, task);
    startAttempt(pool, task, poll.bot, poll.wanted);
  } catch (error) {
    pool.subject = subjectOf(task);
    throw error;
  }
}

/** Gives a repeated poll those of its leases that are still valid. Returns whether there were any. */
export function replay(poll: Poll, bySecret: boolean): boolean {
  const { bot, wanted } = poll;
  let held: Iterable<Task> = [];
  if (wanted.claimId !== undefined) held = bot.claims?.of(wanted.claimId) ?? held;
  else if (bySecret) held = [...bot.tasks].filter((task) => lastAttempt(task)!.secret === wanted.secret);
  for (const task of held) {
    lastAttempt(task)!.isKnownToBot = true;
    addToReply(poll, task);
  }
  return poll.granted.length > 0;
}

/** Returns false if the slice was spent on tasks whose time was up, and it must be called again. */
export function claim(pool: Pool, poll: Poll): boolean {
  pool.changes.claims++;
  while (!poll.isFull) {
    const task = nextTask(pool, poll);
    if (!task) break;
    if (pool.isSliceOver && queueDeadline(task) <= pool.now) return poll.granted.length > 0;
    grant(pool, poll, task);
  }
  return true;
}
