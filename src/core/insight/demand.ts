// How much work there is that more bots could do, for an autoscaler.
import type { Backlog, BacklogQuery } from "../../protocol/index.ts";
import type { Sliced } from "../collections/sliced.ts";
import { Profile } from "../fleet/profile.ts";
import { botOrRefuse } from "../fleet/registration.ts";
import { couldEverFit } from "../policies/capacity.ts";
import type { Group } from "../policies/groups.ts";
import type { Pool } from "../pool.ts";
import { compareNumbers, type Lane } from "../queues/lane.ts";
import { toAmount } from "../units.ts";

const costOf = (lanes: Lane[]): number => lanes.reduce((sum, { cost, tasks }) => sum + cost * tasks.size, 0);

const hasCaps = ({ policies }: Pool): boolean =>
  policies.groups.all.some(({ maxRunning, budget }) => maxRunning !== Infinity || budget !== undefined);

/** The queued cost that no pause or group holds back, if each task ran on a new bot in the groups of `botGroups`. */
function* startableCost(pool: Pool, lanes: Lane[], botGroups: (lane: Lane) => Group[]): Sliced<number> {
  if (pool.settings.paused) return 0;
  if (!hasCaps(pool)) return costOf(lanes);
  const { groups } = pool.policies;
  const onPaper = new Map(groups.all.map((group) => [group, { ...group }]));
  let total = 0;
  for (const lane of lanes.sort(compareNumbers)) {
    const { cost } = lane;
    const own = [...groups.ofQueue(lane.queue), ...botGroups(lane)].flatMap(
      (group) => onPaper.get(group) ?? [],
    );
    let count = lane.tasks.size;
    for (const { maxRunning, budget = Infinity, running, used } of own) {
      const alone = used === 0 && couldEverFit(pool.rules, budget, cost) ? 1 : 0;
      count = Math.max(
        Math.min(count, maxRunning - running, Math.max(Math.floor((budget - used) / cost), alone)),
        0,
      );
    }
    for (const group of own) {
      group.running += count;
      group.used += count * cost;
    }
    total += count * cost;
    yield;
  }
  return total;
}

/** For a whole pool, where a new bot is taken to be like the least confined of those that match. */
export function* poolDemand(pool: Pool): Sliced<number> {
  const { queues, fleet, policies, settings } = pool;
  if (!hasCaps(pool)) return toAmount(queues.runningCost + (settings.paused ? 0 : queues.queuedCost));
  const { groups } = policies;
  const lanes = queues.all().flatMap((queue) => [...queue.lanes.values()]);
  const known = new Map<Lane["queue"], Group[]>();
  const startable = yield* startableCost(pool, lanes, ({ queue }) => {
    let fewest = known.get(queue);
    if (fewest) return fewest;
    fleet.find(queue.needs, (bot) => {
      if (!fewest || groups.ofBot(bot).length < fewest.length) fewest = groups.ofBot(bot);
      return fewest.length === 0;
    });
    known.set(queue, (fewest ??= groups.meeting({ has: queue.needs.dimensions }, "")));
    return fewest;
  });
  return toAmount(queues.runningCost + startable);
}

export function* backlog(pool: Pool, query: BacklogQuery): Sliced<Backlog> {
  const bot = query.bot === undefined ? undefined : botOrRefuse(pool, query.bot);
  const profile =
    bot?.profile ??
    new Profile(JSON.stringify({ has: query.dimensions ?? {}, onlyFor: query.onlyFor ?? [] }));
  const name = bot?.name ?? profile.has.id?.[0] ?? "";
  const suits = (lane: Lane): boolean =>
    bot ? !pool.policies.rulesOut(bot, lane) : !lane.options.runsOnControl;

  const lanes: Lane[] = [];
  let [queued, running, runningCost] = [0, 0, 0];
  for (const [at, queue] of pool.queues.all().entries()) {
    if (at % 100 === 99) yield;
    if (!queue.isActive || !queue.needs.areServedBy(profile, name)) continue;
    running += queue.running;
    runningCost += queue.used;
    for (const lane of queue.lanes.values()) if (suits(lane) && lanes.push(lane)) queued += lane.tasks.size;
  }
  const groups = pool.policies.groups.meeting(profile, name);
  return {
    queued,
    running,
    demand: toAmount(runningCost + (yield* startableCost(pool, lanes, () => groups))),
  };
}
