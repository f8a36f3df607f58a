// How much work there is for a kind of bot, for an autoscaler.
import type { Backlog, BacklogQuery } from "../../protocol/index.ts";
import { roleAllows } from "../../rules/control.ts";
import { couldEverFit } from "../../rules/capacity.ts";
import { groupsOfBot } from "../../rules/groups.ts";
import type { Load } from "../../rules/policy.ts";
import { serves } from "../../rules/profile.ts";
import { bare } from "../digest.ts";
import type { Mirror } from "../mirror/mirror.ts";
import { survey } from "../mirror/survey.ts";
import type { Lane } from "../mirror/types.ts";
import { noSuchBot } from "../operations/bots.ts";
import type { Pool } from "../pool.ts";
import type { Scheduler } from "../scheduler.ts";
import { toAmount } from "../units.ts";
import { countQueues } from "./queues.ts";
import { readAll } from "./read-all.ts";

/** How many more tasks of a cost a group has room for. */
function roomInGroup({ policy }: Mirror, index: number, { running, used }: Load, cost: number): number {
  const { maxRunning = Infinity, budget = Infinity } = policy.groups[index]!;
  const alone = used === 0 && couldEverFit(policy, budget, cost) ? 1 : 0;
  return Math.max(Math.min(maxRunning - running, Math.max(Math.floor((budget - used) / cost), alone)), 0);
}

const sizesOf = ({ channel }: Pool, lanes: Lane[]): Promise<number[]> =>
  readAll(
    lanes.map((lane) => lane.id),
    (some) => channel.read("laneSizes", { lanes: some }),
  );

/** The queued cost that would start if there were bots enough, each in the groups that `botGroups` gives. */
function startableCost(
  mirror: Mirror,
  lanes: Lane[],
  sizes: number[],
  botGroups: (lane: Lane) => number[],
): number {
  if (mirror.policy.paused) return 0;
  const usage = mirror.gates.usage.map((load) => ({ ...load }));
  let total = 0;
  lanes.forEach((lane, at) => {
    const { cost, groups } = mirror.askOf(lane.queue, lane.traits);
    const all = [...groups, ...botGroups(lane)];
    const count = Math.min(
      sizes[at]!,
      ...all.map((index) => roomInGroup(mirror, index, usage[index]!, cost)),
    );
    for (const index of all) {
      usage[index]!.running += count;
      usage[index]!.used += count * cost;
    }
    total += count * cost;
  });
  return total;
}

const byHead = (left: Lane, right: Lane): number => left.head - right.head;

/** The same for a whole pool, where a new bot is taken to be like the least confined of those that match. */
export async function startableInPool(pool: Pool, queuedCost: number): Promise<number> {
  const { mirror } = pool;
  const capped = mirror.policy.groups.some(({ maxRunning, budget }) => (maxRunning ?? budget) !== undefined);
  if (!capped) return mirror.policy.paused ? 0 : queuedCost;
  const lanes = [...mirror.lanes.values()].sort(byHead);
  return startableCost(mirror, lanes, await sizesOf(pool, lanes), ({ queue, traits }) => {
    let fewest: number[] | undefined;
    for (const { sample } of survey(mirror, queue, mirror.askOf(queue, traits))) {
      if (!fewest || sample.groups.length < fewest.length) fewest = sample.groups;
    }
    return fewest ?? groupsOfBot(mirror.policy, queue.needs, "");
  });
}

export async function backlog(scheduler: Scheduler, query: BacklogQuery): Promise<Backlog> {
  const pool = await scheduler.syncedPool(query.pool);
  const { mirror } = pool;
  const bot = query.bot === undefined ? undefined : mirror.bots.get(query.bot);
  if (query.bot !== undefined && !bot) throw noSuchBot(pool, query.bot);
  const profile = bot?.kind.profile ?? { has: bare(query.dimensions ?? {}), onlyFor: query.onlyFor ?? [] };
  const name = bot?.name ?? profile.has.id?.[0] ?? "";

  const queues = [...mirror.matching.queues.values()].filter((queue) => serves(queue.needs, profile, name));
  const suits = ({ queue, traits }: Lane): boolean => {
    if (!bot) return !traits.runsOnControl;
    return (
      roleAllows(bot, mirror.askOf(queue, traits)) && couldEverFit(mirror.policy, bot.capacity, traits.cost)
    );
  };
  const lanes = queues.flatMap((queue) => [...queue.lanes].filter(suits)).sort(byHead);
  const [counts, sizes] = await Promise.all([
    countQueues(
      pool,
      queues.map((queue) => queue.hash),
      false,
    ),
    sizesOf(pool, lanes),
  ]);
  const groups = groupsOfBot(mirror.policy, profile.has, name);
  const runningCost = counts.reduce((sum, queue) => sum + queue.used, 0);
  return {
    queued: sizes.reduce((sum, size) => sum + size, 0),
    running: counts.reduce((sum, queue) => sum + queue.running, 0),
    demand: toAmount(runningCost + startableCost(mirror, lanes, sizes, () => groups)),
  };
}
