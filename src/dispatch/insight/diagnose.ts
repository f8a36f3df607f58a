// Why a queued task has not started, by the same rule that dispatch applies to each bot.
import { nearest, type WaitReason } from "../../protocol/index.ts";
import { obstacleTo, rulesOut } from "../../rules/obstacle.ts";
import type { Ask, Reservation } from "../../rules/policy.ts";
import { serves } from "../../rules/profile.ts";
import { type Finding, survey, type Verdict } from "../mirror/survey.ts";
import type { Queue } from "../mirror/types.ts";
import type { Pool } from "../pool.ts";
import type { Scheduler } from "../scheduler.ts";
import { mismatchSentence, reportNeeds } from "./needs.ts";
import { SENTENCES } from "./sentences.ts";
import { listed, quote } from "./words.ts";

export interface Subject {
  queue: Queue;
  ask: Ask;
  /** What only the engine knows of a task's place. */
  outranking?: Reservation[];
  reservedFor?: string[];
  ahead?: number;
  lane?: string;
  avoidUntil?: number;
  ignoresPause?: boolean;
}

export interface Diagnosis {
  reason: WaitReason;
  matchingBots: number;
  findings: Finding[];
  message(): string;
}

/**
 * The verdict that speaks for the task. Bots that are out of action explain a wait only if all are; among
 * the rest, the most particular cause comes first.
 */
const PRECEDENCE: [Exclude<Verdict, "wrong_role">, WaitReason][] = [
  ["ready", "ready"],
  ["avoiding_bot", "avoiding_bot"],
  ["group_limit", "group_limit"],
  ["no_controller", "no_controller"],
  ["reserved", "reserved"],
  ["busy", "bots_busy"],
  ["cooling_off", "bots_cooling_off"],
  ["draining", "bots_draining"],
  ["too_large", "too_large"],
];

function restartAdvice(offline: string[]): string {
  const [are, them] = offline.length === 1 ? ["is", "it"] : ["are", "them"];
  return `${listed(offline.slice(0, 3).map(quote), offline.length)} ${are} offline, so restart ${them} or start another.`;
}

function offlineSentence({ mirror }: Pool, { queue, ask }: Subject): string | undefined {
  const offline: string[] = [];
  for (const bot of mirror.bots.values()) {
    const matched = !bot.live && serves(queue.needs, bot.kind.profile, bot.name);
    if (matched && !rulesOut(obstacleTo(mirror, bot, ask, []))) offline.push(bot.name);
  }
  return offline.length > 0 ? `No live bot matches it: ${restartAdvice(offline)}` : undefined;
}

function noBotsSentence(scheduler: Scheduler, { name, mirror }: Pool): string {
  const lack = `The pool ${quote(name)} has no live bot`;
  if (mirror.bots.size > 0) return `${lack}: ${restartAdvice([...mirror.bots.keys()])}`;
  const staffed = scheduler.knownPools().flatMap((pool) => (pool.mirror.liveBots > 0 ? pool.name : []));
  const [close] = nearest(name, staffed);
  const start = `start one, for example with "muster bot${name === "default" ? "" : ` --pool ${name}`}"`;
  return `${lack}: ${start}${close ? `, or did you mean the pool ${quote(close)}?` : "."}`;
}

function wrongRoleSentence({ runsOnControl }: Ask): string {
  return runsOnControl
    ? 'It runs on control, and no live bot that meets its needs has the role "control" or "hybrid": start one that does.'
    : 'The live bots that meet its needs have the role "control", which runs only control tasks: start an execution or hybrid bot.';
}

export function diagnose(scheduler: Scheduler, pool: Pool, subject: Subject): Diagnosis {
  const { mirror } = pool;
  const { queue, ask } = subject;
  const findings = survey(mirror, queue, ask, subject.outranking);
  const verdicts = new Set<Verdict>();
  let matchingBots = 0;
  for (const { verdict, count } of findings) {
    verdicts.add(verdict);
    if (verdict === "ready" || !rulesOut(verdict)) matchingBots += count;
  }
  const conclude = (reason: WaitReason, message: () => string): Diagnosis => ({
    reason,
    matchingBots,
    findings,
    message,
  });

  if (mirror.policy.paused && !subject.ignoresPause) {
    return conclude(
      "paused",
      () => `The pool ${quote(pool.name)} is paused: set its "paused" to false to let tasks start.`,
    );
  }
  if (mirror.liveBots === 0) return conclude("no_bots", () => noBotsSentence(scheduler, pool));
  const cause = PRECEDENCE.find(([verdict]) => verdicts.has(verdict));
  if (!cause) {
    return conclude(
      "no_matching_bot",
      () =>
        offlineSentence(pool, subject) ??
        (verdicts.has("wrong_role")
          ? wrongRoleSentence(ask)
          : mismatchSentence(mirror, queue.needs, reportNeeds(mirror, queue.needs))),
    );
  }
  const [verdict, reason] = cause;
  return conclude(reason, () => {
    const found = findings.filter((finding) => finding.verdict === verdict);
    const count = found.reduce((sum, finding) => sum + finding.count, 0);
    return SENTENCES[verdict]({ pool, subject, found, count, matchingBots });
  });
}
