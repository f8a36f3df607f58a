// A long payload or result stays in Redis, under its task's id and the name of its slot.
import type { Pool } from "../pool.ts";
import { fallbackOf, type Task, type Text } from "./task.ts";

const LONGEST_HELD = 1024;

export const textField = (task: string, slot: string): string => `${task}:${slot}`;

const ANYTHING = /^/;

/** V8 keeps a text that was built from parts as those parts, at far more memory, until something searches it. */
function inOnePiece(text: string): string {
  ANYTHING.test(text);
  return text;
}

export function keepText({ changes }: Pool, task: string, slot: string, text: string): Text {
  changes.bytes += text.length;
  if (text.length <= LONGEST_HELD) return inOnePiece(text);
  changes.texts.set(textField(task, slot), text);
  return text.length;
}

export type Slot = [name: string, text: Text];

/** The payload of the step that the task is on. */
export function payloadSlot(task: Task): Slot {
  const own = fallbackOf(task)?.payload;
  return own === undefined ? ["payload", task.payload] : [`payload${task.notes.step! - 1}`, own];
}

export function payloadSlots({ payload, options }: Task): Slot[] {
  const slots: Slot[] = [["payload", payload]];
  options.fallbacks?.forEach(
    (step, at) => step.payload === undefined || slots.push([`payload${at}`, step.payload]),
  );
  return slots;
}

export const secretsSlots = ({ options: { secrets } }: Task): Slot[] =>
  secrets ? [["secrets", secrets.length]] : [];

/** All that a bot may be given. */
export const requestSlots = (task: Task): Slot[] => [...payloadSlots(task), ...secretsSlots(task)];

export const resultSlots = ({ result }: Task): Slot[] => (result === undefined ? [] : [["result", result]]);

/** Where those of a task's texts are that it does not hold. */
export const fieldsOf = ({ id }: Task, slots: Slot[]): string[] =>
  slots.flatMap(([slot, text]) => (typeof text === "number" ? textField(id, slot) : []));

/** Long texts that have been read, by field. */
export type Texts = ReadonlyMap<string, string>;

/** Undefined if the task was erased before its text was read. */
export const textOf = ({ id }: Task, [slot, text]: Slot, texts: Texts): string | undefined =>
  typeof text === "string" ? text : texts.get(textField(id, slot));
