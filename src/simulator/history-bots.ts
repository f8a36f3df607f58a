// The bots of a history: those that the pool knows, and those that only its tasks' attempts still name.
import { entryOf } from "../core/collections/multimap.ts";
import { toAmount, toSecs, toUnits } from "../core/units.ts";
import type { Attempt, Bot, PollInput, TaskSummary } from "../protocol/index.ts";
import { isLiteral } from "../protocol/match.ts";
import type { BotLineInput } from "./lines.ts";

interface Run {
  task: TaskSummary;
  attempt: Attempt;
  from: number;
  until: number;
}

function knownBot({ bot, dimensions, capacity, resources, onlyFor, role }: Bot): PollInput {
  const offers = Object.entries(resources).map(([name, { total, units }]) => [name, units ?? total]);
  return {
    bot,
    dimensions: Object.fromEntries(Object.entries(dimensions).filter(([key]) => key !== "id")),
    capacity: capacity ?? undefined,
    resources: offers.length > 0 ? Object.fromEntries(offers) : undefined,
    onlyFor: onlyFor.length > 0 ? onlyFor : undefined,
    role: role === "execution" ? undefined : role,
  };
}

/** The most that the runs took at once. One that ends makes way for one that starts at the same time. */
function peakOf(runs: Run[], amountOf: (task: TaskSummary) => number): number {
  const steps = runs.flatMap(({ task, from, until }): [number, number][] => [
    [from, toUnits(amountOf(task))],
    [until, -toUnits(amountOf(task))],
  ]);
  let [level, peak] = [0, 0];
  for (const [, change] of steps.sort((left, right) => left[0] - right[0] || left[1] - right[1]))
    peak = Math.max(peak, (level += change), change);
  return toAmount(peak);
}

/** A value that meets a need, if it takes one. */
function valueFor(need: string): string | undefined {
  const [term = ""] = need.split("|");
  if (isLiteral(term)) return term;
  const [, sign, number] = /^([<>]=?)\s*(.*)$/.exec(term) ?? [];
  if (sign === undefined) return term === "*" ? "any" : undefined;
  return sign === "<" ? "0" : sign === ">" ? `${number}.1` : number;
}

/** The least that a bot must have been to do these runs. */
function inferredBot(bot: string, runs: Run[]): PollInput {
  const values = new Map<string, Set<string>>();
  for (const { task } of runs) {
    for (const [key, needs] of Object.entries((task.fallbacks[task.fallback - 1] ?? task).dimensions)) {
      const met = key === "id" ? [] : needs.flatMap((need) => valueFor(need) ?? []);
      for (const value of met) entryOf(values, key, () => new Set<string>()).add(value);
    }
  }
  const names = [...new Set(runs.flatMap(({ task }) => Object.keys(task.resources)))];
  const peakUse = (name: string): number =>
    peakOf(runs, ({ resources }) => (Object.hasOwn(resources, name) ? resources[name]! : 0));
  const controls = runs.some(({ task, attempt }) => task.runsOn === "control" || attempt.controller === bot);
  return {
    bot,
    dimensions: Object.fromEntries([...values].map(([key, had]) => [key, [...had]])),
    capacity: peakOf(runs, () => 1) > 1 ? peakOf(runs, ({ cost }) => cost) : undefined,
    resources: names.length > 0 ? Object.fromEntries(names.map((name) => [name, peakUse(name)])) : undefined,
    role: controls ? "hybrid" : undefined,
  };
}

function leftAt({ state, drain, lastSeenAt }: Bot): number {
  return Math.min(
    drain ? Date.parse(drain.at) : Infinity,
    state === "offline" ? Date.parse(lastSeenAt) : Infinity,
  );
}

export function botLines(bots: Bot[], ran: TaskSummary[], start: number, now: number): BotLineInput[] {
  const runsByBot = new Map<string, Run[]>();
  for (const task of ran) {
    for (const attempt of task.attempts) {
      const [from, until] = [
        Date.parse(attempt.startedAt),
        attempt.endedAt ? Date.parse(attempt.endedAt) : now,
      ];
      entryOf(runsByBot, attempt.bot, (): Run[] => []).push({ task, attempt, from, until });
    }
  }
  const lastArrival = ran.length > 0 ? Date.parse(ran.at(-1)!.createdAt) : now;
  const lastStart = ran.reduce(
    (last, { attempts }) => Math.max(last, Date.parse(attempts.at(-1)!.startedAt)),
    0,
  );

  const lineOf = (bot: PollInput, runs: Run[], joinedAt: number, goneAt: number): BotLineInput => {
    const from = runs.reduce((first, run) => Math.min(first, run.from), joinedAt);
    const until = runs.reduce((last, run) => Math.max(last, run.until), Math.max(goneAt, from));
    // One that saw the work out stays, or a slower replay would have no bot for its last tasks.
    const stays = until >= Math.max(lastArrival, lastStart);
    const fromSecs = from > start ? toSecs(from - start) : undefined;
    return { bot, fromSecs, untilSecs: stays ? undefined : toSecs(Math.max(until - start, 0)) };
  };
  const lines = bots.map((bot) =>
    lineOf(knownBot(bot), runsByBot.get(bot.bot) ?? [], Date.parse(bot.firstSeenAt), leftAt(bot)),
  );
  for (const { bot } of bots) runsByBot.delete(bot);
  for (const [bot, runs] of runsByBot) lines.push(lineOf(inferredBot(bot, runs), runs, Infinity, 0));
  return lines;
}
