// How format 2 packed its records: with Lua's `struct`, little-endian, and with MessagePack.
import { Unpackr } from "msgpackr";
import type { Placement } from "../../../core/changes.ts";
import type { BotRecord } from "../../../core/fleet/bot.ts";
import type { OwnerRecord } from "../../../core/policies/fair-share.ts";
import type { AttemptNotes, Fallback, TaskNotes, TaskOptions } from "../../../core/tasks/task.ts";
import type { AttemptOutcome, BotRole, TaskState } from "../../../protocol/index.ts";

const STATES: TaskState[] = ["blocked", "queued", "running", "succeeded", "failed", "canceled", "expired"];
const OUTCOMES: AttemptOutcome[] = ["succeeded", "failed", "bot_error", "bot_lost", "timeout", "canceled"];

const unpacker = new Unpackr({ useRecords: false, int64AsType: "number" });

/** Lua has one kind of table, so an empty map comes as an empty list. */
export const unpack = <Value>(packed: Buffer): Value => unpacker.unpack(packed) as Value;

class Struct {
  readonly #bytes: Buffer;
  #at = 0;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  get isOver(): boolean {
    return this.#at >= this.#bytes.length;
  }

  byte(): number {
    return this.#bytes.readUInt8(this.#pass(1));
  }

  integer(): number {
    return this.#bytes.readUInt32LE(this.#pass(4));
  }

  double(): number {
    return this.#bytes.readDoubleLE(this.#pass(8));
  }

  /** Of this many bytes, or else up to a zero. */
  text(length?: number): string {
    const from = this.#at;
    const end = length === undefined ? this.#bytes.indexOf(0, from) : from + length;
    this.#pass(end < 0 ? Infinity : (length ?? end - from + 1));
    return this.#bytes.toString("utf8", from, end);
  }

  /** MessagePack after its length, which is 0 if there is none. */
  packed<Value>(): Value | undefined {
    const length = this.integer();
    return length === 0 ? undefined : unpack(this.#bytes.subarray(this.#pass(length), this.#at));
  }

  skip(length: number): void {
    this.#pass(length);
  }

  #pass(length: number): number {
    if (this.#at + length > this.#bytes.length) throw new Error("The record is cut short.");
    return (this.#at += length) - length;
  }
}

/** The text itself; or the byte 1, its length, a space, and its field in the hash of texts. */
export type OldText = string;

export function pointerIn(text: OldText | undefined): [field: string, length: number] | undefined {
  if (text?.[0] !== "\x01") return undefined;
  const [length, field] = text.slice(1).split(" ");
  return [field!, Number(length)];
}

export interface OldAttempt {
  bot: string;
  secret: string;
  startedAt: number;
  leaseMs: number;
  endedAt?: number;
  outcome?: AttemptOutcome;
  notes: Omit<AttemptNotes, "controller"> & { controller?: { name: string; since: number; cost: number } };
}

export interface OldTask {
  id: string;
  state: TaskState;
  priority: number;
  ticket: number;
  createdAt: number;
  queuedAt: number;
  lengthAtEnqueue: number;
  queue: string;
  label: OldText;
  needs: OldText;
  payload: OldText;
  options?: Omit<TaskOptions, "dependsOn" | "fallbacks"> & {
    /** Ids, joined by spaces. */
    dependsOn?: OldText;
    fallbacks?: (Omit<Fallback, "payload"> & { payload?: OldText })[];
  };
  notes: Omit<TaskNotes, "avoid"> & {
    avoid?: string;
    avoidUntil?: number;
    /** How many tasks its list of dependents has, and whether some have yet to learn of its end. */
    dependents?: number;
    untold?: object;
  };
  attempts: OldAttempt[];
  endedAt?: number;
  result?: OldText;
}

export function decodeOldTask(id: string, bytes: Buffer): OldTask {
  const struct = new Struct(bytes);
  const task: OldTask = {
    id,
    state: STATES[struct.byte() - 1]!,
    priority: struct.byte(),
    ticket: struct.double(),
    createdAt: struct.double(),
    queuedAt: struct.double(),
    lengthAtEnqueue: struct.integer(),
    queue: struct.text(16),
    label: struct.text(),
    needs: struct.text(),
    payload: struct.text(),
    options: struct.packed(),
    notes: {},
    attempts: [],
  };
  if (struct.isOver) return task;
  task.endedAt = struct.double() || undefined;
  task.result = struct.text() || undefined;
  const [notes = {}, attemptNotes = {}, earlier = []] =
    struct.packed<[OldTask["notes"], OldAttempt["notes"], OldAttempt[]]>() ?? [];
  const [bot, secret, startedAt] = [struct.text(), struct.text(), struct.double()];
  struct.skip(8); // The end of the lease.
  const [endedAt, leaseMs] = [struct.double() || undefined, struct.integer()];
  struct.skip(4); // The count of deliveries.
  const outcome = OUTCOMES[struct.byte() - 1];
  task.notes = notes;
  if (bot !== "")
    task.attempts = [...earlier, { bot, secret, startedAt, leaseMs, endedAt, outcome, notes: attemptNotes }];
  return task;
}

export function decodeOldBot(bytes: Buffer, profile: string): BotRecord {
  const struct = new Struct(bytes);
  struct.skip(16); // The digest of its profile.
  const [role, session] = [struct.text() as BotRole, struct.text() || undefined];
  struct.text(); // One of its tasks.
  const [live, capacity] = [struct.byte() === 1, struct.double()];
  struct.skip(3 * 8); // Its load.
  const [number, lastSeenAt] = [struct.double(), struct.double()];
  struct.skip(5 * 8); // Its timers.
  struct.skip(struct.byte()); // Its groups.
  const notes = struct.packed<Partial<BotRecord>>();
  return {
    number,
    profile,
    role,
    capacity: capacity < 0 ? undefined : capacity,
    session,
    live,
    lastSeenAt,
    ...notes,
  };
}

export function decodeOldOwner(bytes: Buffer): OwnerRecord {
  const struct = new Struct(bytes);
  struct.skip(8); // Its load.
  return [struct.double(), struct.double()];
}

export function decodeOldPlacement(bytes: Buffer): Placement {
  const struct = new Struct(bytes);
  return [
    struct.double(),
    struct.double(),
    struct.text(),
    struct.text() || null,
    struct.double(),
    struct.double(),
  ];
}
