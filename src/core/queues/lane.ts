// A lane is the part of a queue whose tasks no policy can tell apart, so that its first task speaks for all
// behind it and a claim never scans tasks. Most queues have one.
import type { Amounts } from "../collections/amounts.ts";
import { compareText, SortedList } from "../collections/sorted-list.ts";
import type { Task, TaskOptions } from "../tasks/task.ts";
import type { Share } from "./lane-index.ts";
import type { Queue } from "./queue.ts";
import { priorityOf } from "./queue-number.ts";

/** Whose turn it is within a priority: the least `load`, then the earliest `turn`. */
export interface Owner {
  load: number;
  turn: number;
  /** Its shares that stand in line with another owner's. */
  readonly contested: Set<Share>;
}

/** A place in a lane, as policies see it: that of the lane's first task, of another, or of a dry run. */
export interface Ask {
  readonly queue: Queue;
  /** Tells the lane from the others of its queue. */
  readonly key: string;
  readonly cost: number;
  /** Those of some task of the lane. A policy reads only what it has put in the key. */
  readonly options: Readonly<TaskOptions>;
  readonly isAdminsOwn: boolean;
  /** The bot that last failed its tasks. */
  readonly avoid: string | undefined;
  /** Outside a fair pool, all tasks have the same. */
  readonly owner: Owner;
  readonly number: number;
  /** Breaks a tie of numbers, which aging can make. */
  readonly ticket: number;
  /** The task, where the question is about that one and not about its whole lane. */
  readonly task?: Task;
}

/** The name that cost has among a task's resources. It comes before every other. */
export const COST = "";

export const sizeOf = ({ cost, options: { resources = [] } }: Ask): Amounts => [[COST, cost], ...resources];

export const taskOf = (ask: Ask): Task | undefined => ask.task ?? (ask as Lane).tasks?.first;

type Numbered = Pick<Ask, "number" | "ticket">;

export const compareNumbers = (left: Numbered, right: Numbered): number =>
  left.number - right.number || left.ticket - right.ticket;

/** Below zero if `left` goes first. */
export function compareRanks(left: Ask, right: Ask): number {
  if (left.owner === right.owner) return compareNumbers(left, right);
  return (
    priorityOf(left.number) - priorityOf(right.number) ||
    left.owner.load - right.owner.load ||
    left.owner.turn - right.owner.turn ||
    compareNumbers(left, right)
  );
}

export const isSameLane = (left: Ask, right: Ask): boolean =>
  left.queue === right.queue && left.key === right.key;

const compareTasks = (left: Task, right: Task): number =>
  compareNumbers(left, right) || compareText(left.id, right.id);
const timeQueued = (task: Task): number => task.queuedAt;

export class Lane implements Ask {
  readonly queue: Queue;
  readonly key: string;
  readonly cost: number;
  readonly options: Readonly<TaskOptions>;
  readonly isAdminsOwn: boolean;
  readonly avoid: string | undefined;
  readonly owner: Owner;
  number: number;
  ticket: number;
  /** Their least weight is when the one that has waited longest was queued. */
  readonly tasks = new SortedList<Task>(compareTasks, timeQueued);
  /** Where the index has it. */
  shares: Share[] = [];

  constructor({ queue, key, cost, options, isAdminsOwn, avoid, owner, number, ticket }: Ask) {
    this.queue = queue;
    this.key = key;
    this.cost = cost;
    this.options = options;
    this.isAdminsOwn = isAdminsOwn;
    this.avoid = avoid;
    this.owner = owner;
    this.number = number;
    this.ticket = ticket;
  }
}
