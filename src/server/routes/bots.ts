import { drainBot, getBot, listBots, removeBot, resumeBot, type Scheduler } from "../../pools/index.ts";
import { botName } from "../../protocol/fields.ts";
import {
  Bot,
  BotPage,
  DrainRequest,
  ListBotsQuery,
  parse,
  PoolQuery,
  RemovedBot,
} from "../../protocol/index.ts";
import type { Call } from "../call.ts";
import { route } from "../route.ts";

type BotCall = Call<{ pool: string }>;

export const theBot = (call: BotCall): [Scheduler, pool: string, bot: string] => [
  call.scheduler,
  call.allowed(call.query).pool,
  parse(botName, call.param("bot"), "The bot's name"),
];

const audit = (call: BotCall): object => ({ pool: call.query.pool, bot: call.param("bot") });

export const botRoutes = [
  route({
    id: "listBots",
    method: "GET",
    url: "/v1/bots",
    summary: "List bots",
    query: ListBotsQuery,
    replies: { 200: { description: "The pool's bots.", schema: BotPage } },
    handle: (call) => listBots(call.scheduler, call.allowed(call.query)),
  }),
  route({
    id: "getBot",
    method: "GET",
    url: "/v1/bots/:bot",
    summary: "Read a bot",
    query: PoolQuery,
    replies: { 200: { description: "The bot.", schema: Bot } },
    handle: (call) => getBot(...theBot(call)),
  }),
  route({
    id: "drainBot",
    method: "POST",
    url: "/v1/bots/:bot/drain",
    summary: "Stop giving a bot work",
    query: PoolQuery,
    body: DrainRequest,
    replies: { 200: { description: "The bot. It will get no task beyond those listed.", schema: Bot } },
    audit: (call) => ({ ...audit(call), ...call.body }),
    handle: (call) => drainBot(...theBot(call), { by: call.grant.name, reason: call.body.reason }),
  }),
  route({
    id: "resumeBot",
    method: "POST",
    url: "/v1/bots/:bot/resume",
    summary: "End a bot's drain or cooling-off",
    query: PoolQuery,
    replies: { 200: { description: "The bot.", schema: Bot } },
    audit,
    handle: (call) => resumeBot(...theBot(call)),
  }),
  route({
    id: "removeBot",
    method: "DELETE",
    url: "/v1/bots/:bot",
    summary: "Forget a bot",
    description: "Its attempts end as `bot_lost`.",
    query: PoolQuery,
    replies: {
      200: {
        description: "It is drained, so it stays listed as offline until it is resumed.",
        schema: RemovedBot,
      },
      204: { description: "Forgotten." },
    },
    audit,
    async handle(call) {
      const drained = await removeBot(...theBot(call));
      if (!drained) return void call.reply.code(204);
      const warning =
        "Its drain stays, in case it comes back: to forget that too, resume it and remove it again.";
      return { ...drained, warning };
    },
  }),
];
