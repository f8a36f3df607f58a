// The store's packed records, read by a second implementation.
import { Unpackr } from "msgpackr";
import type { Bot } from "../../../src/engine/records/bot.ts";
import type { Owner } from "../../../src/engine/records/pool.ts";
import type { Queue } from "../../../src/engine/records/queue.ts";
import type { Attempt, Task } from "../../../src/engine/records/task.ts";

const unpackr = new Unpackr({ int64AsType: "number", useRecords: false, mapsAsObjects: true });
export const unpack = <T>(packed: Buffer): T => unpackr.unpack(packed);

const STATES = ["blocked", "queued", "running", "succeeded", "failed", "canceled", "expired"];
const OUTCOMES = ["succeeded", "failed", "bot_error", "bot_lost", "timeout", "canceled"];

function reader(packed: Buffer) {
  let at = 0;
  const take = (length: number) => packed.subarray(at, (at += length));
  const whole = (bytes: number) => take(bytes).readUIntLE(0, bytes);
  return {
    whole,
    double: () => take(8).readDoubleLE(),
    hash: () => take(16).toString(),
    text: () =>
      take(packed.indexOf(0, at) - at + 1)
        .subarray(0, -1)
        .toString(),
    groups: () => [...take(whole(1))],
    nested<T>(empty: T) {
      const bytes = take(whole(4));
      return bytes.length === 0 ? empty : unpack<T>(bytes);
    },
    hasMore: () => at < packed.length,
  };
}

export function decodeTask(packed: Buffer, id: string): Task {
  const read = reader(packed);
  const task = {
    id,
    state: STATES[read.whole(1) - 1],
    priority: read.whole(1),
    ticket: read.double(),
    createdAt: read.double(),
    queuedAt: read.double(),
    lengthAtEnqueue: read.whole(4),
    queue: read.hash(),
    label: read.text(),
    needs: read.text(),
    payload: read.text(),
    options: read.nested({}),
  };
  if (!read.hasMore()) return { ...task, notes: {}, attempts: [] } as Task;
  const ending = { endedAt: read.double() || undefined, result: read.text() || undefined };
  const [notes, latestNotes, attempts] = read.nested([{}, {}, [] as Attempt[]] as const);
  const bot = read.text();
  if (bot !== "") {
    attempts.push({
      bot,
      secret: read.text(),
      startedAt: read.double(),
      leaseUntil: read.double(),
      endedAt: read.double() || undefined,
      leaseMs: read.whole(4),
      delivery: read.whole(4),
      outcome: OUTCOMES[read.whole(1) - 1] as Attempt["outcome"],
      notes: latestNotes,
    });
  }
  return { ...task, ...ending, notes, attempts } as Task;
}

export function decodeBot(packed: Buffer, name: string): Bot {
  const read = reader(packed);
  const bot = {
    kind: read.hash(),
    role: read.text() as Bot["role"],
    session: read.text() || undefined,
    held: read.text(),
    live: read.whole(1) === 1,
    capacity: read.double(),
    running: read.double(),
    used: read.double(),
    controlUsed: read.double(),
    since: read.double(),
    lastSeenAt: read.double(),
    parkedUntil: read.double(),
    leasedUntil: read.double(),
    attemptsDueAt: read.double(),
    checkAt: read.double(),
    groupsRevision: read.double(),
    groups: read.groups(),
    notes: read.nested<Bot["notes"]>({}),
  };
  return {
    ...bot,
    name,
    capacity: bot.capacity < 0 ? undefined : bot.capacity,
    draining: bot.notes.drain !== undefined || bot.notes.unhealthy !== undefined,
    coolingOff: bot.notes.coolingUntil !== undefined,
  };
}

export function decodeQueue(packed: Buffer) {
  const { double, whole, groups } = reader(packed);
  return {
    queued: double(),
    running: double(),
    used: double(),
    samples: whole(2),
    groupsRevision: double(),
    groups: groups(),
  } as Queue;
}

export function decodeOwner(packed: Buffer): Owner {
  const { double } = reader(packed);
  return { used: double(), turn: double(), servedAt: double() };
}

/** The field and the length of a text that is stored apart from its task. */
export function pointerIn(text: string | undefined): [field: string, length: number] | undefined {
  if (text?.charCodeAt(0) !== 1) return undefined;
  const [length, field] = text.slice(1).split(" ");
  return [field!, Number(length)];
}
