// How the live bots that match a queue stand towards one of its tasks.
import { type Obstacle, obstacleTo, rulesOut } from "../../rules/obstacle.ts";
import type { Ask, Reservation } from "../../rules/policy.ts";
import { serves } from "../../rules/profile.ts";
import type { Mirror } from "./mirror.ts";
import type { Bot, Queue } from "./types.ts";

export type Verdict = Obstacle | "ready";

/** Bots with the same verdict. */
export interface Finding {
  verdict: Verdict;
  count: number;
  sample: Bot;
  bots: Iterable<Bot>;
}

/** Bots that look alike are judged once, so the cost follows the fleet's variety and not its size. */
export function* survey(
  mirror: Mirror,
  queue: Queue,
  ask: Ask,
  outranking: Reservation[] = [],
): Generator<Finding> {
  const finding = (sample: Bot, bots: Iterable<Bot>, count: number): Finding => ({
    verdict: obstacleTo(mirror, sample, ask, outranking) ?? "ready",
    count,
    sample,
    bots,
  });
  function* oneByOne(bots: Iterable<Bot | undefined>): Generator<Finding> {
    for (const bot of bots) {
      if (bot?.live && serves(queue.needs, bot.kind.profile, bot.name)) yield finding(bot, [bot], 1);
    }
  }

  if (queue.pinnedTo) return yield* oneByOne(queue.pinnedTo.map((name) => mirror.bots.get(name)));
  const named = [ask.avoid, ...outranking.map(({ bot }) => bot)].map((name) => mirror.bots.get(name ?? "")!);
  for (const kind of queue.kinds) {
    for (const cohort of kind.cohorts.values()) {
      if (queue.personal || named.some((bot) => cohort.has(bot))) yield* oneByOne(cohort);
      else yield finding(cohort.values().next().value!, cohort, cohort.size);
    }
  }
}

/** Whether any live bot could ever run such a task. */
export function hasMatchingBot(mirror: Mirror, queue: Queue, ask: Ask): boolean {
  for (const { verdict } of survey(mirror, queue, ask))
    if (verdict === "ready" || !rulesOut(verdict)) return true;
  return false;
}

/** Whether a bot other than the one that the task avoids will be able to take it. */
export function hasAlternative(mirror: Mirror, queue: Queue, ask: Ask): boolean {
  const passing: Verdict[] = ["ready", "busy", "reserved", "group_limit", "no_controller"];
  for (const { verdict } of survey(mirror, queue, ask)) if (passing.includes(verdict)) return true;
  return false;
}
