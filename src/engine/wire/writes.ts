// Operations that change a pool: for each, what a server sends and what it gets back.
import type { Closure } from "../../rules/obstacle.ts";
import type { Policy, Role } from "../../rules/policy.ts";
import type { Delivery, Drafts, Report, Stop, TaskEventView, TaskFilter, TaskState } from "./tasks.ts";

export type RefusalCode =
  | "no_task"
  | "no_bot"
  | "lease_lost"
  | "bot_replaced"
  | "idempotency_conflict"
  | "unknown_kind"
  | "unknown_dependency"
  | "pool_full"
  | "too_many_queues"
  | "store_full"
  | "task_started"
  | "tasks_queued"
  | "tasks_unfinished"
  | "output_gap";

/** An operation that was refused has changed nothing. */
export interface Refusal {
  refused: RefusalCode;
  subject?: string | number;
  /** The names that would have been accepted. */
  known?: string[];
}

/** An operation that ran out of the call's budget: send it again for its next step. */
export interface Step {
  again?: boolean;
}

export interface LeaseKey {
  task: string;
  secret: string;
}

export interface Finish extends LeaseKey {
  outcome: Report;
  result?: string;
  resultDropped?: string;
}

/** Bots that look alike, and the open lanes that the server knows them to match. Shared within a call. */
export interface KindOfBot {
  digest: string;
  /** A Profile, as JSON. */
  profile: string;
  /** Each id stands between two line ends. Left out when there are too many to send. */
  lanes?: string;
  /** If those are only its best lanes: the others have no task before this number. */
  horizon?: number;
}

export interface Claim {
  bot: string;
  /** A place in the call's `kinds`. */
  kind: number;
  /** Open lanes that match this bot by its name. */
  ownLanes?: string[];
  maxTasks: number;
  leaseMs: number;
  secret: string;
  claimId?: string;
  session?: string;
  queue?: string;
  task?: string;
  /** How much longer the poll will wait if it gets nothing. */
  waitMs: number;
}

export interface Poll extends Claim {
  role: Role;
  capacity?: number;
  unhealthy?: string;
  /** For each finish in turn: its task, secret, outcome and result, which is empty for none. */
  finished?: string[];
  /** By the finish's place, why its result was dropped. */
  dropped?: (string | undefined)[];
  leave?: true;
}

export type Idle = Closure | "reserved" | "group_limit" | "no_work";

export interface Claimed extends Step {
  /** The tasks that it got, and the random part that their leases share. */
  granted?: string[];
  secret?: string;
  /** If an earlier copy of the poll got them, how often each has now been delivered. */
  redelivered?: number[];
  /** Made from those last of all, so that no payload is kept for a replay. */
  deliveries?: Delivery[];
  idle?: Idle;
  /** The claim needs more of its kind's lanes than were listed. */
  needsLanes?: true;
  /** The bot has left or was removed. */
  gone?: true;
  /** The places of the finishes that were not accepted. */
  lost?: number[];
}

export interface Submit {
  drafts: Drafts;
  batch?: { key: string; fingerprint: string };
  maxQueues: number;
}

export interface Submitted {
  ids: string[];
  /** Left out if all are queued. */
  states?: TaskState[];
  /** The places of the tasks that are new, if earlier requests made any of the others. */
  made?: number[];
}

export interface Notice extends TaskEventView {
  tries: number;
}

type Done = Record<never, never>;

export interface Writes {
  submit: [Submit, Submitted];
  poll: [Poll, Claimed];
  claim: [Claim, Claimed];
  heartbeat: [LeaseKey & { watch: boolean }, { stop?: Stop; leaseMs: number }];
  finish: [Finish, { state: TaskState }];
  release: [LeaseKey & { delivery?: number }, { state: TaskState }];
  /** The bytes are the operation's attachment. */
  appendOutput: [LeaseKey & { offset?: number; skip: boolean }, { offset: number }];
  move: [{ task: string; priority?: number; front?: boolean }, Done];
  cancel: [{ task: string; force: boolean }, Done];
  cancelMatching: [
    { filter: TaskFilter; running: boolean; before?: string },
    { canceled: number; stillRunning: number; next?: string },
  ];
  erase: [{ task: string }, Step];
  watch: [{ task: string }, { final: boolean }];
  judge: [{ verdicts: [task: string, lane: string, hasBot: boolean][] }, Done];
  stopAvoiding: [{ lane: string }, Step];
  drainBot: [{ bot: string; by: string; reason?: string }, Done];
  resumeBot: [{ bot: string }, Done];
  removeBot: [{ bot: string }, Step];
  hangUp: [{ bot: string }, Done];
  recordDryRun: [{ id: string; bot?: string }, Done];
  configure: [{ revision: number; policy: Policy; settings: string; regroup: boolean }, { outdated?: true }];
  deletePool: [Done, Done];
  takeNotices: [{ most: number; holdMs: number }, { notices: Notice[] }];
  settleNotices: [{ settled: { task: string; error?: string }[] }, Done];
  tick: [{ capacity?: { total: number; used: number } }, Done];
}
