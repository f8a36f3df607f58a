// Every deadline is a member of one sorted set. Its first letter says what it is about.
import { keyPrefix, now } from "../storage/call.ts";
import { text } from "../storage/redis.ts";
import { scoresOf } from "../storage/writes.ts";

export const TIMER = {
  task: "t",
  page: "p",
  tags: "g",
  bot: "b",
  queue: "q",
  owner: "o",
  server: "s",
  dependents: "d",
  concurrencyKey: "k",
  sweep: "w",
} as const;

export type TimerKind = (typeof TIMER)[keyof typeof TIMER];

export const timersKey = `${keyPrefix}timers`;

/** Work that an operation left to follow it. What does not fit the call becomes a timer that is due. */
export const jobs = { names: [] as string[], next: 0, lastCascade: 0, waiting: new LuaSet<string>() };

/** The soonest that this call knows a tick to be needed. */
export const schedule: { dueAt?: number; lateMs?: number; ticked?: true } = {};

export function needTickAt(time: number): void {
  if (schedule.dueAt === undefined || time < schedule.dueAt) schedule.dueAt = time;
}

export function setTimer(kind: TimerKind, subject: string, time: number): void {
  scoresOf(timersKey).set(kind + subject, time);
  if (time < now + 1000) needTickAt(time);
}

export function clearTimer(kind: TimerKind, subject: string): void {
  scoresOf(timersKey).set(kind + subject, false);
}

export function requestJob(kind: TimerKind, subject: string): void {
  const name = kind + subject;
  if (jobs.waiting.has(name)) return;
  jobs.waiting.add(name);
  jobs.names.push(name);
  if (kind === TIMER.dependents) jobs.lastCascade = jobs.names.length;
}

/** Whether this call has yet to tell some task's dependents of its end. */
export function isCascading(): boolean {
  return jobs.next < jobs.lastCascade;
}

const storedTimes = new LuaMap<string, number | false>();

/** Sets a timer unless it is already due sooner. */
export function setTimerBy(kind: TimerKind, subject: string, time: number): void {
  const name = kind + subject;
  let current = scoresOf(timersKey).get(name) ?? storedTimes.get(name);
  if (current === undefined) {
    current = tonumber(text("ZSCORE", timersKey, name) ?? "") ?? false;
    storedTimes.set(name, current);
  }
  if (current === false || time < current) setTimer(kind, subject, time);
}
