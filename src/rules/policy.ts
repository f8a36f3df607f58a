import type { Dimensions } from "./match.ts";

/** Costs, capacities and budgets are whole thousandths, so that ten tasks of 0.1 add up to exactly 1. */
export const COST_UNIT = 1000;

export interface Group {
  dimensions: Dimensions;
  of: "bots" | "tasks";
  maxRunning?: number;
  budget?: number;
}

/** A pool's settings as the rules read them: milliseconds and thousandths. */
export interface Policy {
  order: "fifo" | "lifo" | "fair";
  agingMs?: number;
  paused: boolean;
  maxWaiting: number;
  retentionMs: number;
  retentionTasks: number;
  botTimeoutMs: number;
  runAlone: boolean;
  costs: Record<string, number>;
  weights: Record<string, number>;
  controlCost: number;
  /** Everything else names a group by its place in this list. */
  groups: Group[];
  maxOutputBytes: number;
  hasWebhook: boolean;
}

/** How many attempts run somewhere, and their total cost. */
export interface Load {
  running: number;
  used: number;
}

/** Room kept for the next task of a lane: on the bot that asked for it, in groups' budgets, or both. */
export interface Reservation {
  lane: string;
  bot: string;
  holdsBot: boolean;
  groups: number[];
}

/** What changes from moment to moment and concerns more than one bot. */
export interface Gates {
  /** One entry for each group. */
  usage: Load[];
  reservations: Reservation[];
}

/** Everything about a pool that decides whether a bot may start a task. */
export interface PoolRules {
  policy: Policy;
  gates: Gates;
  /** The most room that any one bot has for controlling an attempt, but for the bots that these hold. */
  controllerRoom: (this: void, outranking?: Reservation[]) => number;
}

export type Role = "execution" | "control" | "hybrid";

/** Everything about a bot, but its dimensions, that decides whether it may start a task. */
export interface Standing extends Load {
  name: string;
  role: Role;
  /** Without one, the bot runs one task at a time. */
  capacity?: number;
  /** Capacity taken by controlling attempts, beside `used`. */
  controlUsed: number;
  live: boolean;
  draining: boolean;
  coolingOff: boolean;
  groups: number[];
}

/** Everything about a task, but its dimensions, that decides whether a bot may start it. */
export interface Ask {
  cost: number;
  runsOnControl: boolean;
  avoid?: string;
  groups: number[];
}
