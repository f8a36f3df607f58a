// A task as the core holds it. Times are milliseconds, and costs thousandths.
import type { AttemptOutcome, Concurrency, RetryCause, TaskReason, TaskState } from "../../protocol/index.ts";
import type { Amounts } from "../collections/amounts.ts";
import type { Lane } from "../queues/lane.ts";
import { COST_UNIT } from "../units.ts";
import type { Page } from "./pages.ts";

export type FinalState = Exclude<TaskState, "blocked" | "queued" | "running">;
export type CancelReason = "requested" | "superseded" | "dependency_failed";

/** A payload or a result as JSON. A long one stays in Redis, and this is its length. */
export type Text = string | number;

/** A stored task holds only what differs from these, so changing one changes the store's format. */
export const DEFAULTS = {
  queueTimeoutMs: 86_400_000,
  timeoutMs: 21_600_000,
  maxAttempts: 3,
  retryOn: ["bot_lost", "bot_error"] as RetryCause[],
};

export interface Fallback {
  queue: string;
  needs: string;
  payload?: Text;
  queueTimeoutMs: number;
  waitForBot: boolean;
  /** As the task's own `reuse`. */
  reuse?: string;
}

/** The parts of a request that most tasks leave at their defaults. They never change once it is stored. */
export interface TaskOptions {
  queueTimeoutMs?: number;
  timeoutMs?: number;
  maxAttempts?: number;
  retryOn?: RetryCause[];
  retryDelayMs?: number;
  waitForBot?: false;
  fallbacks?: Fallback[];
  cost?: number;
  resources?: Amounts;
  expectedMs?: number;
  preemptible?: true;
  kind?: string;
  owner?: string;
  /** `wishes` is a list of dimensions, as JSON. */
  prefer?: { digest: string; wishes: string };
  runsOnControl?: true;
  delayMs?: number;
  alias?: string;
  dependsOn?: string[];
  runIfEnded?: true;
  concurrency?: Concurrency;
  /** A digest of the needs and the payload. */
  reuse?: string;
  idempotencyKey?: string;
  retryOf?: string;
  /** For a retry of a task with a superseding key: the holder that the step's first version was part of. */
  firstHolder?: string;
  allowFailure?: true;
  /** Their values are among its long texts. `digest` tells them from other values. */
  secrets?: { names: string[]; length: number; digest: string };
  abandonMs?: number;
  inputs?: string;
  outputs?: string[];
  caches?: Record<string, string>;
  /** Some task that it depends on has outputs. */
  takesFiles?: true;
  /** For a retry by somebody else: the submitter of the step's first version. */
  author?: string;
  /** The identity whose `maxWaiting` it counts against. */
  countedFor?: string;
}

/** Bytes before `headEnd` and from `tailFrom` on are kept. `stored` is what they take in Redis. */
export interface Output {
  size: number;
  headEnd: number;
  tailFrom: number;
  stored: number;
}

/** What happens to few attempts. */
export interface AttemptNotes {
  claimId?: string;
  /** `number` tells the bot from a later one of the same name. */
  controller?: { name: string; number: number; cost: number };
  /** Its own of the units that its bot names. */
  units?: [resource: string, units: string[]][];
  timedOut?: true;
  /** The stop that the bot has been told of is for an urgent task. */
  preempted?: true;
  /** The bot has been told to stop, so its lease is extended no more. */
  told?: true;
  /** It ended without a word from its bot, which may still report. */
  unreported?: true;
  output?: Output;
}

export interface Attempt {
  bot: string;
  /** The random part of its lease. The attempts that one poll starts share it. */
  secret: string;
  startedAt: number;
  leaseMs: number;
  endedAt: number | undefined;
  outcome: AttemptOutcome | undefined;
  notes: Readonly<AttemptNotes>;
  /** Not stored, since every new leader gives each lease a whole term. */
  leaseUntil: number;
  /** Not stored. The bot has shown that it has, or may have, the lease. */
  isKnownToBot: boolean;
}

/** What happens to few tasks. */
export interface TaskNotes {
  /** Counts the pool's moves to the front. */
  front?: number;
  /** Which fallback it is on, from 1. */
  step?: number;
  reason?: TaskReason;
  /** Why it is to be canceled once its attempt ends. */
  canceling?: CancelReason;
  /** The end of its delay, or of the pause before its retry. */
  readyAt?: number;
  /** The bot that last failed it. */
  avoid?: { bot: string; until: number };
  /** It does not wait for a bot, and whether there is one has yet to be seen. */
  unjudged?: true;
  /** The holder of a concurrency key that it is part of. */
  holder?: string;
  /** By attempt, the offset at which readers find its output, if a released run had the ones before. */
  outputFrom?: Record<number, number>;
  /** `secret` is that of the last such run, whose bot may report it again. */
  preempted?: { times: number; secret: string };
  /** Its latest runs that spent no attempt. */
  releasedRuns?: [bot: string, startedAt: number, endedAt: number][];
  cancel?: { by: string; at: number; reason?: string };
  supersededBy?: string;
  /** The manifest of what its last attempt left, and those of its dependencies' outputs. */
  files?: string;
  dependencyFiles?: Record<string, string>;
  batchKey?: string;
  reusedFrom?: string;
  retriedAs?: string;
  /** A task that waited for it ended first, so it has a list of dependents however it ends. */
  hasDependents?: true;
  resultDropped?: string;
}

/** Which of a task's records Redis has. */
export type Stored = "nothing" | "request" | "progress" | "ending" | "erased";

export const NONE = Object.freeze({});
const NO_ATTEMPTS: readonly Attempt[] = Object.freeze([]);

export class Task {
  id = "";
  state: TaskState = "blocked";
  priority = 0;
  /** Its place in the order of arrival. */
  ticket = 0;
  createdAt = 0;
  /** 0 until it is first queued. */
  queuedAt = 0;
  lengthAtEnqueue = 0;
  endedAt: number | undefined = undefined;
  /** The hash of the needs of the step that it is on. */
  queue = "";
  /** Its own needs, as JSON. */
  needs = "";
  label = "";
  submitter = "";
  payload: Text = "";
  result: Text | undefined = undefined;
  /** These three are shared while they are empty, so they are replaced and never changed. */
  options: Readonly<TaskOptions> = NONE;
  notes: Readonly<TaskNotes> = NONE;
  attempts = NO_ATTEMPTS;

  /** While it is unfinished. */
  page: Page | undefined = undefined;
  /** While it is queued. */
  lane: Lane | undefined = undefined;
  number = 0;

  isChanged = false;
  stored: Stored = "nothing";
  /** The queue whose sorted set in Redis has it. */
  storedIn: string | undefined = undefined;
}

export function note<Notes>(noted: { notes: Readonly<Notes> }, more: Notes): void {
  noted.notes = { ...noted.notes, ...more };
}

export const subjectOf = (task: Task): string => `task ${task.id}`;
export const costOf = (task: Task): number => task.options.cost ?? COST_UNIT;
export const timeoutOf = (task: Task): number => task.options.timeoutMs ?? DEFAULTS.timeoutMs;
export const lastAttempt = (task: Task): Attempt | undefined => task.attempts.at(-1);
export const lengthOf = (text: Text | undefined): number =>
  typeof text === "number" ? text : (text?.length ?? 0);

export function fallbackOf({ notes, options }: Task): Fallback | undefined {
  return notes.step === undefined ? undefined : options.fallbacks![notes.step - 1];
}

export const needsOf = (task: Task): string => (fallbackOf(task) ?? task).needs;

export function queueDeadline(task: Task): number {
  return task.queuedAt + ((fallbackOf(task) ?? task.options).queueTimeoutMs ?? DEFAULTS.queueTimeoutMs);
}
