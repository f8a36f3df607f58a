// How much work there is that more bots could do, for an autoscaler.
import type { Backlog, BacklogQuery } from "../../protocol/index.ts";
import { addTo } from "../collections/amounts.ts";
import type { Sliced } from "../collections/sliced.ts";
import type { Bot } from "../fleet/bot.ts";
import { Profile } from "../fleet/profile.ts";
import { botOrRefuse } from "../fleet/registration.ts";
import { couldEverFit } from "../policies/capacity.ts";
import type { Group } from "../policies/groups.ts";
import { takenOf } from "../policies/resources.ts";
import type { Pool } from "../pool.ts";
import { compareNumbers, type Lane } from "../queues/lane.ts";
import type { Queue } from "../queues/queue.ts";
import { toAmount } from "../units.ts";
import { describeAmounts } from "./resources.ts";

/** What some tasks take: on bots like this one, if there is one. */
class Demand {
  cost = 0;
  readonly resources = new Map<string, number>();
  readonly #bot: Bot | undefined;

  constructor(bot?: Bot) {
    this.#bot = bot;
  }

  /** The capacity of as many such bots as it takes to have enough of every resource. */
  get capacity(): number {
    const { capacity, profile } = this.#bot ?? {};
    let most = this.cost;
    for (const [name, amount] of capacity === undefined ? [] : this.resources)
      most = Math.max(most, Math.ceil((amount * capacity!) / (profile!.offers.get(name)?.total || Infinity)));
    return most;
  }

  addRunning({ used, resourcesUsed }: Queue): void {
    this.cost += used;
    if (resourcesUsed) addTo(this.resources, [...resourcesUsed], 1);
  }

  addQueued({ cost, options: { resources } }: Lane, count: number): void {
    this.cost += cost * count;
    for (const [name, amount] of resources ?? [])
      addTo(this.resources, [[name, takenOf(this.#bot?.profile.offers.get(name), amount)]], count);
  }
}

const hasCaps = ({ policies }: Pool): boolean =>
  policies.groups.all.some(({ maxRunning, budget }) => maxRunning !== Infinity || budget !== undefined);

/** Adds the queued tasks that no pause or group holds back, if each task ran on a new bot in the groups of `botGroups`. */
function* addStartable(
  pool: Pool,
  demand: Demand,
  lanes: Lane[],
  botGroups: (lane: Lane) => Group[],
): Sliced<void> {
  if (pool.settings.paused) return;
  if (!hasCaps(pool)) return lanes.forEach((lane) => demand.addQueued(lane, lane.tasks.size));
  const { groups } = pool.policies;
  const onPaper = new Map(groups.all.map((group) => [group, { ...group }]));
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
    demand.addQueued(lane, count);
    yield;
  }
}

/** For a whole pool, where a new bot is taken to be like the least confined of those that match. */
export function* poolDemand(pool: Pool): Sliced<Demand> {
  const { queues, fleet, policies } = pool;
  const { groups } = policies;
  const demand = new Demand();
  const lanes: Lane[] = [];
  for (const [at, queue] of queues.all().entries()) {
    demand.addRunning(queue);
    for (const lane of queue.lanes.values()) lanes.push(lane);
    if (at % 1000 === 999) yield;
  }
  const known = new Map<Queue, Group[]>();
  yield* addStartable(pool, demand, lanes, ({ queue }) => {
    let fewest = known.get(queue);
    if (fewest) return fewest;
    fleet.find(queue.needs, (bot) => {
      if (!fewest || groups.ofBot(bot).length < fewest.length) fewest = groups.ofBot(bot);
      return fewest.length === 0;
    });
    known.set(queue, (fewest ??= groups.meeting({ has: queue.needs.dimensions }, "")));
    return fewest;
  });
  return demand;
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
  const demand = new Demand(bot);
  let [queued, running] = [0, 0];
  for (const [at, queue] of pool.queues.all().entries()) {
    if (at % 100 === 99) yield;
    if (!queue.isActive || !queue.needs.areServedBy(profile, name)) continue;
    running += queue.running;
    demand.addRunning(queue);
    for (const lane of queue.lanes.values()) if (suits(lane) && lanes.push(lane)) queued += lane.tasks.size;
  }
  const groups = pool.policies.groups.meeting(profile, name);
  yield* addStartable(pool, demand, lanes, () => groups);
  const resources = demand.resources.size > 0 ? describeAmounts(demand.resources) : undefined;
  return { queued, running, demand: toAmount(demand.capacity), resources };
}
