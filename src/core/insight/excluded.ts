// Why each bot that is no candidate of a dry run would not start the task now.
import type { DryRun, ExclusionReason } from "../../protocol/index.ts";
import { testOf } from "../../protocol/match.ts";
import type { Sliced } from "../collections/sliced.ts";
import type { Bot } from "../fleet/bot.ts";
import { askedOf } from "../policies/capacity.ts";
import type { Obstacle } from "../policies/policy.ts";
import type { Pool } from "../pool.ts";
import type { Ask } from "../queues/lane.ts";
import { toAmount } from "../units.ts";
import { coolingOf } from "./bots.ts";
import { listed, needText, quote } from "./words.ts";

const MOST_EXCLUDED = 100;

const REASONS: Record<Obstacle, ExclusionReason> = {
  wrong_role: "wrong_role",
  unsuited: "unsuited",
  too_large: "too_small",
  draining: "draining",
  cooling_off: "cooling_off",
  held_back: "cooling_off",
  avoiding_bot: "busy",
  group_limit: "group_limit",
  no_controller: "no_controller",
  reserved: "reserved",
  busy: "busy",
};

function reasonFor({ policies }: Pool, bot: Bot, ask: Ask): ExclusionReason | undefined {
  const { needs } = ask.queue;
  if (!needs.isMetBy(bot.profile.has, bot.name)) return "unmet_need";
  if (needs.areNotAmong(bot.profile)) return "only_for";
  if (!bot.live) return "offline";
  const obstacle = policies.obstacleTo(bot, ask);
  return obstacle && REASONS[obstacle];
}

function unmetSentence({ name, profile }: Bot, { queue }: Ask): string {
  for (const [key, needs] of Object.entries(queue.needs.dimensions)) {
    const values = key === "id" ? [name] : profile.has[key];
    const unmet = needs.find((need) => !testOf(need)(values));
    if (unmet !== undefined)
      return `It does not meet ${needText(key, unmet)}: it has ${values ? `${key}=${listed(values)}` : `no ${key}`}.`;
  }
  return "Its dimensions have just changed.";
}

function sentenceFor(pool: Pool, bot: Bot, ask: Ask, reason: ExclusionReason): string {
  const { drain, unhealthy, capacity, profile } = bot;
  const { policies } = pool;
  const objector = policies.objector(bot, ask);
  const cost = toAmount(ask.cost);
  switch (reason) {
    case "unmet_need":
      return unmetSentence(bot, ask);
    case "only_for":
      return `It is kept for tasks that ask for ${listed(profile.onlyFor.map(quote))}.`;
    case "offline":
      return "It has stopped polling.";
    case "draining":
      return drain
        ? `${quote(drain.by)} drained it${drain.reason ? `: ${drain.reason}` : "."}`
        : `It reports itself unhealthy: ${unhealthy}`;
    case "cooling_off":
      return coolingOf(pool, bot)?.reason ?? "It has failed too often of late.";
  }
  if (objector !== policies.capacity)
    return objector?.explain?.({ ask, bots: [bot], matchingBots: 1, ahead: 0 }) ?? "It has just come free.";
  const short = policies.capacity.shortOf(bot, ask);
  if (short && (reason === "too_small" || capacity !== undefined)) {
    const total = profile.offers.get(short)?.total ?? 0;
    const left = reason === "too_small" ? "" : `${toAmount(Math.max(total - bot.usedOf(short), 0))} of `;
    return `It has ${left}${toAmount(total)} ${short}${left && " free"}, and the task takes ${askedOf(ask, short)}.`;
  }
  if (capacity === undefined) return "It runs one task at a time, and has one.";
  return reason === "too_small"
    ? `Its whole capacity is ${toAmount(capacity)}, and the task costs ${cost}.`
    : `It has ${toAmount(Math.max(bot.room, 0))} of ${toAmount(capacity)} free, and the task costs ${cost}.`;
}

/** Those that meet the needs come first, and of them those that are more than busy. */
export function* excludedBots(pool: Pool, ask: Ask): Sliced<Pick<DryRun, "excluded" | "excludedBots">> {
  const ranks: { bot: Bot; reason: ExclusionReason }[][] = [[], [], []];
  for (const [at, bot] of [...pool.fleet.bots.values()].entries()) {
    if (at % 20 === 19) yield;
    const reason = reasonFor(pool, bot, ask);
    if (reason) ranks[reason === "unmet_need" ? 2 : Number(reason === "busy")]!.push({ bot, reason });
  }
  const all = ranks.flat();
  const excluded: DryRun["excluded"] = [];
  for (const { bot, reason } of all.slice(0, MOST_EXCLUDED)) {
    excluded.push({ bot: bot.name, reason, message: sentenceFor(pool, bot, ask, reason) });
    yield;
  }
  return { excluded, excludedBots: all.length };
}
