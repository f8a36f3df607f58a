// A server's copy of a pool's settings, bots, queues and open lanes, but not of its tasks. It decides who
// asks the engine, and explains. If it is stale, a task may be delayed, but no rule is broken.
import type { BotState, Changes, LaneState } from "../../engine/wire/call.ts";
import { DEFAULT_POOL_SETTINGS, type PoolSettings } from "../../protocol/index.ts";
import { isHeldBy, roomToControl } from "../../rules/control.ts";
import { groupsOfTask } from "../../rules/groups.ts";
import { type LaneTraits, parseLane } from "../../rules/lane.ts";
import type { Dimensions } from "../../rules/match.ts";
import type { Ask, Gates, Policy, PoolRules, Reservation } from "../../rules/policy.ts";
import { serves } from "../../rules/profile.ts";
import { bare, parseDimensions } from "../digest.ts";
import { policyOf } from "../policy.ts";
import { Matching } from "./matching.ts";
import type { Bot, Kind, Lane, Queue } from "./types.ts";

export const DEFAULT_POLICY = policyOf(DEFAULT_POOL_SETTINGS);

export interface MirrorListener {
  /** It has opened, or has a better head. */
  laneImproved(lane: Lane): void;
  /** `before` is absent for a new bot, and `bot` for one that is gone. */
  botChanged(name: string, before: Bot | undefined, bot: Bot | undefined): void;
  /** Settings, groups' usage or reservations have changed. */
  rulesChanged(): void;
}

const cohortOf = (bot: BotState): string =>
  `${bot.role} ${bot.capacity} ${bot.used} ${bot.controlUsed} ${bot.running > 0} ${bot.draining} ${bot.coolingOff} ${bot.groups.join()}`;

export class Mirror implements PoolRules {
  revision = 0;
  settings: PoolSettings = DEFAULT_POOL_SETTINGS;
  policy: Policy = DEFAULT_POLICY;
  gates: Gates = { usage: [], reservations: [] };
  readonly matching = new Matching();
  readonly bots = new Map<string, Bot>();
  /** In the order that they opened. */
  readonly lanes = new Map<string, Lane>();
  liveBots = 0;
  readonly #controllers = new Set<Bot>();
  #controllerRoom: number | undefined;
  readonly #listener: MirrorListener;

  constructor(listener: MirrorListener) {
    this.#listener = listener;
  }

  readonly controllerRoom = (outranking?: Reservation[]): number =>
    outranking ? this.#mostRoomToControl(outranking) : (this.#controllerRoom ??= this.#mostRoomToControl());

  #mostRoomToControl(outranking?: Reservation[]): number {
    let most = 0;
    for (const bot of this.#controllers)
      if (!isHeldBy(outranking, bot.name)) most = Math.max(most, roomToControl(bot));
    return most;
  }

  askOf(queue: Queue, { cost, runsOnControl, avoid }: Omit<LaneTraits, "queue">): Ask {
    const { policy } = this;
    if (queue.groups?.policy !== policy)
      queue.groups = { policy, indexes: groupsOfTask(policy, queue.needs) };
    return { cost, runsOnControl, avoid, groups: queue.groups.indexes };
  }

  /** The open lanes that a bot matches by its name, beside those of its family. */
  ownLanes(kind: Kind, name: string): Lane[] {
    const lanes: Lane[] = [];
    for (const lane of kind.family.personalLanes)
      if (serves(lane.queue.needs, kind.profile, name)) lanes.push(lane);
    for (const queue of this.matching.pinnedQueues.of(name)) {
      if (queue.lanes.size > 0 && serves(queue.needs, kind.profile, name)) lanes.push(...queue.lanes);
    }
    return lanes;
  }

  apply(changes: Changes): void {
    if (changes.settings) {
      const { revision, text } = changes.settings;
      this.revision = revision;
      this.settings = text === undefined ? DEFAULT_POOL_SETTINGS : (JSON.parse(text) as PoolSettings);
      this.policy = policyOf(this.settings);
      // The engine is regrouping the bots, and will send each again. Until then none may name a group that is gone.
      for (const bot of this.bots.values()) bot.groups = this.#existing(bot.groups);
    }
    // Gates are read as they are now, and so may be for settings that a later page of changes will bring.
    if (changes.gates?.usage.length === this.policy.groups.length) {
      this.gates = changes.gates;
      this.#listener.rulesChanged();
    }
    for (const { hash, needs } of changes.queues) this.#setQueue(hash, needs);
    for (const lane of changes.lanes) this.#setLane(lane);
    for (const bot of changes.bots) this.#setBot(bot.name, bot);
    for (const name of changes.goneBots) this.#setBot(name, undefined);
    this.matching.families.forgetIdleTopics();
  }

  clear(): void {
    for (const hash of this.matching.queues.keys()) this.#setQueue(hash, undefined);
    for (const name of this.bots.keys()) this.#setBot(name, undefined);
    const settings = { revision: 0 };
    this.apply({
      settings,
      gates: { usage: [], reservations: [] },
      queues: [],
      lanes: [],
      bots: [],
      goneBots: [],
      tasks: [],
    });
  }

  #setQueue(hash: string, needs: string | undefined): void {
    const known = this.matching.queues.get(hash);
    if (needs !== undefined && !known) this.matching.addQueue(hash, parseDimensions(needs));
    if (needs !== undefined || !known) return;
    for (const { id } of known.lanes) this.#setLane([id, false]);
    this.matching.removeQueue(known);
  }

  #setLane([id, head, size, wishes]: LaneState): void {
    let lane = this.lanes.get(id);
    if (head === false) {
      if (lane) this.matching.closeLane(lane);
      this.lanes.delete(id);
      return;
    }
    if (!lane) {
      const traits = parseLane(id);
      const queue = this.matching.queues.get(traits.queue);
      // Later news, or the rebuilding of the mirror, brings the lane whole.
      if (!queue || size === undefined) return;
      lane = {
        id,
        queue,
        traits,
        head,
        size,
        wishes: wishes ? (JSON.parse(wishes) as Dimensions[]).map(bare) : [],
      };
      this.lanes.set(id, lane);
      this.matching.openLane(lane);
    }
    lane.head = head;
    lane.size = size ?? lane.size;
    this.#listener.laneImproved(lane);
  }

  #setBot(name: string, state: BotState | undefined): void {
    const before = this.bots.get(name);
    let bot: Bot | undefined;
    if (state) {
      const profile = state.profile ?? this.matching.kinds.get(state.kind)?.text;
      if (profile === undefined) return;
      const { role, capacity, running, used, controlUsed, live, draining, coolingOff, session } = state;
      const kind = this.matching.holdKind(state.kind, profile);
      const groups = this.#existing(state.groups);
      // prettier-ignore
      bot = { name, role, capacity, running, used, controlUsed, live, draining, coolingOff, groups, session, excuse: state.excuse, coolingUntil: state.coolingUntil, kind, cohort: cohortOf(state) };
      this.bots.set(name, bot);
      this.#index(bot, 1);
    } else this.bots.delete(name);
    if (before) {
      this.#index(before, -1);
      this.matching.releaseKind(before.kind);
    }
    this.#listener.botChanged(name, before, bot);
  }

  #existing(groups: number[]): number[] {
    return groups.length === 0 ? groups : groups.filter((index) => index < this.policy.groups.length);
  }

  #index(bot: Bot, change: 1 | -1): void {
    if (!bot.live) return;
    this.liveBots += change;
    if (change === 1) this.matching.families.addLiveBot(bot);
    else this.matching.families.removeLiveBot(bot);
    if (bot.role === "execution") return;
    if (change === 1) this.#controllers.add(bot);
    else this.#controllers.delete(bot);
    this.#controllerRoom = undefined;
  }
}
