// How much work there is for a kind of bot, for an autoscaler.
import type { Backlog, BacklogQuery } from "../../protocol/index.ts";
import { couldEverFit } from "../../rules/capacity.ts";
import { roleAllows } from "../../rules/control.ts";
import { groupsOfBot } from "../../rules/groups.ts";
import { serves } from "../../rules/profile.ts";
import { bare } from "../digest.ts";
import type { Lane } from "../mirror/types.ts";
import { noSuchBot } from "../operations/bots.ts";
import type { Pool } from "../pool.ts";
import type { Scheduler } from "../scheduler.ts";
import { toAmount } from "../units.ts";
import { countQueues, sizesOfLanes } from "./counts.ts";
import { startableCost } from "./demand.ts";
import { eachQueue } from "./queues.ts";

/** The running tasks of some queues, and the queued tasks of some lanes. */
interface Part {
  queues: string[];
  lanes: Lane[];
}

type Work = Record<"queued" | "queuedCost" | "running" | "runningCost", number>;

/** A part that has this many more queues and lanes than the rest is counted by taking the rest from the totals. */
const FAR_MORE = 2000;

const sizeOf = ({ queues, lanes }: Part): number => queues.length + lanes.length;

async function workIn(pool: Pool, { queues, lanes }: Part): Promise<Work> {
  const [counts, sizes] = await Promise.all([countQueues(pool, queues, false), sizesOfLanes(pool, lanes)]);
  return {
    queued: sizes.reduce((sum, size) => sum + size, 0),
    queuedCost: sizes.reduce((sum, size, at) => sum + size * lanes[at]!.traits.cost, 0),
    running: counts.reduce((sum, queue) => sum + queue.running, 0),
    runningCost: counts.reduce((sum, queue) => sum + queue.used, 0),
  };
}

/** Tasks may move between the reads, so a difference is kept from going below zero. */
async function workOutside(pool: Pool, part: Part): Promise<Work> {
  const [all, inside] = await Promise.all([pool.channel.read("totals", { deepest: 1 }), workIn(pool, part)]);
  return {
    queued: Math.max(all.tasks.queued - inside.queued, 0),
    queuedCost: Math.max(all.queuedCost - inside.queuedCost, 0),
    running: Math.max(all.tasks.running - inside.running, 0),
    runningCost: Math.max(all.runningCost - inside.runningCost, 0),
  };
}

export async function backlog(scheduler: Scheduler, query: BacklogQuery): Promise<Backlog> {
  const pool = await scheduler.syncedPool(query.pool);
  const { mirror } = pool;
  const bot = query.bot === undefined ? undefined : mirror.bots.get(query.bot);
  if (query.bot !== undefined && !bot) throw noSuchBot(pool, query.bot);
  const profile = bot?.kind.profile ?? { has: bare(query.dimensions ?? {}), onlyFor: query.onlyFor ?? [] };
  const name = bot?.name ?? profile.has.id?.[0] ?? "";
  const suits = ({ queue, traits }: Lane): boolean => {
    if (!bot) return !traits.runsOnControl;
    return (
      roleAllows(bot, mirror.askOf(queue, traits)) && couldEverFit(mirror.policy, bot.capacity, traits.cost)
    );
  };

  const own: Part = { queues: [], lanes: [] };
  const rest: Part = { queues: [], lanes: [] };
  await eachQueue(pool, (queue) => {
    const isServed = serves(queue.needs, profile, name);
    (isServed ? own : rest).queues.push(queue.hash);
    for (const lane of queue.lanes) (isServed && suits(lane) ? own : rest).lanes.push(lane);
  });
  const work = await (sizeOf(own) > FAR_MORE + sizeOf(rest) ? workOutside(pool, rest) : workIn(pool, own));
  await pool.follower.catchUp();
  const groups = groupsOfBot(mirror.policy, profile.has, name);
  const startable = await startableCost(pool, own.lanes, work.queuedCost, () => groups);
  return { queued: work.queued, running: work.running, demand: toAmount(work.runningCost + startable) };
}
