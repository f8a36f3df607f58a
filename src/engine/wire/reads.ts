// Operations that only look. They run after a call's writes.
import type { Load, Reservation } from "../../rules/policy.ts";
import type { Attached, Changes } from "./call.ts";
import type { TaskEventView, TaskFilter, TaskState, TaskView } from "./tasks.ts";

export interface BotDetails {
  name: string;
  lastSeenAt: number;
  drain?: { by: string; at: number; reason?: string };
  unhealthy?: string;
  coolingUntil?: number;
  tasks: string[];
  controlling: string[];
}

export interface QueueCounts extends Load {
  hash: string;
  queued: number;
  oldestAt?: number;
}

export interface Placement {
  sequence: number;
  at: number;
  task: string;
  bot?: string;
  queuedMs: number;
  lengthAtEnqueue: number;
}

/** One minute of a pool. `waits` pairs each bucket of time queued with its count. */
export interface Minute {
  at: number;
  blocked: number;
  queued: number;
  running: number;
  ended: number;
  capacity: number;
  used: number;
  waits: [bucket: number, count: number][];
}

export interface WebhookCounts {
  pending: number;
  failing: number;
  dropped: number;
  lastError?: string;
}

export interface Totals {
  tasks: Record<TaskState, number>;
  queuedCost: number;
  runningCost: number;
  lostLeases: number;
  queueCount: number;
  deepest: string[];
  webhooks: WebhookCounts;
  usedBytes: number;
  maxBytes?: number;
}

/** What a blocked task waits for. */
export interface Blockage {
  cause: "dependencies" | "delayed" | "concurrency";
  blockedBy: string[];
  count: number;
  until?: number;
  /** Those tasks do not hold the concurrency key, but are to have it first. */
  yields?: true;
  /** A bot that holds the concurrency key and has let its lease run out. */
  silent?: { bot: string; task: string; since: number; until: number };
}

/** The place that a task has, or that a request would get. */
export interface Place {
  lane: string;
  number: number;
}

export interface Situation {
  task: TaskView;
  /** The needs of the step that it is on. */
  needs: string;
  blockage?: Blockage;
  place?: Place;
  avoidUntil?: number;
}

export interface Position {
  ahead: number;
  outranking: Reservation[];
  /** For each of those, the task that it is for. */
  reservedFor: string[];
  /** The queue's latest placements, newest first. */
  recent: Placement[];
}

export interface OutputPart {
  attempt: number;
  /** The offset asked for, or 0 if the output is shorter than that. */
  offset: number;
  /** Where the attached bytes begin. What lay between the two was dropped. */
  from: number;
  size: number;
  /** Nothing more will be added. */
  closed: boolean;
}

/** What was found for the first `read` of the names asked about. */
export interface Some<T> {
  items: T[];
  read: number;
}

/** Tasks whose dependents are still to be read: those of the first from this place in its list. */
export interface Frontier {
  tasks: string[];
  from: number;
}

export type SnapshotPart = "queues" | "lanes" | "bots";

export interface Reads {
  task: [{ task: string; payload: boolean }, TaskView];
  states: [{ tasks: string[] }, { states: (TaskState | false)[] }];
  tasks: [{ filter: TaskFilter; limit: number; before?: string }, { items: TaskView[]; next?: string }];
  /** What these tasks' failures canceled, directly or not, as far as one call gets. */
  canceledDependents: [Frontier, { items: TaskView[] } & Frontier];
  situation: [{ task: string }, Situation];
  /** For a task's place, the head of a lane, or a request of this priority. `rivals` are lanes to count. */
  position: [
    { lane: string; number?: number; priority?: number; front?: boolean; rivals: string[] },
    Position,
  ];
  keyBlockage: [{ key: string; limit: number; holder?: string }, { blockage?: Blockage }];
  output: [{ task: string; attempt?: number; offset: number }, OutputPart & Attached];
  bots: [{ names: string[] }, Some<BotDetails>];
  totals: [{ deepest: number }, Totals];
  queues: [{ hashes: string[]; oldest: boolean }, Some<QueueCounts>];
  laneSizes: [{ lanes: string[] }, Some<number>];
  placements: [{ queue?: string; dryRuns?: boolean }, { items: Placement[] }];
  minutes: [{ rangeMs: number; skip: number; most: number }, { items: Minute[]; more: boolean }];
  events: [{ after?: number }, { items: TaskEventView[]; last: number; missed: boolean }];
  snapshot: [{ part: SnapshotPart; cursor: string }, { changes: Changes; cursor: string }];
}
