// What has changed in a pool since its last commit. The core fills this in, and the store writes it out.
import type { TaskReason, TaskState } from "../protocol/index.ts";
import type { Task } from "./tasks/task.ts";

/** Tasks that had the same change of state, one after another. */
export type EventRun = [
  at: number,
  state: TaskState,
  reason: TaskReason | null,
  attempt: number,
  bot: string | null,
  tasks: string[],
];

/** `sequence` orders placements and dry runs together. */
export type Placement = [
  sequence: number,
  at: number,
  task: string,
  bot: string | null,
  queuedMs: number,
  lengthAtEnqueue: number,
];

/** One minute of a pool. `waits` counts the tasks that started, by the bucket of their time queued. */
export interface Minute {
  at: number;
  blocked: number;
  queued: number;
  running: number;
  ended: number;
  capacity: number;
  used: number;
  /** Minutes from store format 2 lack these three. */
  peakQueued?: number;
  completed?: number;
  free?: number;
  waits: Record<number, number>;
}

/** Bytes for a place in an attempt's stored output. Without any, all of that output goes. */
export interface OutputWrite {
  task: string;
  attempt: number;
  position: number;
  bytes?: Uint8Array;
}

/** The small records that a leader holds all of. Each is stored as JSON, as it is at the commit. */
export type Table = "bot" | "queue" | "page" | "owner" | "holder" | "key" | "ending" | "reusable";

export class Changes {
  /** Set by any change, also one to the totals alone. */
  any = false;
  /** Bytes of users' text, and roughly of all else. */
  bytes = 0;
  settings = false;
  readonly tasks: Task[] = [];
  readonly ended: Task[] = [];
  readonly erased: Task[] = [];
  /** Ended tasks that the webhook is to be told of. */
  readonly notices: Task[] = [];
  /** By table and name. In these maps, undefined deletes. */
  readonly records = new Map<string, unknown>();
  readonly archived = new Map<string, unknown>();
  /** Long payloads and results, by task and slot. */
  readonly texts = new Map<string, string | undefined>();
  readonly output: OutputWrite[] = [];
  /** Ended tasks that have come to have output, or have lost it. */
  readonly expendable = new Map<Task, boolean>();
  /** By a task that did not succeed, more of the tasks that depended on it. */
  readonly dependents = new Map<string, string[]>();
  /** By a manifest's hash and a task, whether that task names it. */
  readonly manifests = new Map<string, boolean>();
  readonly events: EventRun[] = [];
  readonly placements: Placement[] = [];
  readonly dryRuns: Placement[] = [];
  readonly minutes: Minute[] = [];

  /** Not stored: figures for metrics. */
  readonly runMs: number[] = [];
  claims = 0;
  lanesExamined = 0;
  timerLateMs: number | undefined;

  save(table: Table, name: string, record: unknown): void {
    this.records.set(`${table} ${name}`, record);
    this.any = true;
  }

  delete(table: Table, name: string): void {
    this.save(table, name, undefined);
  }
}
