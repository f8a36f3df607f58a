// Gives a bot the best tasks that it may start.
import { roomOf } from "../../rules/capacity.ts";
import { isAtMaxRunning } from "../../rules/groups.ts";
import { closureOf, isWantOfRoom, type Obstacle, obstacleTo } from "../../rules/obstacle.ts";
import type { Ask, PoolRules } from "../../rules/policy.ts";
import { serves } from "../../rules/profile.ts";
import { heldBackBy } from "../../rules/reservations.ts";
import { candidatesFor } from "../candidates/candidates.ts";
import { profileOf } from "../candidates/unlisted.ts";
import { NO_GROUPS } from "../layouts/bot.ts";
import { rememberClaim, replayClaim } from "../policies/claim-ids.ts";
import { controllerRoom } from "../policies/control.ts";
import { enrolQueue } from "../policies/groups.ts";
import { nextLane } from "../policies/rank.ts";
import {
  dropReservationFor,
  dropReservationsOf,
  isReserved,
  reservationsAbove,
  reserve,
} from "../policies/reservations.ts";
import type { Bot } from "../records/bot.ts";
import { headOf, heads, laneOf, lineOf, traitsOf } from "../records/lanes.ts";
import { pool, settings } from "../records/pool.ts";
import { needsOf, queues } from "../records/queue.ts";
import { fallbackOf, queueDeadline, type Task, tasks } from "../records/task.ts";
import { lengthOf } from "../records/texts.ts";
import { requestJob, TIMER } from "../records/timers.ts";
import { mayContinue, spend, spendBytes } from "../storage/budget.ts";
import { now } from "../storage/call.ts";
import { first, upcoming } from "../storage/line.ts";
import { find, isFetched, prefetch } from "../storage/table.ts";
import type { Claim, Claimed, Idle } from "../wire/writes.ts";
import { startAttempt } from "./attempt.ts";
import { dequeue, numberOf } from "./enqueue.ts";
import { moveOn } from "./move-on.ts";
import { watchTask } from "./watch.ts";

export const examined = { lanes: 0 };

interface Search {
  bot: Bot;
  claim: Claim;
  granted: string[];
  /** What stood between the bot and tasks that it matches. */
  obstacles?: LuaSet<Obstacle>;
}

const rules: PoolRules = { policy: settings.policy, gates: pool.gates, controllerRoom };

function askOf(lane: string): Ask {
  const traits = traitsOf(lane);
  if (settings.policy.groups.length === 0) traits.groups = NO_GROUPS;
  else {
    const queue = find(queues, traits.queue)!;
    enrolQueue(queue);
    traits.groups = queue.groups;
  }
  return traits;
}

/** Whether the bot may start the task at this place. If it only lacks room, it may reserve some. */
function mayStart(search: Search, lane: string, number: number): boolean {
  const { bot, claim } = search;
  const ask = askOf(lane);
  const outranking = reservationsAbove(lane, number);
  const obstacle = obstacleTo(rules, bot, ask, outranking);
  if (obstacle === undefined) return true;
  search.obstacles ??= new LuaSet();
  search.obstacles.add(obstacle);
  const choosy = claim.task !== undefined || claim.queue !== undefined;
  if (isWantOfRoom(obstacle) && !choosy && heldBackBy(outranking, bot, ask) === undefined) {
    reserve(rules, bot, ask, lane);
  }
  return false;
}

const asksByLane = new LuaMap<string, string>();

/** The same for lanes that the rules cannot tell apart. */
function askText(lane: string): string {
  if (asksByLane.get(lane) === undefined) {
    const { cost, runsOnControl, avoid, groups } = askOf(lane);
    asksByLane.set(lane, `${cost} ${runsOnControl} ${groups.join()} ${avoid ?? ""}`);
  }
  return asksByLane.get(lane)!;
}

/** What stopped a lane stops all that ask the same, unless another bot is kept for it: this one may be kept for the next. */
function stillWorthTrying({ bot }: Search, lanes: string[], refused: string): string[] {
  if (pool.gates.reservations.some((kept) => kept.lane === refused && kept.bot !== bot.name))
    return lanes.filter((lane) => lane !== refused);
  return lanes.filter((lane) => heads.get(lane) !== false && askText(lane) !== askText(refused));
}

/** Whether it has been refused for a cap that holds for every task that it could take. */
function isCapped({ bot, obstacles }: Search): boolean {
  return obstacles!.has("group_limit") && bot.groups.some((group) => isAtMaxRunning(rules, group));
}

function grant({ bot, claim, granted }: Search, task: Task, lane: string, number: number): void {
  const mayBeReserved = pool.gates.reservations.length > 0;
  if (mayBeReserved && headOf(lane) === number) dropReservationFor(lane);
  const outranking = reservationsAbove(lane, number);
  spendBytes(lengthOf(fallbackOf(task)?.payload ?? task.payload));
  startAttempt(task, dequeue(task, lane, number), bot, claim, outranking);
  // A bot that is now full cannot use the room that it was keeping. It reserves again when it has some.
  if (mayBeReserved && roomOf(bot) <= 0) dropReservationsOf(bot);
  granted.push(task.id);
}

function headTask(lane: string, wanted: number): Task {
  const line = lineOf(lane);
  const id = first(line, wanted)!;
  if (line.read > 2 && !isFetched(tasks, id)) prefetch(tasks, upcoming(line));
  return find(tasks, id)!;
}

/** Returns why the search is not finished, if it is not. */
function takeInOrder(search: Search): Claimed | undefined {
  const { bot, claim, granted } = search;
  let thorough = false;
  let candidates = candidatesFor(claim, thorough);
  if (candidates !== undefined) examined.lanes += candidates.lanes.length;
  while (granted.length < claim.maxTasks && closureOf(settings.policy, bot) === undefined) {
    if (candidates === undefined) return { again: true };
    const { lanes, horizon } = candidates;
    const lane = nextLane(lanes);
    const number = lane === undefined ? Infinity : (heads.get(lane) as number);
    if (number > horizon) {
      if (thorough) return { needsLanes: true };
      thorough = true;
      candidates = candidatesFor(claim, thorough);
      continue;
    }
    if (lane === undefined) return undefined;

    const task = mayStart(search, lane, number)
      ? headTask(lane, (claim.maxTasks - granted.length) / lanes.length)
      : undefined;
    if (task === undefined && isCapped(search)) return undefined;
    if (task === undefined) candidates.lanes = stillWorthTrying(search, lanes, lane);
    else if (queueDeadline(task) > now) grant(search, task, lane, number);
    else {
      // Its fallback may open a lane for this very bot.
      moveOn(task, "queue_timeout");
      candidates = candidatesFor(claim, thorough);
    }
    spend(lanes.length / 200);
    if (task !== undefined && !mayContinue()) return { again: true };
  }
  return undefined;
}

function takeNamed(search: Search, id: string): undefined {
  const { claim } = search;
  const task = find(tasks, id);
  // No lane need change when this one task becomes available, so a poll that waits for it watches it.
  if (task !== undefined && claim.waitMs > 0) watchTask(task);
  if (task?.state === "queued" && queueDeadline(task) <= now) moveOn(task, "queue_timeout");
  if (task?.state !== "queued" || task.queue !== (claim.queue ?? task.queue)) return;
  if (!serves(needsOf(task.queue)!, profileOf(claim), claim.bot)) return;
  const [lane, number] = [laneOf(task), numberOf(task)];
  if (mayStart(search, lane, number)) grant(search, task, lane, number);
}

function idleReason({ bot, obstacles = new LuaSet() }: Search): Idle {
  if (obstacles.has("reserved") || isReserved(bot)) return "reserved";
  if (obstacles.has("busy")) return "at_capacity";
  return obstacles.has("group_limit") ? "group_limit" : "no_work";
}

export function claimTasks(bot: Bot, claim: Claim): Claimed {
  const { claimId, maxTasks } = claim;
  const { policy } = settings;
  const replayed = claimId === undefined || maxTasks === 0 ? undefined : replayClaim(bot.name, claimId);
  if (replayed !== undefined) return replayed;
  const closure = closureOf(policy, bot);
  if (closure !== undefined || maxTasks === 0) return { idle: closure ?? "no_work" };
  if (pool.sweep?.holdsClaims) {
    requestJob(TIMER.sweep, "");
    return { again: true };
  }

  rules.policy = policy;
  const search: Search = { bot, claim, granted: [] };
  const unfinished = claim.task === undefined ? takeInOrder(search) : takeNamed(search, claim.task);
  const { granted } = search;
  if (granted.length === 0) return unfinished ?? { idle: idleReason(search) };
  if (claimId !== undefined) rememberClaim(bot.name, claimId, granted);
  return { granted, secret: claim.secret };
}
