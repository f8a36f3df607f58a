// A group's usage is the load of its bots, or of its queues. When the groups change, usage starts from
// zero, and each bot and queue adds its load again as it is next touched or swept.
import { groupsOfBot, groupsOfTask } from "../../rules/groups.ts";
import type { Load } from "../../rules/policy.ts";
import type { Profile } from "../../rules/profile.ts";
import { type Bot, profiles, saveBot } from "../records/bot.ts";
import { CHANGE, logChange } from "../records/changes.ts";
import { pool, settings } from "../records/pool.ts";
import { needsOf, type Queue, queues } from "../records/queue.ts";
import { find, save } from "../storage/table.ts";

const parsedProfiles = new LuaMap<string, Profile>();

export function parseProfile(digest: string, json: () => string): Profile {
  let profile = parsedProfiles.get(digest);
  if (profile === undefined) {
    profile = cjson.decode(json()) as Profile;
    parsedProfiles.set(digest, profile);
  }
  return profile;
}

function addUsage(groups: number[], running: number, used: number): void {
  if (running === 0) return;
  for (const group of groups) {
    const usage = pool.gates.usage[group]!;
    usage.running += running;
    usage.used += used;
    logChange(CHANGE.gates, "");
  }
}

/** Puts a bot in the groups that its present dimensions match, and moves its load there. */
export function regroupBot(bot: Bot): void {
  if (bot.groupsRevision === pool.groupsRevision) addUsage(bot.groups, -bot.running, -bot.used);
  bot.groupsRevision = pool.groupsRevision;
  const before = bot.groups.length;
  bot.groups = [];
  if (settings.policy.groups.length > 0) {
    const { has } = parseProfile(bot.kind, () => find(profiles, bot.name)!);
    bot.groups = groupsOfBot(settings.policy, has, bot.name);
    addUsage(bot.groups, bot.running, bot.used);
  }
  if (before + bot.groups.length > 0) logChange(CHANGE.bot, bot.name);
  saveBot(bot);
}

export function enrolBot(bot: Bot): void {
  if (bot.groupsRevision !== pool.groupsRevision) regroupBot(bot);
}

export function enrolQueue(queue: Queue): void {
  if (queue.groupsRevision === pool.groupsRevision) return;
  queue.groupsRevision = pool.groupsRevision;
  queue.groups = settings.policy.groups.length > 0 ? groupsOfTask(settings.policy, needsOf(queue.hash)!) : [];
  addUsage(queue.groups, queue.running, queue.used);
  save(queues, queue.hash, queue);
}

/** Call it before the attempt is added to, or taken from, the load of its bot and its queue. */
export function countInGroups(bot: Bot, queue: Queue, change: Load): void {
  enrolBot(bot);
  enrolQueue(queue);
  addUsage(bot.groups, change.running, change.used);
  addUsage(queue.groups, change.running, change.used);
}
