// Whatever waits must have something that will wake it: a dependency, a key or a timer.
import type { ConcurrencyKey, Holder } from "../../../src/engine/records/holders.ts";
import type { Task } from "../../../src/engine/records/task.ts";
import { STORED_DEFAULTS } from "../../../src/rules/task-defaults.ts";
import { type Findings, groupBy, idsOf, mapOf } from "./findings.ts";
import { stepOf } from "./queues.ts";
import type { StoredPool } from "./stored-pool.ts";
import { isFinal, pageOf } from "./tasks.ts";

export function auditDependencies(stored: StoredPool, found: Findings) {
  const { tasks, timers } = stored;
  const awaited = new Map<string, number>();
  for (const task of tasks.values()) {
    const { dependents: count = 0, untold } = task.notes;
    const dependents = stored.members(`dependents:${task.id}`);
    found.same(`the count of dependents of ${task.id}`, count, dependents.length);
    if (untold) found.check(timers.has(`d${task.id}`), `no timer will tell the dependents of ${task.id}`);
    const waiting = isFinal(task) ? dependents.slice(untold?.from ?? 0, untold?.to ?? 0) : dependents;
    for (const id of waiting) awaited.set(id, (awaited.get(id) ?? 0) + 1);
  }
  for (const task of tasks.values()) {
    if (isFinal(task)) continue;
    const { id, state, options, notes } = task;
    found.same(`the count of tasks that ${id} waits for`, notes.waitingFor, awaited.get(id));
    const dependencies = options.dependsOn ? stored.text(options.dependsOn).split(" ") : [];
    const unfinished = dependencies
      .flatMap((other) => tasks.get(other) ?? [])
      .filter((other) => !isFinal(other));
    const waitsFor = state === "blocked" ? (notes.waitingFor ?? 0) : 0;
    found.check(
      unfinished.length <= waitsFor,
      `${state} ${id} does not wait for all of ${idsOf(unfinished)}`,
    );
  }
}

export function auditConcurrency(stored: StoredPool, found: Findings) {
  const holders = stored.table<Holder>("holders");
  const keys = stored.table<ConcurrencyKey>("keys");
  const unfinished = groupBy(stored.tasks.values(), (task) =>
    isFinal(task) ? undefined : task.notes.holder,
  );
  found.sameMembers("holders", holders.keys(), unfinished.keys());
  for (const [id, holder] of holders) {
    const tasks = unfinished.get(id) ?? [];
    found.same(`the count of unfinished tasks of holder ${id}`, holder.unfinished, tasks.length);
    const listed = new Set(holder.tasks);
    for (const task of tasks) {
      found.check(listed.has(task.id), `holder ${id} does not list ${task.id}`);
      found.check(
        !!holder.admitted || task.state === "blocked",
        `${task.id} is ${task.state} without its key`,
      );
    }
  }

  const byKey = groupBy(holders.values(), (holder) => holder.key);
  found.sameMembers("concurrency keys", keys.keys(), byKey.keys());
  for (const [key, all] of byKey) {
    const admitted = all.filter((holder) => holder.admitted);
    const lines = {
      unadmitted: all.filter((holder) => !holder.admitted),
      ready: all.filter((holder) => holder.ready && !holder.admitted && !holder.yields),
      unstarted: all.filter((holder) => !holder.superseded && !holder.started),
      started: all.filter((holder) => !holder.superseded && holder.started),
    };
    found.same(`the count of holders of ${key}`, keys.get(key)?.holders, all.length);
    found.same(`the count of admitted holders of ${key}`, keys.get(key)?.admitted, admitted.length);
    found.sameMembers(`admitted:${key}`, stored.members(`admitted:${key}`), idsOf(admitted));
    for (const [line, members] of Object.entries(lines)) {
      const tickets = mapOf(members, (holder) => [holder.id, holder.ticket]);
      found.sameEntries(`${line}:${key}`, stored.scores(`${line}:${key}`), tickets);
    }
    const [next] = lines.unadmitted
      .sort((left, right) => left.ticket - right.ticket)
      .filter((holder, at) => holder.ready && (at === 0 || !holder.yields));
    const isOwed = next !== undefined && admitted.length < next.limit;
    found.check(!isOwed || stored.timers.has(`k${key}`), `holder ${next?.id} waits for the free key ${key}`);
  }
}

/** The latest time at which the task's timer may fire. */
function deadlineOf({ pool }: StoredPool, task: Task, holders: Map<string, Holder>) {
  const { options, notes } = task;
  if (task.state === "blocked") {
    const holder = holders.get(notes.holder ?? "");
    const wokenOtherwise = notes.waitingFor !== undefined || (holder?.ready && !holder.admitted);
    return wokenOtherwise ? Infinity : (notes.readyAt ?? 0);
  }
  if (task.state === "queued") {
    const timeout = (stepOf(task) ?? options).queueTimeoutMs ?? STORED_DEFAULTS.queueTimeoutMs;
    return Math.min(task.queuedAt + timeout, notes.avoidUntil ?? Infinity);
  }
  const attempt = task.attempts.at(-1)!;
  const timesOut = attempt.startedAt + (options.timeoutMs ?? STORED_DEFAULTS.timeoutMs);
  const guarded = options.concurrency && options.concurrency.supersede !== "all" && !notes.canceling;
  const lapse = Math.max(attempt.leaseUntil, pool.resumedAt + attempt.leaseMs, guarded ? timesOut : 0);
  return attempt.notes.timedOut ? lapse : Math.min(lapse, timesOut);
}

export function auditTimers(stored: StoredPool, found: Findings) {
  const { timers, tasks, bots, pool, policy } = stored;
  const holders = stored.table<Holder>("holders");
  const dueAt = (name: string) => timers.get(name) ?? Infinity;
  for (const task of tasks.values()) {
    if (isFinal(task)) continue;
    const bot = task.state === "running" ? bots.get(task.attempts.at(-1)!.bot) : undefined;
    found.check(!!task.notes.timed || !timers.has(`t${task.id}`), `${task.id} would leave its timer behind`);
    const due = Math.min(
      dueAt(`t${task.id}`),
      task.state === "queued" ? dueAt(`p${pageOf(task)}`) : Infinity,
      bot?.attemptsDueAt || Infinity,
    );
    const deadline = deadlineOf(stored, task, holders);
    found.check(due <= deadline, `the timer of ${task.state} ${task.id} is due at ${due}, after ${deadline}`);
  }
  for (const [name, bot] of bots) {
    found.same(`the timer of ${name}`, timers.get(`b${name}`), bot.checkAt);
    const silentAt = Math.max(bot.lastSeenAt, pool.resumedAt) + policy.botTimeoutMs;
    const offlineAt = Math.max(silentAt, bot.parkedUntil + 1000, bot.running > 0 ? bot.leasedUntil : 0);
    const deadline = Math.min(
      bot.live && !pool.sweep ? offlineAt : Infinity,
      bot.notes.coolingUntil ?? Infinity,
      bot.attemptsDueAt || Infinity,
    );
    found.check(bot.checkAt <= deadline, `the timer of ${name} is due at ${bot.checkAt}, after ${deadline}`);
  }
  for (const field of stored.fields.filter((name) => name.startsWith("call:")))
    found.check(timers.has(`s${field.replace(/:(even|odd)$/, "")}`), `${field} would be kept for ever`);
  if (pool.sweep) found.check(timers.has("w"), "no timer will continue the sweep");

  const pages = stored.scores("pages");
  const subjectExists: Record<string, (subject: string) => boolean> = {
    t: (id) => tasks.has(id) && !isFinal(tasks.get(id)!),
    b: (name) => bots.has(name),
    p: (page) => pages.has(page),
  };
  for (const name of timers.keys())
    found.check(subjectExists[name[0]!]?.(name.slice(1)) ?? true, `timers has a stray ${name}`);
}
