// All that a leader holds of one pool. Nothing in the core waits or does I/O: a caller sets `now`, calls a
// function, and stores `changes`.
import type { PoolSettings } from "../protocol/index.ts";
import { Changes } from "./changes.ts";
import { Chores } from "./chores.ts";
import { Fleet } from "./fleet/fleet.ts";
import { Parking } from "./fleet/parking.ts";
import { Policies } from "./policies/index.ts";
import { Queues } from "./queues/queues.ts";
import { type Rules, rulesOf } from "./rules.ts";
import { Archive } from "./tasks/archive.ts";
import { checkPage } from "./tasks/deadlines.ts";
import { Pages } from "./tasks/pages.ts";
import type { Task } from "./tasks/task.ts";
import { Timers } from "./timers.ts";
import type { Totals } from "./totals.ts";

/** A unit is about what it takes to move one task from a state to the next. */
const WORK_IN_A_SLICE = 1500;

export class Pool {
  readonly name: string;
  now: number;
  /** When bots could last be heard again, after a change of leader or an outage. */
  resumedAt: number;
  settings: PoolSettings;
  rules: Rules;
  readonly totals: Totals;
  changes = new Changes();

  readonly timers = new Timers();
  readonly chores = new Chores();
  /** Holds the unfinished tasks. */
  readonly pages = new Pages(this, (page) => checkPage(this, page));
  readonly archive = new Archive(this);
  readonly queues = new Queues(this);
  readonly fleet = new Fleet((profiles) => (this.work += profiles / 50));
  readonly parking = new Parking(this);
  readonly policies: Policies;

  /** The names of other pools that have live bots, as far as this server knows. */
  staffedPools: () => string[] = () => [];

  /** About what it takes in its leader's memory. */
  heapBytes = 0;
  /** Units done in the present slice. */
  work = 0;
  /** What is being worked on, such as `task 01a2…`. If that throws, it is set aside. */
  subject: string | undefined;
  setAside: ReadonlySet<string> = new Set();

  constructor(name: string, settings: PoolSettings, totals: Totals, now: number) {
    this.name = name;
    this.now = this.resumedAt = now;
    this.settings = settings;
    this.rules = rulesOf(settings);
    this.totals = totals;
    this.policies = new Policies(this);
  }

  /** Whether work that can wait should, so that other requests get a turn. */
  get isSliceOver(): boolean {
    return this.work >= WORK_IN_A_SLICE;
  }

  /** An ended task is found only if it ended just now, or has been read into the archive. */
  find(id: string): Task | undefined {
    return this.pages.find(id) ?? this.archive.tasks.get(id);
  }

  /** Returns false for a subject that has been set aside. */
  attendTo(subject: string): boolean {
    this.subject = subject;
    return !this.setAside.has(subject);
  }
}
