// How a task is packed. This is the engine's hottest code, so what every task has is laid out with `struct`,
// which makes no tables, and only what few tasks have goes through MessagePack.
import type { Attempt, AttemptNotes, Task, TaskNotes } from "../records/task.ts";
import type { Outcome, TaskState } from "../wire/tasks.ts";

/** state, priority, ticket, createdAt, queuedAt, lengthAtEnqueue, queue, label, needs, payload, options. */
const REQUEST = "<BBdddI4c16sssI4c0";
/**
 * Follows once more has happened than joining a queue: endedAt, result, rare, and the latest attempt's bot,
 * secret, startedAt, leaseUntil, endedAt, leaseMs, delivery and outcome. Zeros and empty text mean none.
 */
const PROGRESS = "<dsI4c0ssdddI4I4B";
const WHOLE = REQUEST + PROGRESS;

// prettier-ignore
type RequestFields = [number, number, number, number, number, number, string, string, string, string, string];
// prettier-ignore
type ProgressFields = [number, string, string, string, string, number, number, number, number, number, number];
type Rare = [notes: TaskNotes, latest: AttemptNotes, earlier: Attempt[]];

/** Shared by all tasks that have none, and never changed. */
export const NO_OPTIONS: Task["options"] = {};
// prettier-ignore
const NO_ATTEMPT: Attempt = { bot: "", secret: "", startedAt: 0, leaseUntil: 0, leaseMs: 0, delivery: 0, notes: {} };

const STATES: TaskState[] = ["blocked", "queued", "running", "succeeded", "failed", "canceled", "expired"];
const STATE_CODES = { blocked: 1, queued: 2, running: 3, succeeded: 4, failed: 5, canceled: 6, expired: 7 };
const OUTCOMES: Outcome[] = ["succeeded", "failed", "bot_error", "bot_lost", "timeout", "canceled"];
const OUTCOME_CODES = { succeeded: 1, failed: 2, bot_error: 3, bot_lost: 4, timeout: 5, canceled: 6 };

// Options never change once stored, so tasks with the same ones share them, packed and unpacked.
const packedOptions = new LuaMap<Task["options"], string>();
const unpackedOptions = new LuaMap<string, Task["options"]>();

function unpackOptions(packed: string): Task["options"] {
  const options = cmsgpack.unpack(packed) as Task["options"];
  unpackedOptions.set(packed, options);
  packedOptions.set(options, packed);
  return options;
}

export function encodeTask(task: Task): string {
  const { notes, attempts, endedAt } = task;
  const count = attempts.length;
  const hasNotes = next(notes) !== undefined;
  const options =
    task.options === NO_OPTIONS ? "" : (packedOptions.get(task.options) ?? cmsgpack.pack(task.options));
  // prettier-ignore
  if (count === 0 && !hasNotes && endedAt === undefined) {
    return struct.pack(
      REQUEST, STATE_CODES[task.state], task.priority, task.ticket, task.createdAt, task.queuedAt,
      task.lengthAtEnqueue, task.queue, task.label, task.needs, task.payload, options.length, options,
    );
  }
  const latest = attempts[count - 1] ?? NO_ATTEMPT;
  let rare = "";
  if (hasNotes || count > 1 || next(latest.notes) !== undefined)
    rare = cmsgpack.pack([notes, latest.notes, count > 1 ? attempts.slice(0, -1) : []] satisfies Rare);
  // prettier-ignore
  return struct.pack(
    WHOLE, STATE_CODES[task.state], task.priority, task.ticket, task.createdAt, task.queuedAt,
    task.lengthAtEnqueue, task.queue, task.label, task.needs, task.payload, options.length, options,
    endedAt ?? 0, task.result ?? "", rare.length, rare,
    latest.bot, latest.secret, latest.startedAt, latest.leaseUntil, latest.endedAt ?? 0, latest.leaseMs,
    latest.delivery, OUTCOME_CODES[latest.outcome!] ?? 0,
  );
}

function decodeProgress(task: Task, packed: string, from: number): void {
  const [
    taskEndedAt,
    result,
    packedRare,
    bot,
    secret,
    startedAt,
    leaseUntil,
    endedAt,
    leaseMs,
    delivery,
    outcome,
  ] = struct.unpack<ProgressFields>(PROGRESS, packed, from);
  let notes: AttemptNotes = {};
  if (taskEndedAt > 0) task.endedAt = taskEndedAt;
  if (result !== "") task.result = result;
  if (packedRare !== "") [task.notes, notes, task.attempts] = cmsgpack.unpack(packedRare) as Rare;
  if (bot === "") return;
  // prettier-ignore
  const attempt: Attempt = { bot, secret, startedAt, leaseUntil, leaseMs, delivery, notes, endedAt: undefined, outcome: OUTCOMES[outcome - 1] };
  if (endedAt > 0) attempt.endedAt = endedAt;
  task.attempts.push(attempt);
}

export function decodeTask(packed: string, id: string): Task {
  const [
    state,
    priority,
    ticket,
    createdAt,
    queuedAt,
    lengthAtEnqueue,
    queue,
    label,
    needs,
    payload,
    options,
    rest,
  ] = struct.unpack<RequestFields>(REQUEST, packed);
  const task: Task = {
    id,
    state: STATES[state - 1]!,
    priority,
    ticket,
    createdAt,
    queuedAt,
    lengthAtEnqueue,
    queue,
    label,
    needs,
    payload,
    options: options === "" ? NO_OPTIONS : (unpackedOptions.get(options) ?? unpackOptions(options)),
    notes: {},
    attempts: [],
  };
  if (rest <= packed.length) decodeProgress(task, packed, rest);
  return task;
}
