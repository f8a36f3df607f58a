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
import { Room } from "./room.ts";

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

const byPlacement = ({ settings }: Pool, room: number): number =>
  settings.placement === "spread" ? -room : room;

/** Lower is better. A bot has no larger a share of its capacity left than of its scarcest resource. */
export function roomRank(pool: Pool, bot: Bot): number {
  let { room } = bot;
  if (bot.resourcesUsed && bot.capacity !== undefined) {
    for (const [name, used] of bot.resourcesUsed)
      room = Math.min(room, bot.capacity * (1 - used / (bot.profile.offers.get(name)?.total || used)));
  }
  return byPlacement(pool, room);
}

/** A task that takes resources goes by how many like it the bot has room for. */
function roomRankFor(pool: Pool, bot: Bot, ask: Ask): number {
  if (!ask.options.resources) return roomRank(pool, bot);
  const room = new Room(pool, bot);
  return byPlacement(pool, room.countOf(room.portionFor(ask, bot)));
}

/** Compared in order. */
function rankOf(pool: Pool, ask: Ask, wishes: Needs[], { bot, profile, arrival }: Candidate): number[] {
  const isAway = Number(arrival === Infinity);
  const met = wishes.findIndex((wish) => wish.isMetBy(profile.has, bot.name));
  const wish = met < 0 ? wishes.length : met;
  // A task that fits no waiting bot goes to the largest.
  if (pool.policies.capacity.isOversize(bot, ask))
    return [isAway, 1, -bot.room, wish, profile.versatility, arrival];
  return [isAway, 0, wish, roomRankFor(pool, bot, ask), profile.versatility, arrival];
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
