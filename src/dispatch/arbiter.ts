// Two rules ask whether any live bot could take a task: `waitForBot`, and keeping a retry from the bot that
// failed it. The engine cannot afford to search the fleet, so a server with a current mirror answers.
import type { News } from "../engine/wire/call.ts";
import { parseLane } from "../rules/lane.ts";
import type { Channel } from "../store/channel.ts";
import type { Mirror } from "./mirror/mirror.ts";
import { hasAlternative, hasMatchingBot } from "./mirror/survey.ts";
import type { Bot, Lane } from "./mirror/types.ts";

/** A task may pass through its own needs and seven fallbacks. */
const MOST_ROUNDS = 10;

const availability = (bot: Bot | undefined): string =>
  bot?.live && !bot.draining && !bot.coolingOff ? `${bot.kind.digest} ${bot.role} ${bot.capacity}` : "";

export class Arbiter {
  readonly #mirror: Mirror;
  readonly #channel: Channel;
  readonly #avoidingLanes = new Set<Lane>();
  #recheckAvoiding = false;
  #unjudged: News["unjudged"];
  #round: Promise<unknown> | undefined;

  constructor(mirror: Mirror, channel: Channel) {
    this.#mirror = mirror;
    this.#channel = channel;
  }

  get isBusy(): boolean {
    return this.#round !== undefined;
  }

  laneImproved(lane: Lane): void {
    if (lane.traits.avoid === undefined) return;
    this.#avoidingLanes.add(lane);
    this.#recheckAvoiding = true;
  }

  botChanged(before: Bot | undefined, bot: Bot | undefined): void {
    if (this.#avoidingLanes.size > 0 && availability(before) !== availability(bot))
      this.#recheckAvoiding = true;
  }

  /** Call it with each answer that leaves the mirror current. */
  consider(news: News, afterTick: boolean): void {
    this.#unjudged = news.unjudged;
    this.#recheckAvoiding ||= afterTick && this.#avoidingLanes.size > 0;
    this.#begin();
  }

  /** Resolves once the questions that are open now have been answered. */
  async settled(): Promise<void> {
    for (let round = 0; this.#round && round < MOST_ROUNDS; round++) await this.#round;
  }

  #begin(): void {
    if (this.#round || (!this.#unjudged && !this.#recheckAvoiding)) return;
    const rulings = [...this.#judge(), ...this.#stopNeedlessAvoiding()];
    if (rulings.length === 0) return;
    // What fails is asked again by the next answer or tick.
    this.#round = Promise.allSettled(rulings).then(() => {
      this.#round = undefined;
      this.#begin();
    });
  }

  #judge(): Promise<unknown>[] {
    const unjudged = this.#unjudged;
    this.#unjudged = undefined;
    if (!unjudged) return [];
    const mirror = this.#mirror;
    const byLane = new Map<string, boolean>();
    const verdicts = unjudged.flatMap(([task, lane]): [string, string, boolean][] => {
      const traits = parseLane(lane);
      const queue = mirror.matching.queues.get(traits.queue);
      if (!queue) return [];
      if (!byLane.has(lane)) byLane.set(lane, hasMatchingBot(mirror, queue, mirror.askOf(queue, traits)));
      return [[task, lane, byLane.get(lane)!]];
    });
    return verdicts.length === 0
      ? []
      : [this.#channel.write("judge", { verdicts }, { weight: verdicts.length })];
  }

  #stopNeedlessAvoiding(): Promise<unknown>[] {
    if (!this.#recheckAvoiding) return [];
    this.#recheckAvoiding = false;
    const mirror = this.#mirror;
    const rulings: Promise<unknown>[] = [];
    for (const lane of this.#avoidingLanes) {
      if (mirror.lanes.get(lane.id) !== lane) this.#avoidingLanes.delete(lane);
      else if (!hasAlternative(mirror, lane.queue, mirror.askOf(lane.queue, lane.traits))) {
        const ruling = this.#channel.write("stopAvoiding", { lane: lane.id });
        rulings.push(ruling.then(({ again }) => (this.#recheckAvoiding ||= again === true)));
      }
    }
    return rulings;
  }
}
