// Each lane is a sorted set of tasks by queue number. A hash holds the head of every open lane. Where
// heads alone decide the order, which is in all but a fair pool, a sorted set ranks the lanes by them.
import { formatLane, type LaneTraits, parseLane } from "../../rules/lane.ts";
import { type Ask, COST_UNIT } from "../../rules/policy.ts";
import { NO_OPTIONS } from "../layouts/task.ts";
import { keyPrefix } from "../storage/call.ts";
import { first, join, leave, type Line, lineNamed } from "../storage/line.ts";
import { defineTable, find, noteChange, prefetch } from "../storage/table.ts";
import { scoresOf } from "../storage/writes.ts";
import { CHANGE, logChange } from "./changes.ts";
import { settings } from "./pool.ts";
import type { Task } from "./task.ts";

export const headsKey = `${keyPrefix}heads`;
/** As the call found them. */
export const storedHeads = defineTable<number>(
  "head-numbers",
  (number) => struct.pack("<d", number),
  (packed) => struct.unpack<[number]>("<d", packed)[0],
);

/** Lanes' lowest numbers as this call has left them. False for an empty lane. */
export const heads = new LuaMap<string, number | false>();
/** The lowest number added to a lane whose head has not been read. */
const lowestAdded = new LuaMap<string, number>();
const lines = new LuaMap<string, Line>();
const traits = new LuaMap<string, LaneTraits & Ask>();

/** Lanes that this call has changed, in the order that it first did. */
export const changedLanes: string[] = [];
const changed = new LuaSet<string>();
/** Those of them that it has added tasks to, which alone can have a better head than they had. */
export const joinedLanes: string[] = [];
const joined = new LuaSet<string>();
/** A lane for each time that a head which had been read got better. */
export const improvedLanes: string[] = [];

export function laneOf(task: Task): string {
  const { options, notes } = task;
  const { policy } = settings;
  if (options === NO_OPTIONS && next(notes) === undefined && policy.agingMs === undefined) return task.queue;
  const { cost = COST_UNIT, prefer, runsOnControl = false } = options;
  const { avoid, irregular } = notes;
  let owner: string | undefined;
  if (policy.order === "fair") owner = options.owner;
  const differs =
    cost !== COST_UNIT || runsOnControl || prefer !== undefined || avoid !== undefined || owner !== undefined;
  if (!differs && !irregular && policy.agingMs === undefined) return task.queue;
  return formatLane({ queue: task.queue, cost, runsOnControl, avoid, owner, prefer: prefer?.digest });
}

/** Its `groups` are for the caller to fill in. */
export function traitsOf(lane: string): LaneTraits & Ask {
  let found = traits.get(lane);
  if (found === undefined) {
    found = parseLane(lane) as LaneTraits & Ask;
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

function readHead(lane: string): void {
  const stored = find(storedHeads, lane);
  const added = lowestAdded.get(lane);
  if (stored === undefined) {
    heads.set(lane, added ?? false);
    if (added !== undefined) lineOf(lane).exhausted = true;
  } else heads.set(lane, added !== undefined && added < stored ? added : stored);
}

/** Reads, with one command, those heads that are not yet known. */
export function loadHeads(lanes: string[]): void {
  let missing: string[] | undefined;
  for (const lane of lanes) {
    if (heads.get(lane) === undefined) {
      missing ??= [];
      missing.push(lane);
    }
  }
  if (missing === undefined) return;
  prefetch(storedHeads, missing);
  for (const lane of missing) readHead(lane);
}

export function headOf(lane: string): number | false {
  if (heads.get(lane) === undefined) readHead(lane);
  return heads.get(lane)!;
}

/** The lane with the lowest number, among lanes whose heads are known. */
export function lowestLane(lanes: string[]): string | undefined {
  let best: string | undefined;
  let lowest = Infinity;
  for (const lane of lanes) {
    const number = heads.get(lane)!;
    if (number !== false && number < lowest) {
      best = lane;
      lowest = number;
    }
  }
  return best;
}

/** Its lowest number when the call began, if it had a task. */
export function storedHeadOf(lane: string): number | undefined {
  return find(storedHeads, lane);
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
  join(lineOf(lane), task, number);
  const head = heads.get(lane);
  if (head === undefined) lowestAdded.set(lane, Math.min(number, lowestAdded.get(lane) ?? number));
  else if (head === false || number < head) {
    heads.set(lane, number);
    improvedLanes.push(lane);
  }
}

export function leaveLane(lane: string, task: string, number: number): void {
  if (!changed.has(lane)) noteChanged(lane);
  const wasHead = headOf(lane) === number;
  const line = lineOf(lane);
  leave(line, task);
  if (wasHead) heads.set(lane, first(line) !== undefined && line.lowest);
}

/** Mirrors hear of a lane when it opens, closes or gets a better head: only then can a bot's answer change. */
export function settleLanes(): void {
  loadHeads(changedLanes);
  const isFair = settings.policy.order === "fair";
  for (const lane of changedLanes) {
    const before = storedHeadOf(lane) ?? false;
    const head = heads.get(lane)!;
    // This call may have emptied the pool, changed its order, and filled the lane again.
    if (settings.changed || (!isFair && head !== before)) scoresOf(headsKey).set(lane, !isFair && head);
    if (head !== before) {
      noteChange(storedHeads, lane, head);
      if (before === false) logChange(CHANGE.openedLane, lane);
      else if (head === false || head < before) logChange(CHANGE.lane, lane);
    }
  }
}
