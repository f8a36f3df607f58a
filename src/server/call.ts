import type { FastifyReply, FastifyRequest } from "fastify";
import type { Logger } from "pino";
import type { Caller, Scheduler } from "../pools/index.ts";
import type { FileStore } from "../files/file-store.ts";
import { show } from "../protocol/invalid.ts";
import {
  parseLease,
  parseQueueId,
  parseTaskId,
  type LeaseRef,
  Problem,
  type Ref,
} from "../protocol/index.ts";
import type { AuditLog } from "../store/audit-log.ts";
import type { RedisConnection } from "../store/connection.ts";
import type { TokenStore } from "../store/tokens.ts";
import type { TrustStore } from "../store/trusts.ts";
import { checkPool, mayUsePool } from "./access.ts";
import type { Authenticator, Grant } from "./authenticator.ts";
import { type Load, pastShare } from "./load.ts";
import type { Metrics } from "./metrics/index.ts";
import { sendProblem } from "./problems.ts";
import type { RequestRates } from "./request-rates.ts";
import type { Hold, Room } from "./room.ts";
import type { Exchange } from "./trusts/exchange.ts";

/** What the routes of one server share. */
export interface Services {
  scheduler: Scheduler;
  redis: RedisConnection;
  tokens: TokenStore;
  trusts: TrustStore;
  authenticator: Authenticator;
  exchange: Exchange;
  rates: RequestRates;
  auditLog: AuditLog;
  files: FileStore;
  load: Load;
  metrics: Metrics;
  log: Logger;
  /** The folder that has the admin token, if one has. */
  dataDir?: string;
}

/** One request, as a route sees it. Pools and ids come out of it already checked against the token. */
export class Call<Query = unknown, Body = unknown> implements Caller {
  readonly services: Services;
  readonly scheduler: Scheduler;
  readonly request: FastifyRequest;
  readonly reply: FastifyReply;
  /** Not set on a public route, nor in an exchange. */
  grant!: Grant;
  query!: Query;
  body!: Body;
  /** Whether work on its body should go in slices. */
  isLarge = false;
  readonly startedMs = performance.now();
  /** Where its bytes are counted. */
  readonly room: Room;
  readonly #isUrgent: boolean;
  #hold: Hold | undefined;
  #refused = false;
  #goneListeners: (() => void)[] | undefined;

  constructor(
    services: Services,
    request: FastifyRequest,
    reply: FastifyReply,
    { urgent = false, transfer = false } = {},
  ) {
    this.services = services;
    this.scheduler = services.scheduler;
    this.request = request;
    this.reply = reply;
    this.room = transfer ? services.load.transferBytes : services.load.bytes;
    this.#isUrgent = urgent;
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

  /** Its part of the server's room for bytes. */
  get hold(): Hold {
    if (this.#hold) return this.#hold;
    const { identity: id, role } = this.grant ?? { identity: "public" };
    const holder = { id: this.#isUrgent ? `${id} urgent` : id, isAdmin: role === "admin" };
    return (this.#hold = { holder, amount: 0 });
  }

  /** Counts this many bytes in place of what it held, if they fit its token's share. */
  tryToHold(bytes: number): boolean {
    const { room } = this;
    const fits = room.fits(this.hold, bytes);
    if (fits) room.resize(this.hold, bytes);
    return fits;
  }

  /** The same, but waits a while for them to fit. */
  async waitToHold(bytes: number): Promise<void> {
    const { roomWaitMs } = this.services.load.limits;
    if (!(await this.room.waitFor(this.hold, bytes, this, roomWaitMs))) throw pastShare();
  }

  release(): void {
    if (this.#hold) this.room.resize(this.#hold, 0);
  }

  /** Runs a read that may be large, with only a few others. It must not wait for anything but Redis. */
  async inTurn<T>(read: () => T | Promise<T>): Promise<T> {
    const { largeReads, limits } = this.services.load;
    const turn = { holder: this.hold.holder, amount: 0 };
    if (!(await largeReads.waitFor(turn, 1, this, limits.roomWaitMs))) throw pastShare();
    try {
      return await read();
    } finally {
      largeReads.resize(turn, 0);
    }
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
