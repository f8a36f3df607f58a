// Holds one pool in memory, runs operations on it, and lets no answer out before Redis has what it shows.
import { Changes } from "../../core/changes.ts";
import type { Sliced } from "../../core/collections/sliced.ts";
import type { Pool } from "../../core/pool.ts";
import { beginSlice, settle } from "../../core/settle.ts";
import { storeBytesOf } from "../../core/sizes.ts";
import { subjectOf } from "../../core/tasks/task.ts";
import { Problem } from "../../protocol/index.ts";
import { Commits, type Committer, Fenced } from "../../store/commits.ts";
import type { Command, Link } from "../../store/link.ts";
import type { PoolKeys } from "../../store/pool/keys.ts";
import { Reads } from "../../store/pool/reads.ts";
import { commandsFor } from "../../store/pool/writes.ts";
import { type Host, ignore, nextTurn } from "../host.ts";
import type { PoolSize } from "../memory.ts";
import { Sessions } from "../relaying/sessions.ts";
import { LeadLost, type Request } from "../request.ts";
import { inSlices } from "../slices.ts";
import { Lookups } from "./lookups.ts";
import { PoolTime } from "./time.ts";
import { Upkeep } from "./upkeep.ts";
import { Waits } from "./waits.ts";

/** Past this much for one commit, requests wait for the next, so that no call keeps Redis from other pools. */
const BYTES_IN_A_COMMIT = 600_000;

export interface Term {
  host: Host;
  keys: PoolKeys;
  token: string;
  link: Pick<Link, "call" | "confirm">;
  /** Subjects that threw. They outlast the term, so that the next load does not fail on them again. */
  setAside: Set<string>;
  /** The leader is over, and must be forgotten. */
  onEnd(leader: Leader): void;
}

export class Leader implements Committer, PoolSize {
  readonly host: Host;
  readonly keys: PoolKeys;
  readonly token: string;
  readonly pool: Pool;
  readonly time: PoolTime;
  readonly commits: Commits;
  readonly reads: Reads;
  readonly lookups = new Lookups(this);
  readonly waits = new Waits(this);
  readonly sessions = new Sessions(this);
  readonly upkeep = new Upkeep(this);
  /** Requests that are running and do not wait. */
  active = 0;
  /** Set once it can run nothing more. */
  lost: LeadLost | undefined;

  readonly #term: Term;
  /** Requests wait for this while the pool is being loaded or deleted. */
  #closed: Promise<unknown> | undefined;
  /** Once it is resigning, new requests wait for its end, and then go to the next leader. */
  #leaving: Promise<LeadLost> | undefined;
  #hasLeft: (lost: LeadLost) => void = ignore;
  /** Until a request has begun, none that it has heard can have had any effect. */
  #hasServed = false;
  /** Writes from outside the core, and header fields, for the next commit. */
  #commands: Command[] = [];
  #fields: string[] = [];
  #lastCommands: Command[] | undefined;
  #admittedBytes = 0;
  #requests = 0;
  #requestsOut = 0;
  #changedAt = performance.now();

  constructor(term: Term, pool: Pool, redisNow: number) {
    this.#term = term;
    ({ host: this.host, keys: this.keys, token: this.token } = term);
    this.pool = pool;
    pool.setAside = term.setAside;
    pool.staffedPools = () => this.host.staffedPools();
    this.time = new PoolTime(redisNow, this.host.clock);
    this.commits = new Commits(term.link, this.keys, this.token, this);
    this.reads = new Reads(this.commits.read, this.keys, (id, error) => this.setAside(`task ${id}`, error));
  }

  get storeBytes(): number {
    return storeBytesOf(this.pool);
  }

  get heapBytes(): number {
    return this.pool.heapBytes;
  }

  /** For how long nothing has happened to its tasks or its bots. */
  get idleMs(): number {
    return this.active + this.waits.size > 0 ? 0 : performance.now() - this.#changedAt;
  }

  get isOpen(): boolean {
    return !this.#closed && !this.lost;
  }

  async perform(request: Request): Promise<unknown> {
    const { commits } = this;
    if (this.#leaving) throw await this.#leaving;
    while (this.#closed || this.#admittedBytes + this.pool.changes.bytes > BYTES_IN_A_COMMIT)
      await this.#nextChance();
    if (this.lost) throw this.lost;
    const since = commits.calls;
    request.firstCommit = commits.number + 1;
    this.#admittedBytes += request.bytes / 2;
    this.#hasServed = true;
    this.#requests++;
    this.active++;
    try {
      const output = await request.operation.run(this, request.input as never, request);
      await commits.safe(since);
      if (request.gone) request.undo?.();
      return output;
    } catch (error) {
      if (!this.lost) request.undo?.();
      // A refusal shows the pool's state too.
      if (error instanceof Problem && error.status < 500) await commits.safe(since);
      throw error;
    } finally {
      this.active--;
    }
  }

  /** The one way to change the pool: a synchronous piece of work, and a slice of what follows from it. */
  step<Result>(work: (pool: Pool) => Result): Result {
    const { pool } = this;
    if (this.lost) throw this.lost;
    try {
      this.readTime();
      const result = work(pool);
      settle(pool);
      return result;
    } catch (error) {
      throw error instanceof Problem ? error : this.#crash(error);
    } finally {
      if (pool.changes.any) void this.commits.next();
      this.upkeep.follow();
    }
  }

  /** Brings the pool's clock up to date. */
  readTime(): Pool {
    const { pool, time } = this;
    beginSlice(pool, time.now);
    pool.pages.floor = time.real;
    if (time.isOutage) pool.resumedAt = pool.now;
    return pool;
  }

  /** Runs long work that only looks, and lets other requests in between its slices. */
  inSlices<Result>(work: Sliced<Result>): Promise<Result> {
    return inSlices(work, () => {
      if (this.lost) throw this.lost;
      this.readTime();
    });
  }

  /** Adds to the next commit. Called beside a step, it is stored with that step or not at all. */
  write(...commands: Command[]): void {
    this.#commands.push(...commands);
    void this.commits.next();
  }

  writeHeader(field: string, value: string): void {
    this.#fields.push(field, value);
    void this.commits.next();
  }

  /** Keeps requests out until the work is done. If it fails, the lead is given up. */
  closeFor<Result>(work: () => Promise<Result>): Promise<Result> {
    const done = work();
    this.#closed = done.then(ignore, (error) => this.onFailure(error)).then(() => (this.#closed = undefined));
    return done;
  }

  takeNoMoreRequests(): void {
    this.sessions.stopListening();
    this.#leaving ??= this.lost
      ? Promise.resolve(this.lost)
      : new Promise((resolve) => (this.#hasLeft = resolve));
  }

  setAside(subject: string, error: unknown): void {
    if (this.#term.setAside.has(subject)) return;
    this.#term.setAside.add(subject);
    this.host.log.error(
      { pool: this.pool.name, subject, stack: (error as Error).stack },
      "set aside what the server failed on",
    );
  }

  /** Commits what there is, with these commands last. They must take away the lead. */
  async finish(...commands: Command[]): Promise<void> {
    if (this.lost) throw this.lost;
    const lost = (this.lost = new LeadLost(this.token, false));
    this.#lastCommands = commands;
    try {
      await this.commits.next();
      await nextTurn();
    } finally {
      this.end(lost);
    }
  }

  /** Forgets the pool. Whatever waited is sent to the next leader, if that is safe. */
  end(cause = new LeadLost(this.token, false)): void {
    const lost = (this.lost ??= cause);
    this.commits.stop(lost);
    this.upkeep.stop();
    this.waits.interrupt(lost);
    this.sessions.endAll();
    this.#term.onEnd(this);
    this.#hasLeft(lost);
  }

  hasWrites(): boolean {
    return (
      this.pool.changes.any ||
      this.#commands.length + this.#fields.length > 0 ||
      this.#lastCommands !== undefined
    );
  }

  takeWrites(commit: number): Command[] {
    const { pool, keys, host } = this;
    const { changes } = pool;
    pool.changes = new Changes();
    const commands = commandsFor(pool, keys, changes).concat(this.#commands);
    const header = [
      "HSET",
      keys.header,
      ...this.#fields,
      ...(this.#hasServed ? this.sessions.takeHeard() : []),
      "commit",
      String(commit),
    ];
    // A load counts things anew, so nothing is written of the totals until it is over.
    if (changes.any) {
      header.push("totals", JSON.stringify(pool.totals), "liveBots", String(pool.fleet.liveCount));
      header.push("heapBytes", String(this.heapBytes), "storeBytes", String(this.storeBytes));
    }
    if (changes.settings) header.push("settings", JSON.stringify(pool.settings));
    commands.push(header, ...(this.#lastCommands ?? []));
    [this.#commands, this.#fields, this.#lastCommands] = [[], [], undefined];

    if (pool.setAside.size > 0) for (const task of changes.ended) this.#term.setAside.delete(subjectOf(task));
    host.memory.readingFor(keys).countSent(changes.bytes);
    if (changes.tasks.length + changes.records.size > 0) this.#changedAt = performance.now();
    host.observer?.changed(pool.name, changes);
    this.waits.signal(changes);
    if (changes.notices.length > 0) this.upkeep.webhooks.deliverDue();
    return commands;
  }

  onSend(): void {
    [this.#requestsOut, this.#requests, this.#admittedBytes] = [this.#requests, 0, 0];
  }

  onAnswer(now: number, secs: number): void {
    if (this.time.isOutage && this.isOpen) this.readTime();
    this.time.heard(now);
    this.lookups.ageArchive();
    this.host.observer?.called(secs, this.#requestsOut);
  }

  onFailure(error: unknown): void {
    const fields = { pool: this.pool.name, cause: String(error) };
    if (error instanceof Fenced) this.host.log.info({ pool: fields.pool }, "lost the lead of a pool");
    else if (error instanceof TypeError || error instanceof RangeError || error instanceof SyntaxError)
      this.host.log.error({ ...fields, stack: error.stack }, "failed to load or store a pool");
    else if (!(error instanceof LeadLost))
      this.host.log.debug(fields, "a call failed, so the pool will be loaded again");
    this.end(error instanceof LeadLost ? error : new LeadLost(this.token, !(error instanceof Fenced)));
  }

  async #nextChance(): Promise<void> {
    if (this.#closed) await this.#closed;
    else {
      // It is as good as running, so a leader that resigns waits for it.
      this.active++;
      await this.commits.next().finally(() => this.active--);
    }
    if (this.lost) throw this.lost;
  }

  /** The pool may be half changed, so none of it is stored. Returns what the step's caller is to be told. */
  #crash(error: unknown): unknown {
    const { subject } = this.pool;
    if (subject !== undefined) this.setAside(subject, error);
    this.host.log.warn(
      { pool: this.pool.name, cause: String(error) },
      "loading a pool again after a failure",
    );
    this.end();
    return subject === undefined ? error : this.lost;
  }
}
