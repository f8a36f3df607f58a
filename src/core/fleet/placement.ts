// Which of several bots that may start a task should get it. Dispatch and dry runs both rank by this.
import type { Dimensions } from "../../protocol/index.ts";
import { compareText } from "../collections/sorted-list.ts";
import { asPlainData } from "../digest.ts";
import type { Pool } from "../pool.ts";
import type { Ask } from "../queues/lane.ts";
import { Needs } from "../queues/needs.ts";
import type { TaskOptions } from "../tasks/task.ts";
import type { Bot } from "./bot.ts";
import type { Profile } from "./profile.ts";

/** A bot, with when its poll was parked. One that is not waiting has Infinity. */
export interface Candidate {
  bot: Bot;
  profile: Profile;
  arrival: number;
}

/** After its own wishes, a task prefers a bot that has all of its caches, and then one that has any. */
export function wishesOf({ prefer, caches }: TaskOptions): Needs[] {
  const wishes = prefer ? (JSON.parse(prefer.wishes) as Dimensions[]) : [];
  const names = Object.keys(caches ?? {});
  if (names.length > 0) wishes.push({ cache: names });
  if (names.length > 1) wishes.push({ cache: [names.join("|")] });
  return wishes.map((wish) => new Needs(asPlainData(wish)));
}

/** Lower is better. */
export const roomRank = ({ settings }: Pool, room: number): number =>
  settings.placement === "spread" ? -room : room;

/** Compared in order. */
function rankOf(pool: Pool, ask: Ask, wishes: Needs[], { bot, profile, arrival }: Candidate): number[] {
  const isAway = Number(arrival === Infinity);
  const met = wishes.findIndex((wish) => wish.isMetBy(profile.has, bot.name));
  const wish = met < 0 ? wishes.length : met;
  // A task that fits no waiting bot goes to the largest.
  if (pool.policies.capacity.isOversize(bot, ask)) return [isAway, 1, -bot.room, wish, arrival];
  return [isAway, 0, wish, roomRank(pool, bot.room), arrival];
}

export function bestFirst<T extends Candidate>(pool: Pool, ask: Ask, wishes: Needs[], candidates: T[]): T[] {
  if (candidates.length < 2) return candidates;
  return candidates
    .map((candidate) => ({ candidate, rank: rankOf(pool, ask, wishes, candidate) }))
    .sort((left, right) => {
      const at = left.rank.findIndex((part, place) => part !== right.rank[place]);
      return at < 0
        ? compareText(left.candidate.bot.name, right.candidate.bot.name)
        : left.rank[at]! - right.rank[at]!;
    })
    .map(({ candidate }) => candidate);
}
