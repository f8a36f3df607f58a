// A policy is a class with some of these methods, listed in index.ts. Dispatch and explanations ask the same list.
import type { Explanation, Outcome, WaitReason } from "../../protocol/index.ts";
import type { Table } from "../changes.ts";
import type { Bot } from "../fleet/bot.ts";
import type { Poll } from "../fleet/claim.ts";
import type { Ask, Lane } from "../queues/lane.ts";
import type { Task } from "../tasks/task.ts";

/** Why a bot does not start a task whose dimensions it meets. */
export type Obstacle =
  | "wrong_role"
  | "unsuited"
  | "too_large"
  | "draining"
  | "cooling_off"
  | "held_back"
  | "avoiding_bot"
  | "group_limit"
  | "no_controller"
  | "reserved"
  | "busy";

const POOL_WIDE: Obstacle[] = ["held_back", "avoiding_bot", "group_limit", "no_controller", "reserved"];

/** Whether it can go with no change to the bot or the task. A policy calls `parking.relieve` when it may have. */
export const isPoolWide = (obstacle: Obstacle): boolean => POOL_WIDE.includes(obstacle);

/** What an explanation has found out about a queued task. */
export interface Case {
  ask: Ask;
  /** The bots that have the obstacle to be explained. */
  bots: Bot[];
  matchingBots: number;
  ahead: number;
  /** Unless it is a dry run, or about a whole queue. */
  task?: Task;
}

/** Why a task is in no queue. */
export type Blockage = Pick<Explanation, "message"> & {
  reason: Extract<WaitReason, "dependencies" | "delayed" | "concurrency">;
  blockedBy?: string[];
  ahead?: number;
  until?: number;
};

export interface Policy {
  /** Whether the pool's settings call for it. One that is not in use costs nothing. */
  readonly isInUse?: boolean;

  // Before a task is queued.

  /** The tasks of one request have been made. */
  submitted?(tasks: Task[]): void;
  /** Whether it keeps the task from its queue, or has ended it. It calls `advance` once it no longer does. */
  blocks?(task: Task): boolean;
  /** The same as a question, which changes nothing. A dry run's task has no id. */
  whyBlocked?(task: Task): Blockage | undefined;

  // Which bot may start it.

  /** What it tells tasks apart by. Empty for a task that it has nothing to say about. */
  laneKey?(task: Task): string;
  /** Why the bot could never run such a task, and so does not count as matching it. */
  rulesOut?(bot: Bot, ask: Ask): Obstacle | undefined;
  /** Why it may not start one now. */
  holdsBack?(bot: Bot, ask: Ask): Obstacle | undefined;
  /** Whether it keeps the bot from this place and all of worse rank, which ends the bot's search. */
  barsFrom?(bot: Bot, ask: Ask): boolean;
  /** A task that the poll may have out of order, when it can have none in order. */
  jumpsTheLine?(poll: Poll): Task | undefined;
  /** What the obstacle that it gave for the first of these bots is, and what to do. */
  explain?(found: Case): string;

  // What happens.

  /** A task that has options has been made or loaded, or is about to end. */
  tracked?(task: Task, change: 1 | -1): void;
  /** The task has taken a place in a lane. */
  queued?(task: Task): void;
  /** The task, which is still in its lane, is about to start. */
  starting?(task: Task, bot: Bot): void;
  /** An attempt has started or ended, or a load has found it running. */
  counted?(task: Task, bot: Bot, change: 1 | -1): void;
  reported?(task: Task, bot: Bot, outcome: Outcome): void;
  ended?(task: Task): void;
  erased?(task: Task): void;
  laneOpened?(lane: Lane): void;
  laneClosed?(lane: Lane): void;
  /** Anything about a bot, or anything but its load. */
  botChanged?(bot: Bot): void;
  statusChanged?(bot: Bot): void;
  configured?(): void;

  // A load gives it each record of its table, and then each unfinished task.

  readonly table?: Table;
  restoreRecord?(name: string, record: never): void;
  restoreTask?(task: Task): void;
}
