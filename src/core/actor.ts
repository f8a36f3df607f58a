// Who asks, as far as the core needs to know.
import { DEFAULT_PRIORITY, Problem, type TokenLimits } from "../protocol/index.ts";
import type { Task } from "./tasks/task.ts";

export interface Actor {
  /** The token's. */
  name: string;
  /** Tells its holder from every other, and is never shown. */
  identity: string;
  /** A `root` is an admin who may also make tokens. */
  power: "read" | "submit" | "admin" | "root";
  limits: Pick<TokenLimits, "owner" | "bestPriority" | "maxWaiting">;
}

/** The server itself. */
export const MUSTER: Actor = { name: "muster", identity: "", power: "read", limits: {} };

let lastText = "";

/** As each task holds it. It is empty for a task from before submitters were recorded. */
export function submitterText({ name, identity, power }: Actor): string {
  const text = `${name}\t${identity === name ? "" : identity}\t${power === "root" ? "1" : ""}`;
  // Tasks that follow each other tend to have the same, and then share the string.
  return text === lastText ? lastText : (lastText = text);
}

export const nameIn = (submitter: string): string | undefined =>
  submitter === "" ? undefined : submitter.slice(0, submitter.indexOf("\t"));

function identityIn(submitter: string): string {
  const [name, identity] = submitter.split("\t");
  return identity || name!;
}

/** Whose request it is. Somebody else may have retried it. */
export const authorOf = ({ options, submitter }: Task): string => options.author ?? submitter;

export const isAdminsOwn = (task: Task): boolean =>
  task.submitter.endsWith("\t1") && authorOf(task).endsWith("\t1");

export function maySeePayload({ identity, power }: Actor, task: Task): boolean {
  if (power !== "submit") return power !== "read";
  const author = authorOf(task);
  return author === "" || identityIn(author) === identity;
}

export const defaultPriorityFor = ({ limits: { bestPriority = 0 } }: Actor): number =>
  Math.max(DEFAULT_PRIORITY, bestPriority);

export function checkPlace(
  { name, limits: { bestPriority } }: Actor,
  priority: number | undefined,
  front?: boolean,
): void {
  if (bestPriority === undefined) return;
  if (front)
    throw new Problem(
      "forbidden",
      `The token "${name}" has a bestPriority, so it may not send a task to the front.`,
    );
  if (priority !== undefined && priority < bestPriority)
    throw new Problem(
      "forbidden",
      `The token "${name}" may not use the priority ${priority}: give a priority of ${bestPriority} or more.`,
    );
}
