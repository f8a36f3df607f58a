// Why a queued task has not started, by the same rule that dispatch applies to each bot.
import { nearest, type NeedReport, type WaitReason } from "../../protocol/index.ts";
import type { Bot } from "../fleet/bot.ts";
import { survey, type Verdict } from "../fleet/survey.ts";
import type { Case } from "../policies/policy.ts";
import type { Pool } from "../pool.ts";
import type { Ask } from "../queues/lane.ts";
import { mismatchSentence } from "./needs.ts";
import { aheadClause, botNames, counted, listed, quote } from "./words.ts";

export interface Diagnosis {
  ask: Ask;
  reason: WaitReason;
  matchingBots: number;
  /** The live bots that serve its needs. */
  found: Map<Verdict, Bot[]>;
  /** The one that speaks for the task. */
  verdict: Verdict | undefined;
}

/**
 * Bots that are out of action explain a wait only if all are; among the rest, the most particular cause comes
 * first. The last ones rule a bot out.
 */
const PRECEDENCE: Record<Verdict, WaitReason> = {
  ready: "ready",
  avoiding_bot: "avoiding_bot",
  group_limit: "group_limit",
  no_controller: "no_controller",
  reserved: "reserved",
  held_back: "bots_cooling_off",
  busy: "bots_busy",
  cooling_off: "bots_cooling_off",
  draining: "bots_draining",
  too_large: "too_large",
  unsuited: "no_matching_bot",
  wrong_role: "no_matching_bot",
};
const VERDICTS = Object.keys(PRECEDENCE) as Verdict[];

export const rulesOut = (verdict: Verdict): boolean =>
  VERDICTS.indexOf(verdict) >= VERDICTS.indexOf("too_large");

export function diagnose(pool: Pool, ask: Ask, ignoresPause = false): Diagnosis {
  const found = survey(pool, ask);
  const verdict = VERDICTS.find((each) => found.has(each));
  let matchingBots = 0;
  for (const [each, bots] of found) if (!rulesOut(each)) matchingBots += bots.length;
  let reason = verdict ? PRECEDENCE[verdict] : "no_matching_bot";
  if (pool.fleet.liveCount === 0) reason = "no_bots";
  if (pool.settings.paused && !ignoresPause) reason = "paused";
  return { ask, reason, matchingBots, found, verdict };
}

function restartAdvice(offline: string[]): string {
  const [are, them] = offline.length === 1 ? ["is", "it"] : ["are", "them"];
  return `${listed(offline.slice(0, 3).map(quote), offline.length)} ${are} offline, so restart ${them} or start another.`;
}

function offlineSentence({ fleet, policies }: Pool, ask: Ask): string | undefined {
  const offline = [...fleet.bots.values()].filter(
    (bot) => !bot.live && ask.queue.needs.areServedBy(bot.profile, bot.name) && !policies.rulesOut(bot, ask),
  );
  return offline.length > 0
    ? `No live bot matches it: ${restartAdvice(offline.map(({ name }) => name))}`
    : undefined;
}

function noBotsSentence({ name, fleet, staffedPools }: Pool): string {
  const lack = `The pool ${quote(name)} has no live bot`;
  if (fleet.bots.size > 0) return `${lack}: ${restartAdvice([...fleet.bots.keys()])}`;
  const [close] = nearest(name, staffedPools());
  const start = `start one, for example with "muster bot${name === "default" ? "" : ` --pool ${name}`}"`;
  return `${lack}: ${start}${close ? `, or did you mean the pool ${quote(close)}?` : "."}`;
}

/** The cause and what to do. The pool must not have changed since the diagnosis. */
export function sentenceFor(
  pool: Pool,
  { ask, reason, matchingBots, found, verdict }: Diagnosis,
  reports: NeedReport[],
  place: Pick<Case, "ahead" | "task"> = { ahead: 0 },
): string {
  if (reason === "paused")
    return `The pool ${quote(pool.name)} is paused: set its "paused" to false to let tasks start.`;
  if (reason === "no_bots") return noBotsSentence(pool);
  const offline =
    reason === "no_matching_bot" && verdict !== "unsuited" ? offlineSentence(pool, ask) : undefined;
  if (offline || !verdict) return offline ?? mismatchSentence(pool.fleet, ask.queue.needs, reports);
  const bots = found.get(verdict)!;
  if (verdict === "ready")
    return `Nothing holds it back: ${counted(bots.length, "bot")} (${botNames(bots)}) can take it and ${aheadClause(place.ahead)}, so it only waits for a poll; if that lasts, check that the bots are polling.`;
  const preempting = place.task && pool.policies.preemption.progressOf(place.task);
  if (preempting) return preempting;
  // The bot that comes nearest to being large enough speaks for the others.
  if (verdict === "too_large") bots.sort((left, right) => (right.capacity ?? 1e15) - (left.capacity ?? 1e15));
  return pool.policies.objector(bots[0]!, ask)!.explain!({ ask, bots, matchingBots, ...place });
}
