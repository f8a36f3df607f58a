// How many queued tasks go before one, among those that compete for its bots.
import type { Sliced } from "../collections/sliced.ts";
import type { Bot } from "../fleet/bot.ts";
import type { Account } from "../policies/fair-share.ts";
import type { Pool } from "../pool.ts";
import { type Ask, compareNumbers, compareRanks, type Lane } from "../queues/lane.ts";
import { priorityOf } from "../queues/queue-number.ts";

const MOST_RIVALS = 2000;

/** The lanes of its own queue, and of others that one of its bots serves, that may have a task before it. */
export function* rivalsOf(pool: Pool, ask: Ask): Sliced<Lane[]> {
  const isFair = pool.settings.order === "fair";
  const mayLead = (lane: Lane): boolean =>
    isFair ? priorityOf(lane.number) <= priorityOf(ask.number) : compareNumbers(lane, ask) < 0;
  const bots = new Set<Bot>();
  pool.fleet.find(ask.queue.needs, (bot) => !bots.add(bot));
  const isShared = ({ queue: { needs } }: Lane): boolean =>
    bots.size < 100
      ? [...bots].some(({ profile, name }) => needs.areServedBy(profile, name))
      : pool.fleet.find(needs, (bot) => bots.has(bot)) !== undefined;

  const rivals = [...ask.queue.lanes.values()].filter(mayLead);
  let queues = 0;
  for (const queue of bots.size === 0 ? [] : pool.queues.all()) {
    const lanes = queue === ask.queue || queue.queued === 0 ? [] : [...queue.lanes.values()].filter(mayLead);
    if (lanes.length === 0) continue;
    if (isShared(lanes[0]!)) {
      for (const lane of lanes) rivals.push(lane);
      if (++queues === MOST_RIVALS) break;
    }
    yield;
  }
  return rivals;
}

const countBefore = ({ tasks }: Lane, ask: Ask): number =>
  tasks.countWhile((task) => compareNumbers(task, ask) < 0);

/** Other owners take turns with the task's own, by weight, for as long as they have tasks of its priority. */
function aheadFairly({ policies: { fairShare } }: Pool, ask: Ask, rivals: Lane[]): number {
  const priority = priorityOf(ask.number);
  const others = new Map<Account, number>();
  let [better, own] = [0, 0];
  for (const lane of rivals) {
    const above = lane.tasks.countWhile(({ number }) => priorityOf(number) < priority);
    const owner = lane.owner as Account;
    better += above;
    if (owner === ask.owner) own += countBefore(lane, ask) - above;
    else
      others.set(
        owner,
        (others.get(owner) ?? 0) +
          lane.tasks.countWhile(({ number }) => priorityOf(number) <= priority) -
          above,
      );
  }
  let turns = 0;
  for (const [owner, tasks] of others) {
    const lead = compareRanks({ ...ask, owner, ticket: -1 }, ask) < 0 ? 1 : 0;
    turns += Math.min(
      tasks,
      Math.floor((own * fairShare.weightOf(owner)) / fairShare.weightOf(ask.owner as Account)) + lead,
    );
  }
  return better + own + turns;
}

export function countAhead(pool: Pool, ask: Ask, rivals: Lane[]): number {
  if (pool.settings.order === "fair") return aheadFairly(pool, ask, rivals);
  return rivals.reduce((sum, lane) => sum + countBefore(lane, ask), 0);
}
