import { sleep } from "../../client/retry.ts";
import type { Bot, BotState } from "../../protocol/index.ts";
import { joinPair } from "../../protocol/pairs.ts";
import { formatPairs, formatSpan, plural } from "../printing/format.ts";
import { forEachNamed, type ListOptions, printList } from "../printing/listing.ts";
import type { Dimensions } from "../program/values.ts";
import { openClient } from "../connecting/server-address.ts";
import { StatusLine } from "../printing/status-line.ts";
import { printFields, printTable } from "../printing/table.ts";
import { print, printable, printJson, printNotice } from "../printing/terminal.ts";

interface Options {
  pool?: string;
  json?: boolean;
}

export async function stats({ pool, json }: Options): Promise<void> {
  const client = openClient();
  if (json) printJson(await client.stats({ pool }));
  else print((await client.statsText({ pool })).trimEnd().split("\n").map(printable).join("\n"));
}

function stateOf(bot: Bot): string {
  const note = bot.drain?.reason ?? bot.unhealthy ?? (bot.coolingUntil && "cooling off");
  return note ? `${bot.state} (${note})` : bot.state;
}

const loadOf = ({ capacity, used, running }: Bot): string =>
  capacity === null ? `${running}/1` : `${used}/${capacity}`;

function printBots(bots: Bot[]): void {
  printTable(bots, {
    BOT: ({ bot }) => bot,
    STATE: stateOf,
    LOAD: loadOf,
    FAILED: ({ recentFailures, recentOutcomes: { length } }) =>
      length > 0 ? `${recentFailures}/${length}` : null,
    VERSION: ({ version }) => version,
    SEEN: ({ lastSeenAt }) => `${formatSpan(lastSeenAt)} ago`,
    DIMENSIONS: ({ dimensions }) =>
      formatPairs(Object.fromEntries(Object.entries(dimensions).filter(([key]) => key !== "id"))),
  });
}

function printBot(bot: Bot): void {
  printFields({
    bot: bot.bot,
    pool: bot.pool,
    state: stateOf(bot),
    drained: bot.drain && `by ${bot.drain.by} at ${bot.drain.at}`,
    "cooling off": bot.coolingUntil && `until ${bot.coolingUntil}. ${bot.coolingReason ?? ""}`.trim(),
    version: bot.version,
    handles: bot.handles.join(" "),
    takes: bot.adminOnly ? "only the admin's own tasks, as it can read the admin token" : null,
    "latest outcomes": bot.recentOutcomes.join(" "),
    role: bot.role,
    load: loadOf(bot),
    resources: Object.entries(bot.resources)
      .map(([name, { used, total }]) => `${name}=${used}/${total}`)
      .join(" "),
    tasks: bot.tasks.join(" "),
    controlling: bot.controlling.join(" "),
    "reserved for": bot.reservedFor,
    dimensions: formatPairs(bot.dimensions),
    "only for": bot.onlyFor.join(" "),
    "last seen": bot.lastSeenAt,
  });
}

interface BotsOptions extends Options, ListOptions {
  state?: BotState;
  coolingOff?: boolean;
  dimension?: Dimensions;
  search?: string;
  sort?: "name" | "failures";
  remove?: boolean;
}

function listBots(options: BotsOptions): Promise<void> {
  const { pool, state, coolingOff, search, sort } = options;
  const dimension = Object.entries(options.dimension ?? {}).flatMap(([key, needs]) =>
    needs.map((need) => joinPair(key, need)),
  );
  const filter = { pool, state, coolingOff, dimension, search, sort };
  const client = openClient();
  return printList("bots", options, (page) => client.listBots({ ...filter, ...page }), printBots);
}

export async function bots(name: string | undefined, options: BotsOptions): Promise<void> {
  if (name === undefined) return listBots(options);
  const { pool, json } = options;
  const client = openClient();
  if (!options.remove) return (json ? printJson : printBot)(await client.getBot(name, { pool }));
  const drained = await client.removeBot(name, { pool });
  if (!json) print(printable(`Removed the bot ${name}.`));
  if (drained) printNotice(drained.warning);
}

function printHolding(bot: Bot): void {
  print(printable(`${bot.bot}  ${bot.state}, with ${plural(bot.running, "running task")}`));
}

export async function drain(
  names: string[],
  options: Options & { reason?: string; wait?: boolean },
): Promise<void> {
  const { pool, reason, json } = options;
  const client = openClient();
  const drainOne = (name: string): Promise<Bot> => client.drainBot(name, { pool, reason });
  if (!options.wait) return forEachNamed(names, json, drainOne, printHolding);

  async function untilEmpty(name: string): Promise<Bot> {
    const status = new StatusLine();
    for (;;) {
      const bot = await client.getBot(name, { pool }).finally(() => status.clear());
      if (bot.running === 0) return bot;
      status.show(
        (elapsed) => `${name} still runs ${plural(bot.running, "task")} after ${elapsed}`,
        String(bot.running),
      );
      await sleep(500);
    }
  }
  // All are drained before any is waited for.
  const drained: string[] = [];
  await forEachNamed(names, false, drainOne, ({ bot }) => drained.push(bot));
  await forEachNamed(drained, json, untilEmpty, printHolding);
}

export async function resume(names: string[], { pool, json }: Options): Promise<void> {
  const client = openClient();
  await forEachNamed(names, json, (name) => client.resumeBot(name, { pool }), printHolding);
}
