// Where a task stands among those that compete with it.
import { queueOfLane } from "../../rules/lane.ts";
import { nextTicket, PRIORITY_STEP, priorityFloor, queueNumber } from "../../rules/queue-number.ts";
import { ownerNameOf, weightOf } from "../policies/fair-share.ts";
import { outranks } from "../policies/rank.ts";
import { reservationsAbove } from "../policies/reservations.ts";
import { SAMPLES_LENGTH, unpackPlacement } from "../records/history.ts";
import { headOf, heads, laneKey, loadHeads } from "../records/lanes.ts";
import { pool, settings } from "../records/pool.ts";
import { samplesKey } from "../records/queue.ts";
import { spend } from "../storage/budget.ts";
import { now } from "../storage/call.ts";
import { count, list } from "../storage/redis.ts";
import type { Position, Reads } from "../wire/reads.ts";

function countBelow(lane: string, number: number): number {
  const head = heads.get(lane)!;
  return head === false || head >= number
    ? 0
    : count("ZCOUNT", laneKey(lane), "-inf", string.format("(%d", number));
}

/** Other owners take turns with the task's own, by weight, for as long as they have tasks of its priority. */
function aheadFairly(lane: string, number: number, rivals: string[]): number {
  const floor = priorityFloor(number);
  const owner = ownerNameOf(lane);
  const others = new LuaMap<string, { lane: string; tasks: number }>();
  let better = 0;
  let own = 0;
  for (const rival of rivals) {
    const name = ownerNameOf(rival);
    const aboveIt = countBelow(rival, floor);
    const beside = countBelow(rival, name === owner ? number : floor + PRIORITY_STEP) - aboveIt;
    better += aboveIt;
    if (name === owner) own += beside;
    else if (beside > 0) others.set(name, { lane: rival, tasks: (others.get(name)?.tasks ?? 0) + beside });
  }
  let turns = 0;
  for (const [name, other] of others) {
    const lead = outranks(other.lane, floor, lane, number) ? 1 : 0;
    turns += Math.min(other.tasks, Math.floor((own * weightOf(name)) / weightOf(owner)) + lead);
  }
  return better + own + turns;
}

function numberFor({ lane, number, priority, front }: Reads["position"][0]): number {
  if (priority !== undefined) {
    const ticket = nextTicket(pool.ticket, now - pool.createdAt);
    return queueNumber(settings.policy, priority, ticket, front ? pool.fronts + 1 : undefined);
  }
  const known = number ?? headOf(lane);
  return known === false ? 0 : known;
}

export function position(input: Reads["position"][0]): Position {
  const { lane, rivals } = input;
  const number = numberFor(input);
  loadHeads(rivals);
  spend(1 + rivals.length / 5);
  const outranking = reservationsAbove(lane, number);
  return {
    ahead:
      settings.policy.order === "fair"
        ? aheadFairly(lane, number, rivals)
        : rivals.reduce((sum, rival) => sum + countBelow(rival, number), 0),
    outranking,
    reservedFor: outranking.map((reservation) => list("ZRANGE", laneKey(reservation.lane), 0, 0)[0]!),
    recent:
      rivals.length === 0
        ? []
        : list("LRANGE", samplesKey(queueOfLane(lane)), 0, SAMPLES_LENGTH - 1).map((packed) =>
            unpackPlacement(packed),
          ),
  };
}
