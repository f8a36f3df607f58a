// Users' text is opaque here. Short text sits in its task's record; long text has a field of its own, so
// that it is not copied each time the task changes.
import { spendBytes } from "../storage/budget.ts";
import { defineTexts, find, remove, save } from "../storage/table.ts";

/** The text itself, or the name of its field and its length. */
export type Text = string | [field: string, length: number];

const LONGEST_INLINE = 400;
const texts = defineTexts("texts");

export function storeText(task: string, slot: string, text: string): Text {
  if (text.length <= LONGEST_INLINE) return text;
  spendBytes(text.length);
  const field = `${task}:${slot}`;
  save(texts, field, text);
  return [field, text.length];
}

export function readText(text: Text): string {
  if (typeof text === "string") return text;
  const stored = find(texts, text[0])!;
  spendBytes(stored.length);
  return stored;
}

export function lengthOf(text: Text): number {
  return typeof text === "string" ? text.length : text[1];
}

export function eraseText(text: Text | undefined): void {
  if (typeof text === "object") remove(texts, text[0]);
}
