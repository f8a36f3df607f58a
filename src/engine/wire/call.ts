// One script call: all that a server has for one pool, and the engine's answer. Both travel as MessagePack.
import type { Gates, Policy, Standing } from "../../rules/policy.ts";
import type { Reads } from "./reads.ts";
import type { KindOfBot, Writes } from "./writes.ts";

/** How far a server's mirror has followed a pool's changes. */
export interface Known {
  /** When the pool was made, which tells it from an earlier one of the same name. */
  createdAt?: number;
  version: number;
  /** False while the mirror is being rebuilt. */
  whole: boolean;
}

export interface Call {
  server: string;
  sequence: number;
  /** The server has given up on calls before this one, which is the call itself or the one before it. */
  oldest: number;
  /** Lists side by side, since Redis is slow to unpack each table. An attachment is a place in the arguments. */
  writes: (keyof Writes)[];
  inputs: unknown[];
  attachments?: (number | undefined)[];
  reads: [name: keyof Reads, input: unknown][];
  kinds: KindOfBot[];
  known: Known;
  /** Only then are lanes counted for the news. */
  hasParkedPolls: boolean;
  /** Sent until the server has seen that the pool exists. */
  defaults?: Policy;
  /** Where to tell other servers that there is news, and what to say. */
  announce: [channel: string, message: string];
  clock?: { nowMs: number; outageMs: number };
}

/** `head` is the lowest queue number, or false once it is empty. The rest is told when a lane opens. */
export type LaneState = [id: string, head: number | false, size?: number, wishes?: string];

export interface BotState extends Standing {
  kind: string;
  /** Sent only when it may be new to the reader. */
  profile?: string;
  session?: string;
  /** Why it is drained or unhealthy, and when its cooling off ends, for explanations. */
  excuse?: string;
  coolingUntil?: number;
}

/** The present state of whatever has changed. */
export interface Changes {
  settings?: { revision: number; text?: string };
  gates?: Gates;
  /** `needs` is absent once a queue is forgotten. */
  queues: { hash: string; needs?: string }[];
  lanes: LaneState[];
  bots: BotState[];
  goneBots: string[];
  /** Tasks that somebody waits on. */
  tasks: string[];
}

export interface News {
  createdAt?: number;
  /** The version that `changes` brings the mirror to. */
  version: number;
  behind?: true;
  /** The mirror cannot be brought up to date, and must be rebuilt. */
  reset?: true;
  changes?: Changes;
  /** Queued tasks that move on unless a live bot matches. */
  unjudged?: [task: string, lane: string][];
  lastEvent: number;
  /** The pool has tasks or live bots, so its timers need watching. */
  active: boolean;
  /** When there is next something for a tick to do, where the call found out. */
  dueAt?: number;
  /** For how long the latest timer to fire had been due. */
  lateMs?: number;
  noticesPending: boolean;
}

export interface Answer {
  now: number;
  /** One for each operation that ran, in order. The rest did not fit the budget. */
  writes: unknown[];
  reads: unknown[];
  wrote: boolean;
  lanesExamined: number;
  /** How long each attempt that was reported had run. */
  runMs: number[];
  news: News;
}

/** A bug stopped this write. Nothing of the call was stored. */
export interface Crash {
  crashed: number;
  message: string;
}

/** In place of the result of a read that a bug stopped. */
export interface FailedRead {
  failure: string;
}

export interface WrongFormat {
  storedFormat: number;
}

export type Reply = Answer | Crash | WrongFormat;

/** Bytes that travel beside the reply, by their place in it. */
export interface Attached {
  attachment?: number;
}
