// Digests that are equal for requests that mean the same. They are stored, so they are part of the store's format.
import { type JsonText, RETRY_CAUSES, type TaskRequest } from "../../protocol/index.ts";
import { STRING_OR_NUMBER } from "../../protocol/json.ts";
import { digestOf } from "../digest.ts";
import type { Task, TaskOptions } from "./task.ts";

function withSortedKeys(value: unknown): string {
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  if (Array.isArray(value))
    return value.some((item) => typeof item === "object")
      ? `[${value.map(withSortedKeys).join()}]`
      : JSON.stringify(value);
  const member = (key: string): string =>
    `${JSON.stringify(key)}:${withSortedKeys(value[key as keyof object])}`;
  return `{${Object.keys(value).sort().map(member).join()}}`;
}

/** Equal for the same JSON with its keys in another order. Numbers are compared as written, to stay exact. */
export function canonical(json: JsonText): string {
  const marked = json.replace(STRING_OR_NUMBER, (token) =>
    token.startsWith('"') ? `"s${token.slice(1)}` : `"n${token}"`,
  );
  return withSortedKeys(JSON.parse(marked));
}

/** Of all that decides what a step of a task does. */
export function reuseDigestOf(
  { secrets = {}, inputs, outputs = [] }: TaskRequest,
  needs: string,
  payload: JsonText,
): string {
  const hasMore = inputs !== undefined || outputs.length + Object.keys(secrets).length > 0;
  return digestOf(needs + canonical(payload) + (hasMore ? JSON.stringify([secrets, inputs, outputs]) : ""));
}

function comparable(options: TaskOptions): TaskOptions {
  if (!options.fallbacks && !options.retryOn) return options;
  const fallbacks = options.fallbacks?.map((step) => ({
    ...step,
    payload: step.payload && canonical(step.payload as string),
    reuse: undefined,
  }));
  return { ...options, fallbacks, retryOn: undefined };
}

type Draft = Pick<Task, "queue" | "priority" | "label"> & { options?: TaskOptions };

/** A draft is already normalised, and leaves out what is at its default. */
export function fingerprintOf(task: TaskRequest, { queue, priority, label, options = {} }: Draft): string {
  const retryOn = RETRY_CAUSES.filter((cause) => task.retryOn.includes(cause));
  const rest = JSON.stringify([queue, priority, task.front, task.dependsOn, retryOn, comparable(options)]);
  return digestOf(`${rest}\n${label}\n${canonical(task.payload)}`);
}

export const batchFingerprintOf = (ofTasks: string[]): string => digestOf(ofTasks.join());
