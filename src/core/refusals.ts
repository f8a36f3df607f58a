// Refusals that several operations share. An operation refuses before it changes anything.
import { formatTaskId, nearest, Problem } from "../protocol/index.ts";
import { quote } from "./insight/words.ts";
import type { Pool } from "./pool.ts";
import type { Task } from "./tasks/task.ts";

export function taskOrRefuse(pool: Pool, id: string): Task {
  const task = pool.find(id);
  if (task) return task;
  throw new Problem(
    "not_found",
    `The pool "${pool.name}" has no such task: it was deleted, is past its retention, or never existed.`,
  );
}

export function noSuchBot({ name: pool, fleet }: Pool, name: string): Problem {
  const [close] = nearest(name, fleet.bots.keys());
  const hint = close ? `did you mean ${quote(close)}?` : "check the name and the pool.";
  return new Problem("not_found", `The pool "${pool}" has no bot ${quote(name)}: ${hint}`);
}

export const leaseLost = (): Problem =>
  new Problem(
    "lease_lost",
    "This lease is not the task's current one, so stop working on it. A lease lapses without heartbeats: send them more often than every leaseSecs, or poll with a longer leaseSecs.",
  );

export const botReplaced = (): Problem =>
  new Problem(
    "bot_replaced",
    "A later session has polled under this bot's name. If both are running, give each machine a name of its own.",
  );

export const unknownDependency = ({ name }: Pool, id: string): Problem =>
  new Problem(
    "invalid_request",
    `dependsOn names ${quote(formatTaskId(name, id))}, which the pool does not have: check the id, or leave it out.`,
  );

export function unknownKind({ name, rules }: Pool, kind: string): Problem {
  const [close] = nearest(kind, rules.costs.keys());
  const fix = close
    ? `did you mean ${quote(close)}?`
    : "add it to the pool's costs, or give the task a cost.";
  return new Problem("invalid_request", `kind ${quote(kind)} has no cost in the pool "${name}": ${fix}`);
}
