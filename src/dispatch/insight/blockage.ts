// Why a task is not in a queue yet.
import type { Blockage } from "../../engine/wire/reads.ts";
import type { Concurrency } from "../../engine/wire/tasks.ts";
import { formatTaskId } from "../../protocol/index.ts";
import type { Pool } from "../pool.ts";
import { toTime } from "../units.ts";
import { counted, duration, listed, quote } from "./words.ts";

function concurrencySentence(
  pool: Pool,
  { blockedBy, count, silent, yields }: Blockage,
  { key, supersede }: Concurrency,
): string {
  if (silent) {
    const task = formatTaskId(pool.name, silent.task);
    return `The concurrency key ${quote(key)} is held by ${task} on the bot ${quote(silent.bot)}, which has been silent for ${duration(pool.now - silent.since)} and may still be at work: if it is not, cancel that task or remove the bot, or else wait ${duration(silent.until - pool.now)} for its timeout.`;
  }
  const holders = listed(blockedBy.map((id) => formatTaskId(pool.name, id))) || "earlier tasks";
  if (yields)
    return `The concurrency key ${quote(key)} goes first to ${holders}, which came earlier, since this task's batch may be waiting for that: wait for it to end, or cancel it.`;
  if (supersede === "all")
    return `The concurrency key ${quote(key)} is held by ${holders}, which this task supersedes: wait for that to stop, or cancel it with force.`;
  const line = count > 0 ? `, with ${counted(count, "holder")} in line before this one` : "";
  return `The concurrency key ${quote(key)} is held by ${holders}${line}: wait for that to end, or cancel it.`;
}

export function blockageSentence(
  pool: Pool,
  blockage: Blockage,
  isRetry: boolean,
  concurrency?: Concurrency,
): string {
  const { cause, blockedBy, count, until = pool.now } = blockage;
  if (cause === "concurrency") return concurrencySentence(pool, blockage, concurrency!);
  if (cause === "delayed") {
    return `${isRetry ? "Its retry" : "It"} is delayed until ${toTime(until)}, ${duration(until - pool.now)} from now, and is then queued by itself.`;
  }
  const named = listed(blockedBy.map((id) => formatTaskId(pool.name, id)));
  return `It depends on ${counted(count, "task")} still to end${named && ` (${named})`}.`;
}
