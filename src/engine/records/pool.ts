import type { Gates, Policy } from "../../rules/policy.ts";
import { call, now, poolKey, wallNow } from "../storage/call.ts";
import type { WebhookCounts } from "../wire/reads.ts";
import type { TaskState } from "../wire/tasks.ts";

/** The layout of everything that the engine stores. */
export const FORMAT = 2;

export interface Owner {
  /** The cost of its running tasks. */
  used: number;
  /** The number of its latest placement, and when that was. */
  turn: number;
  servedAt: number;
}

/** A pool's counters and cursors. */
export interface Pool {
  createdAt: number;
  /** Rises with each change of settings, and of groups. */
  revision: number;
  groupsRevision: number;
  /** How many changes and events have been logged. */
  version: number;
  lastEvent: number;
  ticket: number;
  fronts: number;
  placements: number;
  /** The page that new tasks go on, and how many it has. */
  page: number;
  onPage: number;
  tasks: Record<TaskState, number>;
  keptFinal: number;
  queuedCost: number;
  runningCost: number;
  activeQueues: number;
  liveBots: number;
  lostLeases: number;
  unjudged: number;
  outputBytes: number;
  gates: Gates;
  /** Tasks without an owner share this one. */
  anonymous: Owner;
  webhooks: WebhookCounts;
  tickedAt: number;
  resumedAt: number;
  /** Servers report the capacity with their ticks: they know which bots count. */
  minute: {
    at: number;
    endedBefore: number;
    capacity: number;
    capacityUsed: number;
    waits: LuaMap<number, number>;
  };
  sweep?: { part: "bots" | "queues"; cursor: string; holdsClaims: boolean };
  deleting?: true;
}

function newPool(): Pool {
  return {
    createdAt: now,
    revision: 0,
    groupsRevision: 0,
    version: 0,
    lastEvent: 0,
    ticket: 0,
    fronts: 0,
    placements: 0,
    page: 0,
    onPage: 0,
    tasks: { blocked: 0, queued: 0, running: 0, succeeded: 0, failed: 0, canceled: 0, expired: 0 },
    keptFinal: 0,
    queuedCost: 0,
    runningCost: 0,
    activeQueues: 0,
    liveBots: 0,
    lostLeases: 0,
    unjudged: 0,
    outputBytes: 0,
    gates: { usage: [], reservations: [] },
    anonymous: { used: 0, turn: 0, servedAt: 0 },
    webhooks: { pending: 0, failing: 0, dropped: 0 },
    tickedAt: wallNow,
    resumedAt: 0,
    minute: {
      at: Math.floor(now / 60_000) * 60_000,
      endedBefore: 0,
      capacity: 0,
      capacityUsed: 0,
      waits: new LuaMap(),
    },
  };
}

/** The field that tells which of this server's calls have run. */
export const callsField = `call:${call.server}`;

const fields = redis.call("HMGET", poolKey, "format", "state", "policy", callsField) as (string | false)[];

export const storedFormat = fields[0] === false ? undefined : tonumber(fields[0]);
export const existed = storedFormat === FORMAT;
export const storedCalls = fields[3] === false ? undefined : fields[3];

export const pool = existed ? (cmsgpack.unpack(fields[1] as string) as Pool) : newPool();

/** `policy` is missing only if the pool is, and the server did not expect that. Then nothing runs. */
export const settings = {
  policy: (existed ? cmsgpack.unpack(fields[2] as string) : call.defaults) as Policy,
  changed: !existed,
};

export function unfinishedTasks(): number {
  return pool.tasks.blocked + pool.tasks.queued + pool.tasks.running;
}

/** Whether time matters to the pool from one second to the next. */
export function isPoolActive(): boolean {
  return unfinishedTasks() + pool.liveBots + pool.webhooks.pending > 0;
}

const OUTAGE_AFTER_MS = 2500;

/** Bots could not be heard while no call reached the pool, so their time starts again. */
export function noteOutage(): void {
  if (wallNow - pool.tickedAt > OUTAGE_AFTER_MS) pool.resumedAt = now;
  pool.tickedAt = wallNow;
}
