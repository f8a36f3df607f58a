// How much of the queued cost more bots could start, given the caps of groups.
import { couldEverFit } from "../../rules/capacity.ts";
import { groupsOfBot } from "../../rules/groups.ts";
import type { Load, Policy } from "../../rules/policy.ts";
import { survey } from "../mirror/survey.ts";
import type { Lane } from "../mirror/types.ts";
import type { Pool } from "../pool.ts";
import { sizesOfLanes } from "./counts.ts";

const STEP = 1000;

/** The tasks of a lane, and the groups that each would count in. */
interface Want {
  lane: Lane;
  cost: number;
  groups: number[];
}

/** How many more such tasks their groups have room for. */
function roomFor({ cost, groups }: Want, policy: Policy, usage: Load[]): number {
  let room = Infinity;
  for (const index of groups) {
    const { maxRunning = Infinity, budget = Infinity } = policy.groups[index]!;
    const { running, used } = usage[index]!;
    const alone = used === 0 && couldEverFit(policy, budget, cost) ? 1 : 0;
    room = Math.min(room, maxRunning - running, Math.max(Math.floor((budget - used) / cost), alone));
  }
  return Math.max(room, 0);
}

/** `queuedCost` is that of the lanes. Each task would run on a new bot in the groups that `botGroups` gives. */
export async function startableCost(
  pool: Pool,
  lanes: Iterable<Lane>,
  queuedCost: number,
  botGroups: (lane: Lane) => number[],
): Promise<number> {
  const { mirror } = pool;
  const { policy } = mirror;
  if (policy.paused) return 0;
  if (policy.groups.every(({ maxRunning, budget }) => (maxRunning ?? budget) === undefined))
    return queuedCost;

  const usage = mirror.gates.usage.map((load) => ({ ...load }));
  const wants = Array.from(lanes, (lane): Want => {
    const { cost, groups } = mirror.askOf(lane.queue, lane.traits);
    return { lane, cost, groups: [...groups, ...botGroups(lane)] };
  }).sort((left, right) => left.lane.head - right.lane.head);
  let total = 0;
  for (let from = 0; from < wants.length; from += STEP) {
    // Once a group is full, the sizes of its lanes need not be read.
    const open = wants.slice(from, from + STEP).filter((want) => roomFor(want, policy, usage) > 0);
    const sizes = await sizesOfLanes(
      pool,
      open.map(({ lane }) => lane),
    );
    open.forEach((want, at) => {
      const count = Math.min(sizes[at]!, roomFor(want, policy, usage));
      for (const index of want.groups) {
        usage[index]!.running += count;
        usage[index]!.used += count * want.cost;
      }
      total += count * want.cost;
    });
  }
  return total;
}

/** For a whole pool, where a new bot is taken to be like the least confined of those that match. */
export function startableInPool(pool: Pool, queuedCost: number): Promise<number> {
  const { mirror } = pool;
  return startableCost(pool, mirror.lanes.values(), queuedCost, ({ queue, traits }) => {
    let fewest: number[] | undefined;
    for (const { sample } of survey(mirror, queue, mirror.askOf(queue, traits))) {
      if (!fewest || sample.groups.length < fewest.length) fewest = sample.groups;
    }
    return fewest ?? groupsOfBot(mirror.policy, queue.needs, "");
  });
}
