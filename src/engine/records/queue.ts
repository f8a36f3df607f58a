import type { Dimensions } from "../../rules/match.ts";
import type { Load } from "../../rules/policy.ts";
import { packGroups, unpackGroups } from "../layouts/bot.ts";
import { keyPrefix, now } from "../storage/call.ts";
import { defineTable, defineTexts, find, noteChange, remove, save } from "../storage/table.ts";
import { deleteKey, scoresOf } from "../storage/writes.ts";
import { CHANGE, logChange } from "./changes.ts";
import { pool } from "./pool.ts";
import { setTimer, TIMER } from "./timers.ts";

/** The tasks with the same needs. */
export interface Queue extends Load {
  hash: string;
  queued: number;
  /** How many samples its list holds. */
  samples: number;
  groupsRevision: number;
  groups: number[];
  /** Not stored: whether it had tasks, and how many were queued, when this call began. */
  wasActive: boolean;
  wasQueued: number;
}

/** An empty queue is kept this long, for its samples. */
const LINGER_MS = 600_000;

/** queued, running, used, samples, groupsRevision, groups. */
const LAYOUT = "<dddHdBc0";

function decode(packed: string, hash: string): Queue {
  const [queued, running, used, samples, groupsRevision, groups] = struct.unpack<
    [number, number, number, number, number, string]
  >(LAYOUT, packed);
  const wasActive = queued + running > 0;
  return {
    hash,
    queued,
    running,
    used,
    samples,
    groupsRevision,
    groups: unpackGroups(groups),
    wasActive,
    wasQueued: queued,
  };
}

function encode({ queued, running, used, samples, groupsRevision, groups }: Queue): string {
  return struct.pack(
    LAYOUT,
    queued,
    running,
    used,
    samples,
    groupsRevision,
    groups.length,
    packGroups(groups),
  );
}

export const queues = defineTable("queues", encode, decode);
export const queueNeeds = defineTexts("needs");
/** Queues that have a queued or running task, by how many are queued. */
export const depthsKey = `${keyPrefix}depths`;

const parsedNeeds = new LuaMap<string, Dimensions>();

/** Undefined for a queue that has been forgotten. */
export function needsOf(hash: string): Dimensions | undefined {
  let needs = parsedNeeds.get(hash);
  const text = needs === undefined ? find(queueNeeds, hash) : undefined;
  if (text !== undefined) {
    needs = cjson.decode(text) as Dimensions;
    parsedNeeds.set(hash, needs);
  }
  return needs;
}

export function samplesKey(hash: string): string {
  return `${keyPrefix}samples:${hash}`;
}

/** When each task outside the queue's plain lane was queued. In that lane, the order tells. */
export function agesKey(hash: string): string {
  return `${keyPrefix}ages:${hash}`;
}

export function createQueue(hash: string, needs: string): Queue {
  const queue: Queue = {
    hash,
    queued: 0,
    running: 0,
    used: 0,
    samples: 0,
    groupsRevision: 0,
    groups: [],
    wasActive: false,
    wasQueued: 0,
  };
  save(queues, hash, queue);
  save(queueNeeds, hash, needs);
  logChange(CHANGE.queue, hash);
  return queue;
}

export function isActive(queue: Queue | undefined): boolean {
  return queue !== undefined && queue.queued + queue.running > 0;
}

export function countInQueue(queue: Queue, queued: number, running: number): void {
  const before = queue.queued + queue.running;
  queue.queued += queued;
  queue.running += running;
  if (before === 0) pool.activeQueues++;
  else if (before + queued + running === 0) pool.activeQueues--;
  noteChange(queues, queue.hash, queue);
}

export function forgetIfEmpty(hash: string): void {
  if (isActive(find(queues, hash))) return;
  remove(queues, hash);
  remove(queueNeeds, hash);
  scoresOf(depthsKey).set(hash, false);
  deleteKey(samplesKey(hash));
  logChange(CHANGE.queue, hash);
}

export function settleQueues(): void {
  for (const [hash, queue] of queues.changed) {
    if (queue !== false && isActive(queue)) {
      if (!queue.wasActive || queue.queued !== queue.wasQueued) scoresOf(depthsKey).set(hash, queue.queued);
    } else if (queue !== false) {
      if (queue.wasActive) scoresOf(depthsKey).set(hash, false);
      setTimer(TIMER.queue, hash, now + LINGER_MS);
    }
  }
}
