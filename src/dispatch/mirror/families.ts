// Groups kinds of bot by the topics that tasks ask about, so that a value that nobody asks for, such as a
// hostname, costs nothing. A family splits when a new topic tells its kinds apart.
import type { Dimensions } from "../../rules/match.ts";
import type { Profile } from "../../rules/profile.ts";
import { bare, digestOf } from "../digest.ts";
import { entryOf, MultiMap } from "../multimap.ts";
import { keyOfTopic, topicsOfBot, topicsOfNeeds, valuesWithin } from "./topics.ts";
import type { Bot, Family, Kind } from "./types.ts";

/** A topic that no queue asks about is kept for a while, since it may well come up again. */
const IDLE_MS = 600_000;
const MOST_IDLE = 200;

export interface FamilyListener {
  added(family: Family): void;
  removed(family: Family): void;
}

/** Counts a live bot in, or out. */
function enrol(family: Family, bot: Bot, change: 1 | -1): void {
  family.liveBots += change;
  if (change === 1) family.cohorts.add(bot.cohort, bot);
  else family.cohorts.remove(bot.cohort, bot);
}

export class Families {
  /** Hears of each kind that has changed its family. */
  onMove?: (kind: Kind) => void;
  readonly #byDigest = new Map<string, Family>();
  readonly #kindsByTopic = new MultiMap<string, Kind>();
  /** Each topic that tells kinds apart, with how often queues ask about it. */
  readonly #topics = new Map<string, number>();
  /** Those that none asks about, with when they last came up, oldest first. */
  readonly #idleSince = new Map<string, number>();
  readonly #listener: FamilyListener;

  constructor(listener: FamilyListener) {
    this.#listener = listener;
  }

  all(): Iterable<Family> {
    return this.#byDigest.values();
  }

  addKind(digest: string, text: string): Kind {
    const { has, onlyFor } = JSON.parse(text) as Profile;
    const profile = { has: bare(has), onlyFor };
    const family = this.#familyFor(profile);
    const kind: Kind = { digest, text, profile, family, liveBots: new Set(), users: 0 };
    family.kinds++;
    for (const topic of topicsOfBot(has)) this.#kindsByTopic.add(topic, kind);
    return kind;
  }

  removeKind(kind: Kind): void {
    for (const topic of topicsOfBot(kind.profile.has)) this.#kindsByTopic.remove(topic, kind);
    this.#leave(kind.family);
  }

  addLiveBot(bot: Bot): void {
    bot.kind.liveBots.add(bot);
    enrol(bot.kind.family, bot, 1);
  }

  removeLiveBot(bot: Bot): void {
    bot.kind.liveBots.delete(bot);
    enrol(bot.kind.family, bot, -1);
  }

  /** From now until `release`, all kinds of a family meet each of these needs alike. */
  hold(needs: Dimensions): void {
    const topics = topicsOfNeeds(needs);
    const fresh = topics.filter((topic) => !this.#topics.has(topic));
    for (const topic of topics) {
      this.#topics.set(topic, (this.#topics.get(topic) ?? 0) + 1);
      this.#idleSince.delete(topic);
    }
    if (fresh.length > 0) this.#regroup(fresh);
  }

  release(needs: Dimensions): void {
    for (const topic of topicsOfNeeds(needs)) {
      const holds = this.#topics.get(topic)! - 1;
      this.#topics.set(topic, holds);
      if (holds > 0) continue;
      if (this.#kindsByTopic.has(topic)) this.#idleSince.set(topic, performance.now());
      else this.#topics.delete(topic);
    }
  }

  /** The same, but only until the mirror or its kinds next change. */
  tellApartBy(needs: Dimensions): void {
    this.hold(needs);
    this.release(needs);
  }

  /** Joins the families that only idle topics keep apart. */
  forgetIdleTopics(): void {
    if (this.#idleSince.size === 0) return;
    const cutoff = performance.now() - IDLE_MS;
    const forgotten: string[] = [];
    for (const [topic, since] of this.#idleSince) {
      if (since > cutoff && this.#idleSince.size <= MOST_IDLE) break;
      this.#idleSince.delete(topic);
      this.#topics.delete(topic);
      forgotten.push(topic);
    }
    if (forgotten.length > 0) this.#regroup(forgotten);
  }

  #regroup(changed: string[]): void {
    const changedKeys = new MultiMap<Kind, string>();
    for (const topic of changed) {
      const key = keyOfTopic(topic);
      for (const kind of this.#kindsByTopic.of(topic)) changedKeys.add(kind, key);
    }
    // Kinds that leave the same family for the same cause go to the same one.
    const destinations = new Map<string, Family>();
    for (const [kind, keys] of changedKeys) {
      const { has } = kind.profile;
      const values = Array.from(keys, (key) => [key, valuesWithin(this.#topics, key, has[key]!)]);
      const cause = kind.family.digest + JSON.stringify(values);
      const family = entryOf(destinations, cause, () => this.#familyFor(kind.profile));
      this.#move(kind, family);
    }
  }

  #move(kind: Kind, family: Family): void {
    const before = kind.family;
    if (family === before) return;
    kind.family = family;
    family.kinds++;
    for (const bot of kind.liveBots) {
      enrol(before, bot, -1);
      enrol(family, bot, 1);
    }
    this.#leave(before);
    this.onMove?.(kind);
  }

  #familyFor({ has: all, onlyFor }: Profile): Family {
    const has = bare<string[]>({});
    for (const key in all) {
      const values = valuesWithin(this.#topics, key, all[key]!);
      if (values.length > 0) has[key] = values;
    }
    const profile = { has, onlyFor };
    const digest = digestOf(JSON.stringify(profile));
    let family = this.#byDigest.get(digest);
    if (!family) {
      family = {
        digest,
        profile,
        kinds: 0,
        lanes: new Set(),
        personalLanes: new Set(),
        cohorts: new MultiMap(),
        liveBots: 0,
      };
      this.#byDigest.set(digest, family);
      this.#listener.added(family);
    }
    return family;
  }

  #leave(family: Family): void {
    if (--family.kinds > 0) return;
    this.#byDigest.delete(family.digest);
    this.#listener.removed(family);
  }
}
