// One server's pools. It holds nothing that Redis does not, apart from the requests that are under way.
import { randomBytes } from "node:crypto";
import type { Logger } from "pino";
import { HOUR_MS } from "../core/units.ts";
import { Problem } from "../protocol/index.ts";
import type { Link } from "../store/link.ts";
import { PoolList } from "../store/pool-list.ts";
import { Gateway } from "./gateway.ts";
import { type Clock, type Host, ignore, type Observer } from "./host.ts";
import { Memory } from "./memory.ts";
import { OwnRequest, OwnRequests, type RequestOptions } from "./own-request.ts";
import { defineOperation, type Operation } from "./request.ts";
import { isResting, putToRest } from "./resting.ts";

export interface SchedulerOptions {
  link: Link;
  log: Logger;
  clock?: Clock;
  /** In place of the size of Node's heap. */
  heapLimit?: number;
}

const WATCH_MS = 2000;
const NO_OPTIONS: RequestOptions = {};

const tick = defineOperation("tick", (leader) => leader.upkeep.tick());

export class Scheduler implements Host {
  readonly id = randomBytes(6).toString("base64url");
  readonly link: Link;
  readonly log: Logger;
  readonly memory: Memory;
  readonly clock?: Clock;
  observer?: Observer;
  readonly #list: PoolList;
  readonly #gateways = new Map<string, Gateway>();
  readonly #requests = new OwnRequests();
  #watch: NodeJS.Timeout | undefined;
  #closing: Promise<void> | undefined;

  private constructor({ link, log, clock, heapLimit }: SchedulerOptions) {
    this.link = link;
    this.log = log;
    this.clock = clock;
    this.#list = new PoolList(link);
    this.memory = new Memory(
      link,
      { known: () => this.#gateways.values(), refresh: () => this.#lookAtOthers() },
      heapLimit,
    );
  }

  static async start(options: SchedulerOptions): Promise<Scheduler> {
    const scheduler = new Scheduler(options);
    try {
      await scheduler.#list.importOldList();
      // This is also what refuses a store of a newer format.
      await scheduler.poolNames();
    } catch (error) {
      await scheduler.close();
      throw error;
    }
    const watch = (): void => void scheduler.#watchOver().catch(ignore);
    scheduler.#watch = setInterval(watch, WATCH_MS).unref();
    watch();
    return scheduler;
  }

  get parkedPolls(): number {
    return this.#requests.parkedPolls;
  }

  get pendingBytes(): number {
    return this.#requests.pendingBytes;
  }

  get mayWait(): boolean {
    return this.#requests.mayWait;
  }

  /** The pools that this server leads. */
  get led(): string[] {
    return [...this.#gateways.values()].flatMap(({ name, leader }) => (leader ? name : []));
  }

  /** A pool need not exist to be asked. */
  gateway(name: string): Gateway {
    let gateway = this.#gateways.get(name);
    if (!gateway) {
      this.#gateways.set(name, (gateway = new Gateway(name, this, this.#list)));
      if (this.#closing) void gateway.close();
    }
    return gateway;
  }

  /** Runs an operation on a pool's leader, whichever server that is. */
  run<Input, Output>(
    pool: string,
    operation: Operation<Input, Output>,
    input: Input,
    options = NO_OPTIONS,
  ): Promise<Output> {
    return this.gateway(pool).run(
      new OwnRequest(this.#requests, operation, input, options),
    ) as Promise<Output>;
  }

  async poolNames(): Promise<string[]> {
    const listed = new Set(await this.#list.names());
    const gateways = [...new Set([...listed, ...this.#gateways.keys()])].map((name) => this.gateway(name));
    await Promise.all(
      gateways.filter(({ name, exists }) => exists !== listed.has(name)).map((gateway) => gateway.look()),
    );
    return gateways.flatMap(({ name, exists }) => (exists ? name : [])).sort();
  }

  staffedPools(): string[] {
    return [...this.#gateways.values()].flatMap(({ name, isStaffed }) => (isStaffed ? name : []));
  }

  /** Takes a deleted pool off the list, unless it has been made again meanwhile. */
  async unlist(gateway: Gateway): Promise<void> {
    await this.#list.remove(gateway.name);
    await gateway.look();
    if (gateway.exists) await this.#list.add(gateway.name);
  }

  /** Does all that is due now, in one pool or in every one. */
  async tick(pool?: string): Promise<void> {
    await Promise.all(
      (pool === undefined ? await this.poolNames() : [pool]).map((name) => this.run(name, tick, null)),
    );
  }

  /** Answers every request that waits, and lets none wait from now on. */
  stopWaiting(): void {
    clearInterval(this.#watch);
    this.#requests.stopWaiting();
  }

  /** Hands each pool that it leads to whichever server asks next. */
  close(): Promise<void> {
    this.stopWaiting();
    return (this.#closing ??= Promise.all(
      [...this.#gateways.values()].map((gateway) => gateway.close()),
    ).then(() => this.link.close()));
  }

  async #lookAtOthers(): Promise<void> {
    const gateways = (await this.#list.names()).map((name) => this.gateway(name));
    await Promise.allSettled(gateways.filter(({ leader }) => !leader).map((gateway) => gateway.look()));
  }

  /** Sees that every pool with anything to do has a leader, and that the list has just the pools that exist. */
  async #watchOver(): Promise<void> {
    const listed = new Set(await this.#list.names());
    for (const name of listed) this.gateway(name);
    for (const gateway of this.#gateways.values())
      this.#watchOverOne(gateway, listed.has(gateway.name)).catch((error: unknown) => {
        if (!(error instanceof Problem))
          this.log.debug({ pool: gateway.name, cause: String(error) }, "could not watch over a pool");
      });
  }

  async #watchOverOne(gateway: Gateway, isListed: boolean): Promise<void> {
    const { leader, name } = gateway;
    if (leader?.upkeep.isIdle && leader.idleMs > HOUR_MS) return putToRest(leader);
    const seen = leader ? undefined : await gateway.look();
    if (gateway.exists && !isListed) await this.unlist(gateway);
    if (!seen || !this.mayWait) return;
    if (gateway.exists) return isResting(seen, this.clock) ? undefined : gateway.watchOver(seen);
    // A pool that is being made is listed a moment before it exists.
    if (gateway.requests > 0 || performance.now() - gateway.madeAt < 2 * WATCH_MS) return;
    this.#gateways.delete(name);
    await gateway.close();
    if (isListed) await this.unlist(gateway);
  }
}
