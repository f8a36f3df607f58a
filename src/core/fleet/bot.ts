import type { BotRole, BotState, Feature } from "../../protocol/index.ts";
import { MultiMap } from "../collections/multimap.ts";
import { pairOf } from "../queues/needs.ts";
import type { Task } from "../tasks/task.ts";
import type { Timer } from "../timers.ts";
import { COST_UNIT } from "../units.ts";
import type { Profile } from "./profile.ts";

export interface Drain {
  by: string;
  at: number;
  reason?: string;
}

/** What is stored of a bot. Its load is counted from its tasks. */
export interface BotRecord {
  /** Tells it from an earlier bot of the same name. */
  number: number;
  profile: string;
  role: BotRole;
  /** Without one, it runs one task at a time. */
  capacity?: number;
  session?: string;
  replacedSessions?: string[];
  live: boolean;
  firstSeenAt?: number;
  lastSeenAt: number;
  drain?: Drain;
  unhealthy?: string;
  /** How many `bot_error` outcomes it has reported in a row. */
  errors?: number;
  coolingUntil?: number;
  version?: string;
  handles?: readonly Feature[];
  adminOnly?: boolean;
  /** As `outcomes.ts` writes them. */
  outcomes?: string;
}

export class Bot implements Omit<BotRecord, "profile"> {
  readonly name: string;
  /** Its `id` dimension, for the indexes. */
  readonly pair: string;
  number = 0;
  profile: Profile;
  role: BotRole = "execution";
  capacity: number | undefined = undefined;
  session: string | undefined = undefined;
  replacedSessions: string[] | undefined = undefined;
  live = false;
  firstSeenAt = 0;
  lastSeenAt = 0;
  drain: Drain | undefined = undefined;
  unhealthy: string | undefined = undefined;
  errors: number | undefined = undefined;
  coolingUntil: number | undefined = undefined;
  version: string | undefined = undefined;
  handles: readonly Feature[] = [];
  adminOnly = false;
  outcomes = "";

  readonly tasks = new Set<Task>();
  controlled: Set<Task> | undefined = undefined;
  /** Its running tasks by the `claimId` that got them. */
  claims: MultiMap<string, Task> | undefined = undefined;
  /** The cost of its tasks, and what it gives to controlling attempts. */
  used = 0;
  controlUsed = 0;
  resourcesUsed: Map<string, number> | undefined = undefined;
  /** The `lastSeenAt` that Redis has. */
  savedSeenAt = 0;
  /** Where its last success stands among the reports that this leader has had. */
  lastSuccess = 0;
  timer!: Timer;

  constructor(name: string, profile: Profile) {
    this.name = name;
    this.pair = pairOf("id", name);
    this.profile = profile;
  }

  get isDraining(): boolean {
    return this.drain !== undefined || this.unhealthy !== undefined;
  }

  get isInService(): boolean {
    return this.live && !this.isDraining && this.coolingUntil === undefined;
  }

  /** The capacity that it has left. One that runs a task at a time counts as a capacity of 1. */
  get room(): number {
    if (this.capacity === undefined) return this.tasks.size === 0 ? COST_UNIT : 0;
    return this.capacity - this.used - this.controlUsed;
  }

  get state(): BotState {
    if (!this.live) return "offline";
    if (this.isDraining) return "draining";
    return this.tasks.size > 0 || this.controlUsed > 0 ? "busy" : "idle";
  }

  usedOf(resource: string): number {
    return this.resourcesUsed?.get(resource) ?? 0;
  }

  hold(task: Task, claimId: string | undefined, change: 1 | -1): void {
    if (change === 1) this.tasks.add(task);
    else this.tasks.delete(task);
    if (claimId === undefined) return;
    if (change === 1) (this.claims ??= new MultiMap()).add(claimId, task);
    else this.claims!.remove(claimId, task);
  }

  toJSON(): BotRecord {
    const { number, role, capacity, session, replacedSessions, live, firstSeenAt, lastSeenAt } = this;
    const { drain, unhealthy, errors, coolingUntil, version, handles, adminOnly, outcomes } = this;
    const profile = this.profile.text;
    // prettier-ignore
    return { number, profile, role, capacity, session, replacedSessions, live, firstSeenAt, lastSeenAt, drain, unhealthy, errors, coolingUntil, version, handles, adminOnly, outcomes };
  }
}
