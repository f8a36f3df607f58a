// How long a queued task will wait: the tasks ahead of it are laid on the places that its bots will have free.
import type { Sliced } from "../collections/sliced.ts";
import { SortedList } from "../collections/sorted-list.ts";
import type { Bot } from "../fleet/bot.ts";
import { Room } from "../fleet/room.ts";
import type { Pool } from "../pool.ts";
import { type Ask, compareNumbers, type Lane } from "../queues/lane.ts";
import type { Task } from "../tasks/task.ts";
import { toSecs } from "../units.ts";
import type { Diagnosis } from "./diagnose.ts";

/** The rest are taken to be like these. */
const MOST_AHEAD = 1000;
const MOST_PLACES_IN_A_ROOM = 1000;
const MOST_PLACES = 200_000;

/** The first tasks of each lane that goes before the task, in order. */
function sampleOf({ settings }: Pool, ask: Ask, rivals: Lane[], ahead: number): Task[] {
  const sample: Task[] = [];
  const each = Math.ceil(MOST_AHEAD / rivals.length);
  for (const lane of rivals.slice(0, MOST_AHEAD)) {
    const takesTurns = settings.order === "fair" && lane.owner !== ask.owner;
    const stopAt = sample.length + each;
    lane.tasks.find(
      (task) => (!takesTurns && compareNumbers(task, ask) >= 0) || sample.push(task) === stopAt,
    );
  }
  return sample.sort(compareNumbers).slice(0, ahead);
}

/** In how long each place for such a task will be free. It is Infinity where nothing says when a task will end. */
function placesIn(pool: Pool, room: Room, ask: Ask, bot: Bot): number[] {
  const { estimates } = pool.policies;
  const portion = room.portionFor(ask, bot);
  const leftOf = (task: Task): number =>
    estimates.knownFor(task) === undefined ? Infinity : estimates.endOf(task) - pool.now;
  const ends = Array.from(room.occupants(), (task): [number, Task?] => [leftOf(task), task]);
  const places: number[] = [];
  for (const [ms, task] of [[0] as [number, Task?], ...ends.sort(([left], [right]) => left - right || 0)]) {
    if (task) room.giveBack(room.portionOf(task));
    for (; room.fits(portion) && places.length < MOST_PLACES_IN_A_ROOM; room.take(portion)) places.push(ms);
  }
  return places;
}

/** A task ahead that is twice the size keeps a place for twice its time. */
function workOf(pool: Pool, room: Room, ask: Ask, bot: Bot, task: Task): number {
  const [own, other] = [room.portionFor(ask, bot), room.portionFor(task.lane!, bot)];
  const times = own.reduce(
    (most, amount, at) => (amount > 0 ? Math.max(most, other[at]! / amount) : most),
    0,
  );
  return times && times * (pool.policies.estimates.knownFor(task) ?? Infinity);
}

function firstFree(places: number[], works: number[], ahead: number): number {
  const known = works.filter(Number.isFinite);
  const rest = ahead > works.length ? known.reduce((sum, ms) => sum + ms, 0) / known.length : 0;
  const free = new SortedList<[ms: number, order: number]>(
    (left, right) => left[0] - right[0] || left[1] - right[1],
  );
  let order = 0;
  for (const ms of Float64Array.from(places)
    .sort()
    .subarray(0, works.length + 1))
    free.add([ms, order++]);
  for (const ms of free.size > 0 ? works : []) {
    const first = free.first!;
    free.delete(first);
    free.add([first[0] + ms, order++]);
  }
  return (free.first?.[0] ?? Infinity) + (rest * (ahead - works.length)) / places.length;
}

/** Null when nothing supports an estimate. */
export function* estimateWait(
  pool: Pool,
  { reason, ask, found }: Diagnosis,
  rivals: Lane[],
  ahead: number,
): Sliced<number | null> {
  const { preemption, reservations } = pool.policies;
  const isBackfilled = (bot: Bot): boolean => reservations.allAgainst(bot, ask).length > 0;
  if (reason === "ready" && (ahead === 0 || found.get("ready")!.some(isBackfilled))) return 0;
  if (preemption.holds.has(ask.task!)) return 0;
  if (!["ready", "bots_busy", "group_limit", "reserved"].includes(reason)) return null;
  const bots = (["ready", "busy", "group_limit", "reserved"] as const).flatMap(
    (verdict) => found.get(verdict) ?? [],
  );
  const [first] = bots as [Bot];
  const sample = sampleOf(pool, ask, rivals, ahead);
  const worksIn = (room: Room): number[] => sample.map((task) => workOf(pool, room, ask, first, task));
  const works = worksIn(new Room(pool, first));

  let inGroup = 0;
  const group = reason === "group_limit" ? pool.policies.groups.fullGroup(first, ask) : undefined;
  if (group) {
    const room = new Room(pool, undefined, [group]);
    inGroup = firstFree(placesIn(pool, room, ask, first), worksIn(room), ahead);
  }
  const places: number[] = [];
  for (const [at, bot] of bots.entries()) {
    if (places.push(...placesIn(pool, new Room(pool, bot), ask, bot)) >= MOST_PLACES) break;
    if (at % 100 === 99) yield;
  }
  const ms = Math.max(firstFree(places, works, ahead), inGroup);
  return Number.isFinite(ms) ? toSecs(ms) : null;
}
