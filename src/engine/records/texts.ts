// Users' text is opaque here. Short text sits in its task's record; long text has a field of its own, so
// that it is not copied each time the task changes.
import { spendBytes } from "../storage/budget.ts";
import { defineTexts, find, remove, save } from "../storage/table.ts";

/** The text itself; or else a byte that no JSON begins with, its length, a space, and the name of its field. */
export type Text = string;

const LONGEST_INLINE = 400;
const POINTER = 1;
const texts = defineTexts("texts");

function fieldOf(pointer: Text): string {
  return string.match(pointer, " (.*)")!;
}

export function storeText(task: string, slot: string, text: string): Text {
  if (text.length <= LONGEST_INLINE) return text;
  spendBytes(text.length);
  save(texts, `${task}:${slot}`, text);
  return `${string.char(POINTER)}${text.length} ${task}:${slot}`;
}

export function lengthOf(text: Text): number {
  return string.byte(text) === POINTER ? tonumber(string.match(text, "%d+"))! : text.length;
}

export function readText(text: Text): string {
  if (string.byte(text) !== POINTER) return text;
  const stored = find(texts, fieldOf(text))!;
  spendBytes(stored.length);
  return stored;
}

export function eraseText(text: Text | undefined): void {
  if (text !== undefined && string.byte(text) === POINTER) remove(texts, fieldOf(text));
}
