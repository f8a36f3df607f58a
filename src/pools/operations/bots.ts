import type { Bot } from "../../core/fleet/bot.ts";
import { OUTCOMES_KEPT, recentFailures } from "../../core/fleet/outcomes.ts";
import * as fleet from "../../core/fleet/registration.ts";
import { botFilter, describeBot } from "../../core/insight/bots.ts";
import type { Pool } from "../../core/pool.ts";
import type { Bot as BotReply, BotPage, ListBotsQuery } from "../../protocol/index.ts";
import type { Leader } from "../leading/leader.ts";
import { defineOperation } from "../request.ts";
import type { Scheduler } from "../scheduler.ts";
import { pageOf } from "./cursor.ts";

const listing = defineOperation("listBots", async (leader, query: ListBotsQuery): Promise<BotPage> => {
  const pool = leader.readTime();
  const keyOf = (bot: Bot): string =>
    query.sort === "failures"
      ? `${String(OUTCOMES_KEPT - recentFailures(bot)).padStart(2, "0")} ${bot.name}`
      : bot.name;
  const wanted = new Map(
    [...pool.fleet.bots.values()].filter(botFilter(pool, query)).map((bot) => [keyOf(bot), bot]),
  );
  const page = await pageOf([...wanted.keys()], query, (key) => describeBot(pool, wanted.get(key)!));
  return { ...page, total: wanted.size };
});

export const listBots = (scheduler: Scheduler, query: ListBotsQuery): Promise<BotPage> =>
  scheduler.run(query.pool, listing, query);

function show(leader: Leader, name: string, change?: (pool: Pool, bot: Bot) => void): BotReply {
  const pool = leader.readTime();
  const bot = fleet.botOrRefuse(pool, name);
  if (change) leader.step(() => change(pool, bot));
  return describeBot(pool, bot);
}

const getting = defineOperation("getBot", (leader, name: string) => show(leader, name));

export const getBot = (scheduler: Scheduler, pool: string, name: string): Promise<BotReply> =>
  scheduler.run(pool, getting, name);

type Drain = { by: string; reason?: string };

const draining = defineOperation("drainBot", (leader, { name, ...drain }: Drain & { name: string }) =>
  show(leader, name, (pool, bot) => fleet.drainBot(pool, bot, drain)),
);

export const drainBot = (scheduler: Scheduler, pool: string, name: string, drain: Drain): Promise<BotReply> =>
  scheduler.run(pool, draining, { name, ...drain });

const resuming = defineOperation("resumeBot", (leader, name: string) => show(leader, name, fleet.resumeBot));

export const resumeBot = (scheduler: Scheduler, pool: string, name: string): Promise<BotReply> =>
  scheduler.run(pool, resuming, name);

/** Answers with the bot if it is drained, and so stays listed. */
const removing = defineOperation(
  "removeBot",
  async (leader, name: string): Promise<BotReply | undefined> => {
    const { pool } = leader;
    const bot = fleet.botOrRefuse(pool, name);
    const isKnown = (): boolean => pool.fleet.bots.get(name) === bot;
    while (isKnown() && !leader.step(() => fleet.dismissBot(pool, bot, "removed")))
      await leader.commits.next();
    return isKnown() ? describeBot(pool, bot) : undefined;
  },
  { isRepeatable: () => false },
);

export const removeBot = (scheduler: Scheduler, pool: string, name: string): Promise<BotReply | undefined> =>
  scheduler.run(pool, removing, name);
