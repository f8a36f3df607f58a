// The model: a pool as plain lists, with no counter and no index. It shares no code with the product.

export type Values = Record<string, string>;
export type Offers = Record<string, number | string[]>;
export type Report = "succeeded" | "failed" | "bot_error";

export interface Step {
  dimensions: Values;
  queueTimeoutSecs?: number;
  waitForBot?: boolean;
}

export interface Request extends Step {
  tags?: Values;
  payload?: unknown;
  priority?: number;
  front?: boolean;
  timeoutSecs?: number;
  maxAttempts?: number;
  retryOn?: string[];
  retryDelaySecs?: number;
  idempotencyKey?: string;
  fallbacks?: Step[];
  cost?: number;
  resources?: Record<string, number>;
  expectedSecs?: number;
  preemptible?: boolean;
  owner?: string;
  prefer?: Values[];
  runsOn?: string;
  delaySecs?: number;
  alias?: string;
  dependsOn?: string[];
  runIf?: string;
  concurrency?: { key: string; limit: number; supersede: string };
  reuse?: boolean;
}

export interface Attempt {
  bot: Bot;
  lease: string;
  leaseSecs: number;
  startedAt: number;
  leaseUntil: number;
  claimId?: string;
  controller?: { bot: Bot; cost: number };
  /** What it got of each resource. */
  resources?: Offers;
  preempting?: boolean;
  toldToStop?: boolean;
  outcome?: string;
  /** It ended without a word from its bot. */
  unreported?: boolean;
}

export interface Holder {
  concurrency: NonNullable<Request["concurrency"]>;
  tasks: Task[];
  admitted?: boolean;
  started?: boolean;
}

export interface Task {
  id: string;
  request: Request;
  state: string;
  reason?: string;
  priority: number;
  arrival: number;
  arrivedAt: number;
  front?: number;
  step: number;
  queuedAt?: number;
  readyAt: number;
  endedAt?: number;
  attempts: Attempt[];
  dependencies: Task[];
  holder?: Holder;
  awaitsKey?: boolean;
  canceling?: string;
  justQueued?: boolean;
  preemptions?: number;
  /** The lease of its last run that was preempted. */
  preemptedLease?: string;
  wasUrgent?: boolean;
  retryOf?: Task;
  retriedAs?: Task;
  /** Under a superseding key: when the request came that its first version was part of. */
  era?: number;
  avoid?: {
    bot: string;
    until: number;
    /** The first moment when no other bot could take it. */ aloneAt?: number;
  };
}

/** What a bot says of itself in each poll. */
export interface Registration {
  dimensions: Values;
  capacity?: number;
  resources?: Offers;
  role?: string;
  onlyFor?: string[];
  unhealthy?: string;
  session?: string;
}

export interface Bot extends Registration {
  name: string;
  live: boolean;
  seenAt: number;
  parked?: boolean;
  drained?: boolean;
  errors: number;
  /** How many of its tasks have failed since one passed. */
  failures: number;
  coolingUntil: number;
  oldSessions: string[];
}

export interface Group {
  dimensions: Values;
  of: string;
  maxRunning?: number | null;
  budget?: number | null;
}

/** A bot lacked room or budget for tasks of this shape, so room may be reserved for them. */
export interface Want {
  shape: string;
  /** One of them. */
  task: Task;
  bot: Bot;
  holdsBot: boolean;
  groups: Group[];
}

export const DEFAULT_SETTINGS = {
  order: "fifo",
  agingSecs: null as number | null,
  paused: false,
  maxWaiting: 2_000_000,
  retentionSecs: 604_800,
  botTimeoutSecs: 120,
  oversize: "wait",
  backfill: true,
  preemption: { priorityGap: 10, minRunSecs: 60, maxTimes: 3 },
  controlCost: 0,
  weights: {} as Record<string, number>,
  groups: {} as Record<string, Group | null>,
};
export type Settings = typeof DEFAULT_SETTINGS;

export class Pool {
  now: number;
  /** When the scheduler last came back from an outage. */
  resumedAt = 0;
  settings = DEFAULT_SETTINGS;
  /** The kept tasks, oldest first. */
  tasks: Task[] = [];
  bots: Bot[] = [];
  holders: Holder[] = [];
  wants: Want[] = [];
  /** By superseding key, the task of the newest request that started last. */
  deployed: Record<string, Task> = {};
  /** The owner of each task that was started, in order. */
  served: (string | undefined)[] = [];
  totals: Record<string, number> = { succeeded: 0, failed: 0, canceled: 0, expired: 0 };
  sequence = 0;

  constructor(now: number) {
    this.now = now;
  }

  inState(state: string) {
    return this.tasks.filter((task) => task.state === state);
  }

  heldBy(bot: Bot) {
    return this.inState("running").filter((task) => attemptOf(task).bot === bot);
  }

  /** The latest version of a task's step. */
  latest(task: Task): Task {
    return task.retriedAs && this.tasks.includes(task.retriedAs) ? this.latest(task.retriedAs) : task;
  }

  bot(name: string) {
    return this.bots.find((bot) => bot.name === name);
  }
}

export const attemptOf = (task: Task) => task.attempts.at(-1)!;
export const isFinal = (task: Task) => task.endedAt !== undefined;
export const hasFailed = (task: Task) => isFinal(task) && task.state !== "succeeded";
export const isDraining = (bot: Bot) => bot.drained === true || bot.unhealthy !== undefined;

/** The needs that a task is on now, with the defaults for its place in the list. */
export function stepOf({ request, step }: Task): Required<Step> {
  const steps = [request, ...(request.fallbacks ?? [])];
  const isLast = step === steps.length - 1;
  const { dimensions, queueTimeoutSecs = isLast ? 86_400 : 300, waitForBot = isLast } = steps[step]!;
  return { dimensions, queueTimeoutSecs, waitForBot };
}
