import type { FastifyReply, FastifyRequest } from "fastify";
import type { Logger } from "pino";
import type { Caller, Scheduler } from "../dispatch/index.ts";
import { show } from "../protocol/invalid.ts";
import {
  parseLease,
  parseQueueId,
  parseTaskId,
  type LeaseRef,
  Problem,
  type Ref,
} from "../protocol/index.ts";
import type { RedisConnection } from "../store/connection.ts";
import type { TokenStore } from "../store/tokens.ts";
import { checkPool, mayUsePool } from "./access.ts";
import type { Authenticator, Grant } from "./authenticator.ts";
import type { Load } from "./load.ts";
import type { Metrics } from "./metrics/index.ts";
import { sendProblem } from "./problems.ts";

/** What the routes of one server share. */
export interface Services {
  scheduler: Scheduler;
  redis: RedisConnection;
  tokens: TokenStore;
  authenticator: Authenticator;
  load: Load;
  metrics: Metrics;
  log: Logger;
}

/** One request, as a route sees it. Pools and ids come out of it already checked against the token. */
export class Call<Query = unknown, Body = unknown> implements Caller {
  readonly services: Services;
  readonly scheduler: Scheduler;
  readonly request: FastifyRequest;
  readonly reply: FastifyReply;
  /** Not set on a public route. */
  grant!: Grant;
  query!: Query;
  body!: Body;
  readonly startedMs = performance.now();
  #refused = false;
  #goneListeners: (() => void)[] | undefined;

  constructor(services: Services, request: FastifyRequest, reply: FastifyReply) {
    this.services = services;
    this.scheduler = services.scheduler;
    this.request = request;
    this.reply = reply;
  }

  get gone(): boolean {
    return this.#refused || !this.request.raw.socket.writable;
  }

  onGone(listener: () => void): void {
    if (this.gone) return queueMicrotask(listener);
    if (!this.#goneListeners)
      this.reply.raw.on("close", () => this.reply.raw.writableEnded || this.#announceGone());
    (this.#goneListeners ??= []).push(listener);
  }

  /** Ends a request that is still waiting. */
  refuse(problem: Problem): void {
    this.#refused = true;
    if (this.reply.raw.headersSent) this.reply.raw.end();
    else sendProblem(this.reply, problem);
    this.#announceGone();
  }

  /** Counts a read against the limit of watchers for as long as it waits. */
  async watching<T>(waitSecs: number, read: () => Promise<T>): Promise<T> {
    if (waitSecs === 0) return read();
    const { load } = this.services;
    load.checkRoomToWatch();
    load.watchers++;
    return read().finally(() => load.watchers--);
  }

  param(name: string): string {
    return (this.request.params as Record<string, string>)[name]!;
  }

  /** Passes on anything that has a pool, if the token may use that pool. */
  allowed<T extends { pool: string }>(target: T): T {
    checkPool(this.grant, target.pool);
    return target;
  }

  async visiblePools(): Promise<string[]> {
    return (await this.scheduler.poolNames()).filter((pool) => mayUsePool(this.grant, pool));
  }

  task(): Ref {
    return this.#reference("task", parseTaskId);
  }

  queue(): Ref {
    return this.#reference("queue", parseQueueId);
  }

  lease(): LeaseRef {
    const lease = parseLease(this.param("lease"));
    if (lease) return this.allowed(lease);
    throw new Problem(
      "lease_lost",
      "This is not a lease: use the one from the poll's reply, and send heartbeats within its leaseSecs.",
    );
  }

  #reference(kind: string, parseId: (id: string) => Ref | undefined): Ref {
    const ref = parseId(this.param("id"));
    if (ref) return this.allowed(ref);
    throw new Problem(
      "not_found",
      `There is no ${kind} ${show(this.param("id"))}: use an id as the server gave it.`,
    );
  }

  #announceGone(): void {
    for (const listener of this.#goneListeners?.splice(0) ?? []) listener();
  }
}
