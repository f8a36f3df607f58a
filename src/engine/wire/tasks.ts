// Tasks as they cross between a server and the engine. Times are milliseconds, costs thousandths.

export type FinalState = "succeeded" | "failed" | "canceled" | "expired";
export type TaskState = "blocked" | "queued" | "running" | FinalState;
export type Report = "succeeded" | "failed" | "bot_error";
export type Outcome = Report | "bot_lost" | "timeout" | "canceled";
export type CancelReason = "requested" | "superseded" | "dependency_failed";
export type Reason =
  CancelReason | "queue_timeout" | "no_matching_bot" | "timeout" | "bot_lost" | "bot_error" | "reused";
export type Stop = "canceled" | "timeout";

export interface Fallback {
  queue: string;
  needs: string;
  payload?: string;
  queueTimeoutMs: number;
  waitForBot: boolean;
}

export interface Concurrency {
  key: string;
  limit: number;
  supersede: "none" | "waiting" | "all";
}

/** The parts of a request that most tasks leave at their defaults, and then do not store. */
export interface TaskOptions {
  queueTimeoutMs?: number;
  timeoutMs?: number;
  maxAttempts?: number;
  retryOn?: string[];
  retryDelayMs?: number;
  waitForBot?: false;
  fallbacks?: Fallback[];
  cost?: number;
  kind?: string;
  owner?: string;
  prefer?: { digest: string; wishes: string };
  runsOnControl?: true;
  delayMs?: number;
  alias?: string;
  /** Task ids, joined by spaces. The engine fills it in. */
  dependsOn?: string;
  runIfEnded?: true;
  concurrency?: Concurrency;
  /** A digest of the needs and the payload. */
  reuse?: string;
  idempotencyKey?: string;
  retryOf?: string;
}

export interface TaskDraft {
  queue: string;
  priority: number;
  /** The name as JSON, then each tag as a JSON pair, each followed by a tab. Empty without either. */
  label: string;
  needs: string;
  payload: string;
  options?: TaskOptions;
  front?: true;
  /** A digest of the request, given with an idempotency key. */
  fingerprint?: string;
  /** Task ids, or places in the same batch. */
  dependsOn?: (string | number)[];
}

/** Drafts travel as a list for each field, which is left out if no draft has the field. */
export type Drafts = { [Field in keyof TaskDraft]: TaskDraft[Field][] };

export interface AttemptView {
  bot: string;
  startedAt: number;
  endedAt?: number;
  outcome?: Outcome;
  controller?: string;
}

export interface TaskView {
  id: string;
  state: TaskState;
  reason?: Reason;
  queue: string;
  step: number;
  priority: number;
  front: boolean;
  label: string;
  needs: string;
  payload?: string;
  result?: string;
  resultDropped?: string;
  options: TaskOptions;
  createdAt: number;
  queuedAt?: number;
  endedAt?: number;
  attempts: AttemptView[];
  cancelRequested: boolean;
  reusedFrom?: string;
  retriedAs?: string;
}

/** What differs from a first attempt of a plain task, on the lease that the poll asked for. */
export interface DeliveryExtras {
  attempt?: number;
  /** Rises from 1 each time that the bot shows it has, or may have, the lease. */
  delivery?: number;
  leaseMs?: number;
  timeoutMs?: number;
  cost?: number;
  controller?: string;
  dependencies?: { id: string; alias?: string; state?: TaskState }[];
}

/** A task as its bot is told it. */
export type Delivery = [
  task: string,
  queuedMs: number,
  label: string,
  needs: string,
  payload: string,
  extras?: DeliveryExtras,
];

export interface TaskFilter {
  state?: TaskState;
  queue?: string;
  bot?: string;
  /** JSON pairs, as in a label. */
  tags: string[];
}

export interface TaskEventView {
  sequence: number;
  at: number;
  task: string;
  state: TaskState;
  reason?: Reason;
  label: string;
  attempt: number;
  bot?: string;
}
