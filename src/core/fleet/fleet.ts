// A pool's bots, with the live ones indexed by what they have.
import { compareDotted, numbersOf } from "../../protocol/match.ts";
import { MultiMap } from "../collections/multimap.ts";
import { ANY_BOT, type Bound, type Needs } from "../queues/needs.ts";
import type { Bot } from "./bot.ts";
import { Profile } from "./profile.ts";

const MOST_EXTREMES = 1000;

export class Fleet {
  readonly bots = new Map<string, Bot>();
  readonly profiles = new Map<string, Profile>();
  liveCount = 0;
  /** Rises whenever a bot may have become able to run a task that no bot could. */
  version = 0;
  /** The profiles that live bots have, by each of their values. */
  readonly #byPair = new MultiMap<string, Profile>();
  /** The live profile with the highest or lowest number for a key, once that has been asked for. */
  readonly #extremes = new Map<string, Profile | undefined>();
  readonly #onExamined: (profiles: number) => void;

  constructor(onExamined: (profiles: number) => void) {
    this.#onExamined = onExamined;
  }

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

  /** A live bot that serves these needs and passes the test. Each is tested once. */
  find(needs: Needs, test: (bot: Bot) => boolean): Bot | undefined {
    const passes = (bot: Bot | undefined): boolean =>
      bot?.live === true && needs.areServedBy(bot.profile, bot.name) && test(bot);
    if (needs.names) return needs.names.map((name) => this.bots.get(name)).find(passes);
    const { bound } = needs;
    const likeliest = bound && this.#extremeFor(bound);
    if (bound && !bound.isMetBy(likeliest?.has[bound.key])) return undefined;
    const asksForName = needs.dimensions.id !== undefined;
    let examined = 0;
    const findIn = (profile: Profile): Bot | undefined => {
      examined++;
      if (!asksForName && !needs.areServedBy(profile, "")) return undefined;
      for (const bot of profile.liveBots) if (asksForName ? passes(bot) : test(bot)) return bot;
      return undefined;
    };
    let found = likeliest && findIn(likeliest);
    for (const profile of found ? [] : this.#candidatesFor(needs))
      if (profile !== likeliest && (found = findIn(profile))) break;
    this.#onExamined(examined);
    return found;
  }

  #candidatesFor(needs: Needs): Iterable<Profile> {
    const pairs = needs.rarest((pair) => this.#byPair.of(pair).size);
    return pairs.length === 1
      ? this.#byPair.of(pairs[0]!)
      : new Set(pairs.flatMap((pair) => [...this.#byPair.of(pair)]));
  }

  #extremeFor({ key, direction }: Bound): Profile | undefined {
    const name = `${direction} ${key}`;
    if (this.#extremes.has(name)) return this.#extremes.get(name);
    const profiles = this.#byPair.of(ANY_BOT);
    let extreme: { profile: Profile; number: number[] } | undefined;
    for (const profile of profiles) {
      for (const number of profile.has[key] ? numbersOf(profile.has[key]) : [])
        if (!extreme || compareDotted(number, extreme.number) * direction > 0) extreme = { profile, number };
    }
    this.#onExamined(profiles.size);
    if (this.#extremes.size === MOST_EXTREMES) this.#extremes.clear();
    this.#extremes.set(name, extreme?.profile);
    return extreme?.profile;
  }

  #index(bot: Bot): void {
    const { profile } = bot;
    if (profile.liveBots.size === 0) {
      for (const pair of profile.pairs) this.#byPair.add(pair, profile);
      this.#extremes.clear();
    }
    profile.liveBots.add(bot);
    this.liveCount++;
    this.version++;
  }

  #unindex(bot: Bot): void {
    const { profile } = bot;
    profile.liveBots.delete(bot);
    if (profile.liveBots.size === 0) {
      for (const pair of profile.pairs) this.#byPair.remove(pair, profile);
      this.#extremes.clear();
    }
    this.liveCount--;
  }
}
