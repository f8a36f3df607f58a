// One task of format 2 as a task of today. Payloads and results stay where they are; other long texts move into
// the request.
import { digestOf } from "../../../core/digest.ts";
import { canonical } from "../../../core/tasks/fingerprint.ts";
import { type Attempt, NONE, Task, type TaskOptions, type Text } from "../../../core/tasks/task.ts";
import type { Texts } from "../../../core/tasks/texts.ts";
import { type OldAttempt, type OldTask, type OldText, pointerIn } from "./layouts.ts";

type Pointer = NonNullable<ReturnType<typeof pointerIn>>;

const pointersIn = (texts: (OldText | undefined)[]): Pointer[] =>
  texts.map(pointerIn).filter((pointer) => pointer !== undefined);

export function movingTexts({ label, needs, options = {} }: OldTask): Pointer[] {
  const { dependsOn, prefer, fallbacks = [] } = options;
  return pointersIn([label, needs, dependsOn, prefer?.wishes, ...fallbacks.map((step) => step.needs)]);
}

/** Fallbacks now have digests for reuse of their own, which are made from their payloads. */
export function neededTexts(old: OldTask): Pointer[] {
  const { reuse, fallbacks = [] } = old.options ?? {};
  const payloads = reuse === undefined ? [] : fallbacks.map((step) => step.payload ?? old.payload);
  return [...movingTexts(old), ...pointersIn([...new Set(payloads)])];
}

const inPlace = (text: OldText): Text => pointerIn(text)?.[1] ?? text;

function whole(text: OldText, texts: Texts): string {
  const pointer = pointerIn(text);
  const found = pointer ? texts.get(pointer[0]) : text;
  if (found === undefined) throw new Error("One of the task's texts is missing.");
  return found;
}

function orNone<Fields extends object>(fields: Fields): Fields {
  return Object.values(fields).some((value) => value !== undefined) ? fields : (NONE as Fields);
}

function optionsOf({ options, payload }: OldTask, texts: Texts): TaskOptions {
  if (!options) return NONE;
  const { dependsOn, prefer, reuse } = options;
  const fallbacks = options.fallbacks?.map((step) => {
    const needs = whole(step.needs, texts);
    return {
      ...step,
      needs,
      payload: step.payload && inPlace(step.payload),
      reuse: reuse && digestOf(needs + canonical(whole(step.payload ?? payload, texts))),
    };
  });
  return {
    ...options,
    fallbacks,
    prefer: prefer && { ...prefer, wishes: whole(prefer.wishes, texts) },
    dependsOn: dependsOn === undefined ? undefined : whole(dependsOn, texts).split(" "),
  };
}

function attemptOf({ bot, secret, startedAt, leaseMs, endedAt, outcome, notes }: OldAttempt): Attempt {
  const held = notes.controller;
  const controller = held && { name: held.name, number: held.since, cost: held.cost };
  // prettier-ignore
  return { bot, secret, startedAt, leaseMs, endedAt, outcome, notes: orNone({ ...notes, controller }), leaseUntil: 0, isKnownToBot: false };
}

function notesOf({ notes }: OldTask): Task["notes"] {
  const { front, step, reason, canceling, readyAt, unjudged, holder } = notes;
  const { batchKey, reusedFrom, retriedAs, resultDropped } = notes;
  const avoid = notes.avoid === undefined ? undefined : { bot: notes.avoid, until: notes.avoidUntil! };
  // prettier-ignore
  return orNone({ front, step, reason, canceling, readyAt, avoid, unjudged, holder, batchKey, reusedFrom, retriedAs, resultDropped });
}

/** `texts` must have those that it needs. */
export function convertTask(old: OldTask, texts: Texts): Task {
  return Object.assign(new Task(), old, {
    label: whole(old.label, texts),
    needs: whole(old.needs, texts),
    payload: inPlace(old.payload),
    result: old.result && inPlace(old.result),
    options: optionsOf(old, texts),
    notes: notesOf(old),
    attempts: old.attempts.map(attemptOf),
  });
}
