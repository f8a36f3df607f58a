// The facts about one task that an explanation needs.
import { lapsesAt } from "../policies/deadlines.ts";
import { admittedKey, concurrencyKeys, holders, holdersIn } from "../records/holders.ts";
import { laneOf } from "../records/lanes.ts";
import { fallbackOf, lastAttempt, type Task, tasks } from "../records/task.ts";
import { readText } from "../records/texts.ts";
import { now } from "../storage/call.ts";
import { count, list } from "../storage/redis.ts";
import { find, prefetch } from "../storage/table.ts";
import { numberOf } from "../transitions/enqueue.ts";
import type { Blockage, Reads, Situation } from "../wire/reads.ts";
import type { Refusal } from "../wire/writes.ts";
import { viewTask } from "./tasks.ts";

const MOST_NAMED = 1000;

function unfinishedAmong(ids: string[]): Task[] {
  prefetch(tasks, ids);
  return ids.flatMap((id) => {
    const task = find(tasks, id);
    return task === undefined || task.endedAt !== undefined ? [] : [task];
  });
}

function silentHolder(task: Task): Blockage["silent"] {
  const attempt = task.state === "running" ? lastAttempt(task) : undefined;
  if (attempt === undefined || attempt.leaseUntil > now) return undefined;
  const since = attempt.leaseUntil - attempt.leaseMs;
  return { bot: attempt.bot, task: task.id, since, until: lapsesAt(task, attempt) };
}

/** What keeps a key from a holder, or from a request that has yet to arrive. */
export function keyBlockage({ key, limit, holder }: Reads["keyBlockage"][0]): Reads["keyBlockage"][1] {
  if (holder !== undefined && find(holders, holder)!.yields) {
    const [earliest] = list("ZRANGE", holdersIn("unadmitted", key).key, 0, 0);
    const blockedBy = unfinishedAmong(find(holders, earliest!)!.tasks).map((task) => task.id);
    if (earliest !== holder) return { blockage: { cause: "concurrency", blockedBy, count: 0, yields: true } };
  }
  const ready = holdersIn("ready", key).key;
  const rank =
    holder === undefined ? count("ZCARD", ready) : (redis.call("ZRANK", ready, holder) as number | false);
  const ahead = rank === false ? 0 : rank;
  if (ahead === 0 && holder === undefined && (find(concurrencyKeys, key)?.admitted ?? 0) < limit) return {};

  const blockage: Blockage = { cause: "concurrency", blockedBy: [], count: ahead };
  for (const admitted of list("SRANDMEMBER", admittedKey(key), 100)) {
    for (const task of unfinishedAmong(find(holders, admitted)!.tasks)) {
      blockage.blockedBy.push(task.id);
      blockage.silent ??= silentHolder(task);
    }
    if (blockage.blockedBy.length >= MOST_NAMED) break;
  }
  return { blockage };
}

function blockageOf({ notes, options }: Task): Blockage | undefined {
  if (notes.waitingFor !== undefined) {
    const blockedBy = unfinishedAmong(readText(options.dependsOn!).split(" ")).map((task) => task.id);
    return { cause: "dependencies", blockedBy, count: notes.waitingFor };
  }
  const { concurrency } = options;
  const awaitsKey = concurrency !== undefined && !find(holders, notes.holder!)!.admitted;
  if (awaitsKey && (notes.readyAt ?? 0) <= now) {
    return keyBlockage({ key: concurrency.key, limit: concurrency.limit, holder: notes.holder }).blockage;
  }
  return { cause: "delayed", blockedBy: [], count: 0, until: notes.readyAt };
}

export function situation({ task: id }: Reads["situation"][0]): Situation | Refusal {
  const task = find(tasks, id);
  if (task === undefined) return { refused: "no_task" };
  return {
    task: viewTask(task, {}),
    needs: readText((fallbackOf(task) ?? task).needs),
    blockage: task.state === "blocked" ? blockageOf(task) : undefined,
    place: task.state === "queued" ? { lane: laneOf(task), number: numberOf(task) } : undefined,
    avoidUntil: task.notes.avoidUntil,
  };
}
