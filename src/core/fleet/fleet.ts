// A pool's bots, with the live ones indexed by what they have.
import { MultiMap } from "../collections/multimap.ts";
import type { Needs } from "../queues/needs.ts";
import type { Bot } from "./bot.ts";
import { Profile } from "./profile.ts";

export class Fleet {
  readonly bots = new Map<string, Bot>();
  readonly profiles = new Map<string, Profile>();
  liveCount = 0;
  /** Rises whenever a bot may have become able to run a task that no bot could. */
  version = 0;
  /** The profiles that live bots have, by each of their values. */
  readonly #byPair = new MultiMap<string, Profile>();

  profileFor(text: string): Profile {
    return this.profiles.get(text) ?? new Profile(text);
  }

  add(bot: Bot): void {
    this.bots.set(bot.name, bot);
    if (bot.profile.bots++ === 0) this.profiles.set(bot.profile.text, bot.profile);
    if (bot.live) this.#index(bot);
  }

  remove(bot: Bot): void {
    this.bots.delete(bot.name);
    if (--bot.profile.bots === 0) this.profiles.delete(bot.profile.text);
    if (bot.live) this.#unindex(bot);
  }

  setLive(bot: Bot, live: boolean): void {
    bot.live = live;
    if (live) this.#index(bot);
    else this.#unindex(bot);
  }

  /** The live profiles that have a value. */
  profilesWith(pair: string): ReadonlySet<Profile> {
    return this.#byPair.of(pair);
  }

  /** The first live bot that serves these needs and passes the test. Each is tested once. */
  find(needs: Needs, test: (bot: Bot) => boolean): Bot | undefined {
    const passes = (bot: Bot | undefined): boolean =>
      bot?.live === true && needs.areServedBy(bot.profile, bot.name) && test(bot);
    if (needs.names) return needs.names.map((name) => this.bots.get(name)).find(passes);
    const pairs = needs.rarest((pair) => this.#byPair.of(pair).size);
    const profiles =
      pairs.length === 1
        ? this.#byPair.of(pairs[0]!)
        : new Set(pairs.flatMap((pair) => [...this.#byPair.of(pair)]));
    const asksForName = needs.dimensions.id !== undefined;
    for (const profile of profiles) {
      if (!asksForName && !needs.areServedBy(profile, "")) continue;
      for (const bot of profile.liveBots) if (asksForName ? passes(bot) : test(bot)) return bot;
    }
    return undefined;
  }

  #index(bot: Bot): void {
    const { profile } = bot;
    if (profile.liveBots.size === 0) for (const pair of profile.pairs) this.#byPair.add(pair, profile);
    profile.liveBots.add(bot);
    this.liveCount++;
    this.version++;
  }

  #unindex(bot: Bot): void {
    const { profile } = bot;
    profile.liveBots.delete(bot);
    if (profile.liveBots.size === 0) for (const pair of profile.pairs) this.#byPair.remove(pair, profile);
    this.liveCount--;
  }
}
