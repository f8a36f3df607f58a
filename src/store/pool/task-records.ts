// A task is stored as two texts. Its request is written once. Its progress is written at each change, but a
// task that has only joined its queue has none.
import {
  type Attempt,
  type AttemptNotes,
  NONE,
  Task,
  type TaskNotes,
  type TaskOptions,
  type Text,
} from "../../core/tasks/task.ts";
import type { Progress } from "../../core/tasks/filter.ts";
import { AttemptOutcome, TaskState } from "../../protocol/index.ts";

const STATES = TaskState.options;
const OUTCOMES = AttemptOutcome.options;

/** A longer request is kept with the texts, so that a reader knows its size before it asks for it. */
export const LONGEST_REQUEST = 2048;

/** Times count from the task's creation. An outcome is a place in OUTCOMES, or -1. */
type AttemptFields = [
  bot: string,
  secret: string,
  startedAt: number,
  leaseMs: number,
  endedAt: number | null,
  outcome: number,
  notes?: AttemptNotes,
];

type ProgressFields = [
  state: number,
  priority: number,
  queue: string,
  queuedAt: number | null,
  lengthAtEnqueue: number,
  endedAt: number | null,
  attempts: AttemptFields[],
  notes?: TaskNotes,
];

/** No JSON begins with the sign that marks a length. */
export const encodeText = (text: Text): string => (typeof text === "string" ? text : `#${text}`);
export const decodeText = (stored: string): Text => (stored[0] === "#" ? Number(stored.slice(1)) : stored);

/** Lines, which neither JSON nor a label has any of. */
export function encodeRequest(task: Task): string {
  const { createdAt, ticket, priority, lengthAtEnqueue, label, submitter, needs, options, payload } = task;
  const optionsText = options === NONE ? "" : JSON.stringify(options);
  return `${createdAt}\n${ticket}\n${priority}\n${lengthAtEnqueue}\n${label}\n${submitter}\n${needs}\n${optionsText}\n${encodeText(payload)}`;
}

/** Whether a new task's request and its place in a queue say all about it. */
export const needsNoProgress = (task: Task): boolean =>
  task.state === "queued" &&
  task.notes === NONE &&
  task.attempts.length === 0 &&
  task.queuedAt === task.createdAt;

// Each task is encoded at least twice, and JSON.stringify takes far longer than these templates.

const notesJson = (notes: object): string => (notes === NONE ? "" : `,${JSON.stringify(notes)}`);

const lastBot = { name: "", json: '""' };

/** AttemptFields as JSON. */
function attemptJson(
  { bot, secret, startedAt, leaseMs, endedAt, outcome, notes }: Attempt,
  since: number,
): string {
  if (bot !== lastBot.name) [lastBot.name, lastBot.json] = [bot, JSON.stringify(bot)];
  const ended = endedAt === undefined ? null : endedAt - since;
  return `[${lastBot.json},"${secret}",${startedAt - since},${leaseMs},${ended},${OUTCOMES.indexOf(outcome!)}${notesJson(notes)}]`;
}

/** ProgressFields as JSON, and then the result. */
export function encodeProgress(task: Task): string {
  const { state, priority, queue, createdAt, queuedAt, lengthAtEnqueue, endedAt, notes, result } = task;
  const queued = queuedAt === 0 ? null : queuedAt - createdAt;
  const ended = endedAt === undefined ? null : endedAt - createdAt;
  let attempts = "";
  for (const attempt of task.attempts) attempts += (attempts && ",") + attemptJson(attempt, createdAt);
  const fields = `[${STATES.indexOf(state)},${priority},"${queue}",${queued},${lengthAtEnqueue},${ended},[${attempts}]${notesJson(notes)}]`;
  return result === undefined ? fields : `${fields}\n${encodeText(result)}`;
}

function attemptOf(
  [bot, secret, startedAt, leaseMs, endedAt, outcome, notes = NONE]: AttemptFields,
  since: number,
): Attempt {
  return {
    bot,
    secret,
    startedAt: since + startedAt,
    leaseMs,
    endedAt: endedAt === null ? undefined : since + endedAt,
    outcome: OUTCOMES[outcome],
    notes,
    leaseUntil: 0,
    isKnownToBot: false,
  };
}

function splitProgress(text: string): [ProgressFields, result: Text | undefined] {
  const at = text.indexOf("\n");
  return [
    JSON.parse(at < 0 ? text : text.slice(0, at)) as ProgressFields,
    at < 0 ? undefined : decodeText(text.slice(at + 1)),
  ];
}

/** What a filter can tell without the request. */
export function peekProgress(text: string): Progress {
  const [[state, , queue, , , , attempts]] = splitProgress(text);
  return { state: STATES[state]!, queue, attempts: attempts.map((fields) => attemptOf(fields, 0)) };
}

function applyProgress(task: Task, text: string): void {
  const [[state, priority, queue, queuedAt, lengthAtEnqueue, endedAt, attempts, notes = NONE], result] =
    splitProgress(text);
  const { createdAt } = task;
  task.state = STATES[state]!;
  task.priority = priority;
  task.queue = queue;
  task.queuedAt = queuedAt === null ? 0 : createdAt + queuedAt;
  task.lengthAtEnqueue = lengthAtEnqueue;
  task.endedAt = endedAt === null ? undefined : createdAt + endedAt;
  if (attempts.length > 0) task.attempts = attempts.map((fields) => attemptOf(fields, createdAt));
  task.notes = notes;
  task.result = result;
  task.stored = endedAt === null ? "progress" : "ending";
}

/** Neighbours in a queue tend to have the same needs and options, which they then share. */
const last = { submitter: "", needs: "", optionsText: "", options: NONE as TaskOptions };

/** `progress` is the task's progress or its ending; or, if it has neither, the queue that it is in. */
export function decodeTask(id: string, request: string, progress: string | { queue: string }): Task {
  const [createdAt, ticket, priority, lengthAtEnqueue, label, submitter, needs, optionsText, payload] =
    request.split("\n");
  if (payload === undefined) throw new Error("The task's request is cut short.");
  if (submitter !== last.submitter) last.submitter = submitter!;
  if (needs !== last.needs) last.needs = needs!;
  if (optionsText !== last.optionsText) {
    last.options = optionsText ? (JSON.parse(optionsText) as TaskOptions) : NONE;
    last.optionsText = optionsText!;
  }
  const task = new Task();
  task.id = id;
  task.queuedAt = task.createdAt = Number(createdAt);
  task.ticket = Number(ticket);
  task.priority = Number(priority);
  task.lengthAtEnqueue = Number(lengthAtEnqueue);
  task.label = label!;
  task.submitter = last.submitter;
  task.needs = last.needs;
  task.options = last.options;
  task.payload = decodeText(payload);
  if (typeof progress === "string") applyProgress(task, progress);
  else {
    task.state = "queued";
    task.queue = progress.queue;
    task.stored = "request";
  }
  if (task.state === "queued") task.storedIn = task.queue;
  return task;
}
