// How a task is packed. This is the engine's hottest code, so what every task has is laid out with `struct`,
// which makes no tables, and only what few tasks have goes through MessagePack.
import type { Attempt, AttemptNotes, Task, TaskNotes } from "../records/task.ts";
import type { Outcome, TaskState } from "../wire/tasks.ts";

/**
 * state, priority, ticket, createdAt, queuedAt, endedAt, lengthAtEnqueue, queue, label, needs, payload,
 * result, options, rare. A time of 0 and an empty result mean none.
 */
const TASK = "<BBddddI4c16ssssI4c0I4c0";
/** The latest attempt, if any, follows: bot, secret, startedAt, leaseUntil, endedAt, leaseMs, delivery, outcome. */
const ATTEMPT = "<ssdddI4I4B";
const TASK_AND_ATTEMPT = TASK + ATTEMPT;

type TaskFields = [
  number,
  number,
  number,
  number,
  number,
  number,
  number,
  string,
  string,
  string,
  string,
  string,
  string,
  string,
];
type AttemptFields = [string, string, number, number, number, number, number, number];
type Rare = [notes: TaskNotes, latest: AttemptNotes, earlier: Attempt[]];

const STATES: TaskState[] = ["blocked", "queued", "running", "succeeded", "failed", "canceled", "expired"];
const STATE_CODES = { blocked: 1, queued: 2, running: 3, succeeded: 4, failed: 5, canceled: 6, expired: 7 };
const OUTCOMES: Outcome[] = ["succeeded", "failed", "bot_error", "bot_lost", "timeout", "canceled"];
const OUTCOME_CODES = { succeeded: 1, failed: 2, bot_error: 3, bot_lost: 4, timeout: 5, canceled: 6 };

// Options never change once stored, so tasks with the same ones share them, packed and unpacked.
const packedOptions = new LuaMap<Task["options"], string>();
const unpackedOptions = new LuaMap<string, Task["options"]>();

function unpackOptions(packed: string): Task["options"] {
  const options = packed === "" ? {} : (cmsgpack.unpack(packed) as Task["options"]);
  unpackedOptions.set(packed, options);
  packedOptions.set(options, packed);
  return options;
}

export function encodeTask(task: Task): string {
  const { notes, attempts } = task;
  const count = attempts.length;
  const latest = attempts[count - 1];
  const options =
    packedOptions.get(task.options) ?? (next(task.options) === undefined ? "" : cmsgpack.pack(task.options));
  const isRare =
    next(notes) !== undefined || (latest !== undefined && (count > 1 || next(latest.notes) !== undefined));
  const rare = isRare
    ? cmsgpack.pack([notes, latest?.notes ?? {}, attempts.slice(0, -1)] satisfies Rare)
    : "";
  // prettier-ignore
  if (latest === undefined) {
    return struct.pack(
      TASK, STATE_CODES[task.state], task.priority, task.ticket, task.createdAt, task.queuedAt, task.endedAt ?? 0,
      task.lengthAtEnqueue, task.queue, task.label, task.needs, task.payload, task.result ?? "",
      options.length, options, rare.length, rare,
    );
  }
  // prettier-ignore
  return struct.pack(
    TASK_AND_ATTEMPT, STATE_CODES[task.state], task.priority, task.ticket, task.createdAt, task.queuedAt, task.endedAt ?? 0,
    task.lengthAtEnqueue, task.queue, task.label, task.needs, task.payload, task.result ?? "",
    options.length, options, rare.length, rare,
    latest.bot, latest.secret, latest.startedAt, latest.leaseUntil, latest.endedAt ?? 0, latest.leaseMs, latest.delivery,
    OUTCOME_CODES[latest.outcome!] ?? 0,
  );
}

function decodeAttempt(packed: string, from: number, notes: AttemptNotes): Attempt {
  const [bot, secret, startedAt, leaseUntil, endedAt, leaseMs, delivery, outcome] =
    struct.unpack<AttemptFields>(ATTEMPT, packed, from);
  const attempt: Attempt = {
    bot,
    secret,
    startedAt,
    leaseUntil,
    leaseMs,
    delivery,
    notes,
    endedAt: undefined,
    outcome: OUTCOMES[outcome - 1],
  };
  if (endedAt > 0) attempt.endedAt = endedAt;
  return attempt;
}

export function decodeTask(packed: string, id: string): Task {
  // prettier-ignore
  const [
    state, priority, ticket, createdAt, queuedAt, endedAt, lengthAtEnqueue, queue, label, needs, payload, result,
    options, packedRare, rest,
  ] = struct.unpack<TaskFields>(TASK, packed);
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
    options: unpackedOptions.get(options) ?? unpackOptions(options),
    notes: {},
    attempts: [],
  };
  if (endedAt > 0) task.endedAt = endedAt;
  if (result !== "") task.result = result;
  if (packedRare !== "") {
    const [notes, latest, earlier] = cmsgpack.unpack(packedRare) as Rare;
    task.notes = notes;
    task.attempts = earlier;
    if (rest <= packed.length) earlier.push(decodeAttempt(packed, rest, latest));
  } else if (rest <= packed.length) task.attempts[0] = decodeAttempt(packed, rest, {});
  return task;
}
