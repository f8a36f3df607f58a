// For each thing that can stand between a task and the bots that match it: what it is, and what to do.
import { formatTaskId } from "../../protocol/index.ts";
import { costOn } from "../../rules/capacity.ts";
import { findGroup, isAtMaxRunning, isFull, neverAdmits } from "../../rules/groups.ts";
import { roomToControl } from "../../rules/control.ts";
import type { Reservation } from "../../rules/policy.ts";
import { heldBackBy } from "../../rules/reservations.ts";
import type { Finding, Verdict } from "../mirror/survey.ts";
import type { Bot } from "../mirror/types.ts";
import type { Pool } from "../pool.ts";
import { toAmount } from "../units.ts";
import type { Subject } from "./diagnose.ts";
import { counted, duration, listed, needsText, quote } from "./words.ts";

interface Case {
  pool: Pool;
  subject: Subject;
  /** The bots with this verdict, and how many they are. */
  found: Finding[];
  count: number;
  matchingBots: number;
}

function names({ found, count }: Case, remark: (bot: Bot) => string = () => ""): string {
  const some: string[] = [];
  for (const bots of found.flatMap(({ cohorts }) => cohorts))
    for (const bot of bots) if (some.push(quote(bot.name) + remark(bot)) === 3) return listed(some, count);
  return listed(some, count);
}

const groupName = ({ mirror }: Pool, index: number): string =>
  quote(Object.keys(mirror.settings.groups)[index]!);

const aheadClause = ({ ahead = 0 }: Subject): string =>
  ahead === 0
    ? "this task is next in line"
    : `${counted(ahead, "task")} ${ahead === 1 ? "is" : "are"} ahead of it`;

function tooLarge({ pool, subject: { ask }, found }: Case): string {
  const { mirror } = pool;
  const largest = found.reduce((left, right) =>
    (right.sample.capacity ?? Infinity) > (left.sample.capacity ?? Infinity) ? right : left,
  ).sample;
  const otherwise = mirror.policy.runAlone ? "" : `, or set the pool's "oversize" to "runAlone"`;
  const group = findGroup(mirror, largest, ask, neverAdmits);
  if (group !== undefined) {
    const budget = toAmount(mirror.policy.groups[group]!.budget!);
    return `It costs ${toAmount(ask.cost)}, more than the whole budget of the group ${groupName(pool, group)}, which is ${budget}: lower its cost or raise the budget${otherwise}.`;
  }
  return `It costs ${toAmount(costOn(mirror.policy, largest, ask))}, and the largest bot that meets its needs has a capacity of ${toAmount(largest.capacity!)}: lower its cost or add a larger bot${otherwise}.`;
}

function groupLimit({ pool, subject, found }: Case): string {
  const { mirror } = pool;
  const index = findGroup(mirror, found[0]!.sample, subject.ask, isFull)!;
  const { maxRunning, budget } = mirror.policy.groups[index]!;
  const group = `The group ${groupName(pool, index)}`;
  if (isAtMaxRunning(mirror, index)) {
    return `${group} is at its maxRunning of ${maxRunning}, and ${aheadClause(subject)}: wait for one of its tasks to end, or raise maxRunning.`;
  }
  const used = toAmount(mirror.gates.usage[index]!.used);
  return `${group} is using ${used} of its budget of ${toAmount(budget!)}, too much to add this task's ${toAmount(subject.ask.cost)}, and ${aheadClause(subject)}: wait, or raise the budget.`;
}

function reserved({ pool, subject: { ask, outranking = [], reservedFor = [] }, found }: Case): string {
  const bot = found[0]!.sample;
  const direct = heldBackBy(outranking, bot, ask);
  // Otherwise the bot is free, but each controller with room is being kept.
  const couldControl = ({ holdsBot, bot: name }: Reservation): boolean => {
    const kept = pool.mirror.bots.get(name);
    return holdsBot && kept !== undefined && roomToControl(kept) >= pool.mirror.policy.controlCost;
  };
  const reservation = direct ?? outranking.find(couldControl)!;
  const what =
    !direct || (direct.holdsBot && direct.bot === bot.name)
      ? `Room on the bot ${quote(reservation.bot)}`
      : `The budget of the group ${groupName(pool, reservation.groups[0]!)}`;
  const task = formatTaskId(pool.name, reservedFor[outranking.indexOf(reservation)]!);
  return `${what} is being kept for ${task}, which ranks higher and does not fit yet: wait until that has started, or give this task a better priority.`;
}

function busy(each: Case): string {
  const { pool, subject, count, matchingBots } = each;
  const kept = pool.mirror.gates.reservations.find(({ lane, holdsBot }) => holdsBot && lane === subject.lane);
  if (kept && !subject.ahead) {
    return `No matching bot has room for its cost of ${toAmount(subject.ask.cost)} yet, so ${quote(kept.bot)} is being kept for it: it starts when enough of that bot's tasks have ended.`;
  }
  const bots =
    matchingBots === 1
      ? `The only matching bot, ${names(each)}, is busy`
      : count === matchingBots
        ? `${count === 2 ? "Both matching bots" : `All ${counted(count, "matching bot")}`} are busy`
        : `Of ${counted(matchingBots, "matching bot")}, ${count} ${count === 1 ? "is" : "are"} busy and the rest draining or cooling off`;
  const needs = needsText(subject.queue.needs);
  return `${bots}, and ${aheadClause(subject)}: wait, or add bots${needs && ` with ${needs}`}${subject.ahead ? ", or give it a better priority" : ""}.`;
}

export const SENTENCES: Record<Exclude<Verdict, "wrong_role">, (each: Case) => string> = {
  too_large: tooLarge,
  draining: (each) =>
    `Every matching bot is drained or reports itself unhealthy (${names(each, ({ excuse }) => (excuse ? ` for ${quote(excuse)}` : ""))}): resume or repair one, or start another.`,
  cooling_off: (each) =>
    `Every matching bot in service is cooling off after repeated bot errors (${names(each, (bot) => ` for another ${duration(bot.coolingUntil! - each.pool.now)}`)}): fix what makes them fail, then wait or resume them.`,
  avoiding_bot: ({ pool, subject: { ask, avoidUntil } }) =>
    `Its last attempt failed on ${quote(ask.avoid!)}, so it waits for another matching bot to be free: ${quote(ask.avoid!)} may take it again in ${duration((avoidUntil ?? pool.now) - pool.now)}.`,
  group_limit: groupLimit,
  no_controller: ({ pool }) =>
    `Each attempt in this pool takes ${pool.mirror.settings.controlCost} on a controlling bot, and no live control or hybrid bot has that much free: start one, or lower the pool's controlCost.`,
  reserved,
  busy,
  ready: (each) =>
    `Nothing holds it back: ${counted(each.count, "bot")} (${names(each)}) can take it and ${aheadClause(each.subject)}, so it only waits for a poll; if that lasts, check that the bots are polling.`,
};
