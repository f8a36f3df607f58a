// Each lane is a sorted set of tasks by queue number. One more set holds the head of every open lane.
import { formatLane, type LaneTraits, parseLane } from "../../rules/lane.ts";
import { COST_UNIT } from "../../rules/policy.ts";
import { keyPrefix } from "../storage/call.ts";
import { first, join, leave, type Line, lineNamed } from "../storage/line.ts";
import { readAll } from "../storage/redis.ts";
import { scoresOf } from "../storage/writes.ts";
import { CHANGE, logChange } from "./changes.ts";
import { settings } from "./pool.ts";
import type { Task } from "./task.ts";

export const headsKey = `${keyPrefix}heads`;

/** Lanes' lowest numbers as this call has left them, and as it found them. False for an empty lane. */
export const heads = new LuaMap<string, number | false>();
const storedHeads = new LuaMap<string, string | false>();
/** The lowest number added to a lane whose head has not been read. */
const lowestAdded = new LuaMap<string, number>();
const lines = new LuaMap<string, Line>();
const traits = new LuaMap<string, LaneTraits>();

/** Lanes that this call has changed, in the order that it first did. */
export const changedLanes: string[] = [];
const changed = new LuaSet<string>();
/** Those of them that it has added tasks to, which alone can have a better head than they had. */
export const joinedLanes: string[] = [];
const joined = new LuaSet<string>();
export const joins = { count: 0 };

export function laneOf(task: Task): string {
  const { options, notes } = task;
  const { policy } = settings;
  if (next(options) === undefined && next(notes) === undefined && policy.agingMs === undefined)
    return task.queue;
  const { cost = COST_UNIT, prefer, runsOnControl = false } = options;
  const { avoid, irregular } = notes;
  let owner: string | undefined;
  if (policy.order === "fair") owner = options.owner;
  const differs =
    cost !== COST_UNIT || runsOnControl || prefer !== undefined || avoid !== undefined || owner !== undefined;
  if (!differs && !irregular && policy.agingMs === undefined) return task.queue;
  return formatLane({ queue: task.queue, cost, runsOnControl, avoid, owner, prefer: prefer?.digest });
}

export function traitsOf(lane: string): LaneTraits {
  let found = traits.get(lane);
  if (found === undefined) {
    found = parseLane(lane);
    traits.set(lane, found);
  }
  return found;
}

export function laneKey(lane: string): string {
  return `${keyPrefix}lane:${lane}`;
}

function openLine(lane: string): Line {
  const line = lineNamed(`lane:${lane}`);
  lines.set(lane, line);
  return line;
}

export function lineOf(lane: string): Line {
  return lines.get(lane) ?? openLine(lane);
}

/** Notes a head that was read from the store. */
export function noteHead(lane: string, stored: string | false): void {
  storedHeads.set(lane, stored);
  const added = lowestAdded.get(lane);
  if (stored === false) {
    heads.set(lane, added ?? false);
    if (added !== undefined) lineOf(lane).exhausted = true;
  } else {
    const head = tonumber(stored)!;
    heads.set(lane, added !== undefined && added < head ? added : head);
  }
}

/** Reads, with one command, those heads that are not yet known. */
export function loadHeads(lanes: string[]): void {
  const missing: string[] = [];
  for (const at of $range(1, lanes.length))
    if (heads.get(lanes[at - 1]!) === undefined) missing.push(lanes[at - 1]!);
  if (missing.length === 0) return;
  readAll("ZMSCORE", headsKey, missing, storedHeads);
  for (const lane of missing) noteHead(lane, storedHeads.get(lane)!);
}

export function headOf(lane: string): number | false {
  if (heads.get(lane) === undefined) loadHeads([lane]);
  return heads.get(lane)!;
}

/** The lane with the lowest number, among lanes whose heads are known. */
export function lowestLane(lanes: string[]): string | undefined {
  let best: string | undefined;
  let lowest = Infinity;
  for (const at of $range(1, lanes.length)) {
    const number = heads.get(lanes[at - 1]!)!;
    if (number !== false && number < lowest) {
      best = lanes[at - 1];
      lowest = number;
    }
  }
  return best;
}

/** Whether a lane whose head is known was empty when the call began. */
export function wasEmpty(lane: string): boolean {
  return storedHeads.get(lane) === false;
}

function noteChanged(lane: string): void {
  changed.add(lane);
  changedLanes.push(lane);
}

export function joinLane(lane: string, task: string, number: number): void {
  if (!joined.has(lane)) {
    joined.add(lane);
    joinedLanes.push(lane);
    if (!changed.has(lane)) noteChanged(lane);
  }
  joins.count++;
  join(lineOf(lane), task, number);
  const head = heads.get(lane);
  if (head === undefined) lowestAdded.set(lane, Math.min(number, lowestAdded.get(lane) ?? number));
  else if (head === false || number < head) heads.set(lane, number);
}

export function leaveLane(lane: string, task: string, number: number): void {
  if (!changed.has(lane)) noteChanged(lane);
  const wasHead = headOf(lane) === number;
  const line = lineOf(lane);
  leave(line, task);
  if (wasHead) heads.set(lane, first(line)?.number ?? false);
}

/** Mirrors hear of a lane when it opens, closes or gets a better head: only then can a bot's answer change. */
export function settleLanes(): void {
  loadHeads(changedLanes);
  for (const lane of changedLanes) {
    const stored = storedHeads.get(lane)!;
    const before = stored === false ? false : tonumber(stored)!;
    const head = heads.get(lane)!;
    if (head !== before) {
      scoresOf(headsKey).set(lane, head);
      if (head === false || before === false || head < before) logChange(CHANGE.lane, lane);
    }
  }
}
