// The engine's refusals and Redis's failures, in words for the caller.
import type { Refusal, RefusalCode } from "../engine/wire/writes.ts";
import { formatTaskId } from "../protocol/ids.ts";
import { LIMITS } from "../protocol/limits.ts";
import { nearest } from "../protocol/nearest.ts";
import { Problem, type ProblemCode } from "../protocol/problem.ts";

type Wording = (subject: string | number | undefined, pool: string, known: string[]) => string;

const quote = JSON.stringify;

const WORDINGS: Record<RefusalCode, [ProblemCode, Wording]> = {
  no_task: [
    "not_found",
    (_, pool) =>
      `The pool "${pool}" has no such task: it was deleted, is past its retention, or never existed.`,
  ],
  no_bot: [
    "not_found",
    (_, pool) => `The pool "${pool}" has no bot of that name: check the name and the pool.`,
  ],
  lease_lost: [
    "lease_lost",
    () =>
      "This lease is not the task's current one, so stop working on it. A lease lapses without heartbeats: send them more often than every leaseSecs, or poll with a longer leaseSecs.",
  ],
  bot_replaced: [
    "bot_replaced",
    () =>
      "A later session has polled under this bot's name. If both are running, give each machine a name of its own.",
  ],
  idempotency_conflict: [
    "idempotency_conflict",
    (key) =>
      `The idempotencyKey ${quote(key)} was used for a different request: repeat that request exactly, or use a new key.`,
  ],
  unknown_kind: [
    "invalid_request",
    (kind, pool, known) => {
      const [close] = nearest(String(kind), known);
      const fix = close
        ? `did you mean ${quote(close)}?`
        : "add it to the pool's costs, or give the task a cost.";
      return `kind ${quote(kind)} has no cost in the pool "${pool}": ${fix}`;
    },
  ],
  unknown_dependency: [
    "invalid_request",
    (id, pool) =>
      `dependsOn names ${quote(formatTaskId(pool, String(id)))}, which the pool does not have: check the id, or leave it out.`,
  ],
  pool_full: [
    "pool_full",
    (most, pool) =>
      `The pool "${pool}" would pass its maxWaiting of ${most} tasks: try again later, or raise it.`,
  ],
  too_many_queues: [
    "invalid_request",
    (_, pool) =>
      `These dimensions would take the pool "${pool}" past the limit of ${LIMITS.poolQueues.toLocaleString("en")} queues: put values that differ for each task in tags or the payload.`,
  ],
  store_full: [
    "store_full",
    () =>
      "Redis is near its memory ceiling, so nothing was stored: try again once bots have drained some tasks, or raise maxmemory.",
  ],
  task_started: [
    "wrong_state",
    (state) => `Only a blocked or queued task can be moved, and this one's state is ${state}.`,
  ],
  tasks_queued: [
    "wrong_state",
    (count) =>
      `order and agingSecs cannot change while tasks are queued, and the pool has ${count}: let them run, or cancel them.`,
  ],
  tasks_unfinished: [
    "wrong_state",
    (count, pool) =>
      `The pool "${pool}" still has unfinished tasks (${count}): let them end, or cancel them.`,
  ],
  output_gap: [
    "invalid_request",
    (size) =>
      `offset is past the end of the output, which is at ${size}: send from there, or add skip=true if those bytes are lost.`,
  ],
};

export function refusalProblem({ refused, subject, known = [] }: Refusal, pool: string): Problem {
  const [code, wording] = WORDINGS[refused];
  return new Problem(code, wording(subject, pool, known));
}

export const storeUnavailable = (): Problem =>
  new Problem(
    "store_unavailable",
    "Redis did not confirm this request, which may or may not have been applied: repeat it, with the same idempotencyKey or claimId.",
  );

export const wrongFormat = (pool: string, format: number): Problem =>
  new Problem(
    "store_unavailable",
    `The pool "${pool}" is stored in format ${format}, which this server does not know: upgrade Muster, or use the version that wrote it.`,
  );
