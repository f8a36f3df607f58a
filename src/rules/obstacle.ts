import { costOn, couldEverFit, hasRoomFor, roomOf } from "./capacity.ts";
import { lacksController, roleAllows } from "./control.ts";
import { findGroup, isFull, neverAdmits } from "./groups.ts";
import type { Ask, Policy, PoolRules, Reservation, Standing } from "./policy.ts";
import { heldBackBy } from "./reservations.ts";

/** Why a bot does not start a task whose dimensions it matches, the most lasting cause first. */
export type Obstacle =
  | "wrong_role"
  | "too_large"
  | "draining"
  | "cooling_off"
  | "avoiding_bot"
  | "group_limit"
  | "no_controller"
  | "reserved"
  | "busy";

/** Why a bot takes no task at all. */
export type Closure = "draining" | "cooling_off" | "paused" | "at_capacity";

export function closureOf(policy: Policy, bot: Standing): Closure | undefined {
  if (bot.draining) return "draining";
  if (bot.coolingOff) return "cooling_off";
  if (policy.paused) return "paused";
  return roomOf(bot) <= 0 ? "at_capacity" : undefined;
}

/** The one rule that dispatch, placement, explanations and dry runs all ask. */
export function obstacleTo(
  pool: PoolRules,
  bot: Standing,
  ask: Ask,
  outranking: Reservation[],
): Obstacle | undefined {
  const { policy } = pool;
  const grouped = policy.groups.length > 0;
  if (!roleAllows(bot, ask)) return "wrong_role";
  if (!couldEverFit(policy, bot.capacity, costOn(policy, bot, ask))) return "too_large";
  if (grouped && findGroup(pool, bot, ask, neverAdmits) !== undefined) return "too_large";
  if (bot.draining) return "draining";
  if (bot.coolingOff) return "cooling_off";
  if (ask.avoid === bot.name) return "avoiding_bot";
  if (grouped && findGroup(pool, bot, ask, isFull) !== undefined) return "group_limit";
  if (lacksController(pool, bot)) return "no_controller";
  if (
    outranking.length > 0 &&
    (heldBackBy(outranking, bot, ask) !== undefined || lacksController(pool, bot, outranking))
  )
    return "reserved";
  return hasRoomFor(policy, bot, ask) ? undefined : "busy";
}

/** Whether a bot with this obstacle could never run the task, and so does not count as matching it. */
export function rulesOut(obstacle: Obstacle | undefined): boolean {
  return obstacle === "wrong_role" || obstacle === "too_large";
}

/** Whether a reservation could clear this obstacle. */
export function isWantOfRoom(obstacle: Obstacle): boolean {
  return obstacle === "busy" || obstacle === "group_limit";
}
