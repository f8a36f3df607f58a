// All that one server has for one pool, and how news from the engine reaches each part.
import type { Logger } from "pino";
import type { Answer, Call } from "../engine/wire/call.ts";
import type { Claimed } from "../engine/wire/writes.ts";
import { Channel, type ChannelOwner } from "../store/channel.ts";
import type { Engine } from "../store/engine.ts";
import { Arbiter } from "./arbiter.ts";
import { Claims } from "./claims.ts";
import { fleetCapacity } from "./insight/fleet.ts";
import { Follower } from "./mirror/follower.ts";
import { DEFAULT_POLICY, Mirror } from "./mirror/mirror.ts";
import type { Observer } from "./observer.ts";
import { Parking, type ParkingHost } from "./parking/parking.ts";
import type { Waiter } from "./parking/waiter.ts";
import { Ticker } from "./ticker.ts";
import { EVENTS, Waits } from "./waits.ts";
import { Webhooks } from "./webhooks.ts";

/** For tests. `nowMs` replaces Redis's time; `outageMs` is time during which no server is to seem to have run. */
export type Clock = NonNullable<Call["clock"]>;

export interface PoolHost {
  readonly engine: Engine;
  readonly log: Logger;
  readonly clock?: Clock;
  readonly observer?: Observer;
  announcementOf(pool: string): Call["announce"];
  /** The pool has come into being, as far as this server knew. */
  poolAppeared(pool: string): void;
}

export class Pool implements ChannelOwner, ParkingHost {
  readonly name: string;
  readonly channel: Channel;
  readonly mirror: Mirror;
  readonly follower: Follower;
  readonly claims: Claims;
  readonly parking: Parking;
  readonly arbiter: Arbiter;
  readonly waits = new Waits();
  /** Redis's time, and the number of the pool's last event, as of the latest answer. */
  now = 0;
  lastEvent = 0;
  readonly #host: PoolHost;
  readonly #announce: Call["announce"];
  readonly #ticker = new Ticker(() => this.#tickOnce());
  readonly #webhooks: Webhooks;
  #overdue = false;

  constructor(name: string, host: PoolHost) {
    this.name = name;
    this.#host = host;
    this.#announce = host.announcementOf(name);
    this.channel = new Channel(host.engine, name, this, host.log);
    this.mirror = new Mirror({
      laneImproved: (lane) => (this.parking.laneImproved(lane), this.arbiter.laneImproved(lane)),
      botChanged: (bot, before, after) => (
        this.parking.botChanged(bot, before, after),
        this.arbiter.botChanged(before, after)
      ),
      rulesChanged: () => this.parking.rulesChanged(),
    });
    this.follower = new Follower(this.mirror, this.channel);
    this.claims = new Claims(this.mirror, this.follower);
    this.parking = new Parking(this);
    this.arbiter = new Arbiter(this.mirror, this.channel);
    this.#webhooks = new Webhooks(name, this.mirror, this.channel);
  }

  /** Whether any request on this server waits for news of it. */
  get isAwaited(): boolean {
    return this.parking.size + this.waits.size > 0;
  }

  currentVersion(): number | undefined {
    return this.follower.isCurrent ? this.follower.known.version : undefined;
  }

  claim(waiter: Waiter, maxTasks: number): Promise<Claimed> {
    return this.channel.write("claim", () => this.claims.of(waiter, maxTasks));
  }

  flushSoon(): void {
    this.channel.flushSoon();
  }

  /** A mirror that is being rebuilt must take its pages and its news in the order that they were read. */
  mayOverlap(): boolean {
    return this.follower.isCurrent && this.follower.poolExists;
  }

  beforeCall(): void {
    this.claims.count = 0;
    this.parking.wakeSome();
  }

  context(): ReturnType<ChannelOwner["context"]> {
    return {
      kinds: this.claims.takeKinds(),
      known: this.follower.known,
      hasParkedPolls: this.parking.size > 0,
      defaults: this.follower.poolExists ? undefined : DEFAULT_POLICY,
      announce: this.#announce,
      clock: this.#host.clock,
    };
  }

  onAnswer(answer: Answer, call: Call, secs: number): void {
    const { news } = answer;
    const afterTick = call.writes.some((name, at) => name === "tick" && at < answer.writes.length);
    const hadEvents = news.lastEvent !== this.lastEvent;
    if (news.createdAt !== undefined && news.createdAt !== this.follower.known.createdAt)
      this.#host.poolAppeared(this.name);
    this.now = answer.now;
    this.lastEvent = news.lastEvent;
    if (afterTick) this.#overdue = (news.dueAt ?? Infinity) <= answer.now;
    this.follower.follow(news);
    this.#ticker.follow(answer);

    if (news.reset) this.waits.signalAll();
    if (hadEvents) this.waits.signal(EVENTS);
    for (const task of news.changes?.tasks ?? []) {
      this.waits.signal(task);
      this.parking.taskChanged(task);
    }
    if (this.follower.isCurrent) {
      this.arbiter.consider(news, afterTick);
      if (news.noticesPending && (hadEvents || afterTick)) this.#webhooks.deliverDue();
    } else
      this.follower.catchUp()?.then(
        () => this.parking.rulesChanged(),
        () => {},
      );
    this.#observe(answer, secs);
  }

  /** Another server has changed something. */
  hearNews(): void {
    this.#ticker.soon();
    if (this.isAwaited) this.follower.ping().catch(() => {});
  }

  /** The connection to Redis is back, and perhaps to another Redis. */
  reconnected(): void {
    this.follower.distrust();
    this.#ticker.within(0);
  }

  /** Fires every timer that is due, however many calls that takes. */
  async tick(): Promise<void> {
    do {
      await this.#tickOnce();
      await this.follower.catchUp();
      await this.arbiter.settled();
    } while (this.#overdue);
  }

  stopWaiting(): void {
    this.parking.stop();
    this.waits.stop();
  }

  close(): void {
    this.stopWaiting();
    this.#ticker.stop();
    this.#webhooks.stop();
  }

  #tickOnce(): Promise<unknown> {
    // Not for each step through a mass of timers: it takes a pass over the fleet.
    const capacity = this.follower.isCurrent && !this.#overdue ? fleetCapacity(this.mirror) : undefined;
    return this.channel.write("tick", { capacity });
  }

  #observe({ writes, reads, lanesExamined, runMs, news }: Answer, secs: number): void {
    const { observer } = this.#host;
    if (!observer || !this.follower.poolExists) return;
    const timerLateSecs = news.lateMs === undefined ? undefined : news.lateMs / 1000;
    const operations = writes.length + reads.length;
    observer.call(this.name, { secs, operations, claims: this.claims.count, lanesExamined, timerLateSecs });
    for (const ms of runMs) observer.finished(this.name, ms / 1000);
  }
}
