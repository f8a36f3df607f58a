// Group commit. Operations on one pool that arrive in one turn of the event loop, or while a call is out,
// go to the engine together, and so share one script start and one fsync.
import { randomBytes } from "node:crypto";
import type { Logger } from "pino";
import type { Answer, Attached, Call, FailedRead } from "../engine/wire/call.ts";
import type { Reads } from "../engine/wire/reads.ts";
import type { Refusal, Writes } from "../engine/wire/writes.ts";
import { Problem } from "../protocol/problem.ts";
import type { Engine } from "./engine.ts";
import { grouped, inputOf, type Joiner, type Operation, separate, type WriteOptions } from "./operation.ts";
import { refusalProblem, storeUnavailable, wrongFormat } from "./refusals.ts";
import { type Batch, Waiting } from "./waiting.ts";

/** The pool's side of a channel. */
export interface ChannelOwner {
  /** Whether a call may leave before the last has been answered. */
  mayOverlap(): boolean;
  /** A call is about to be put together: the last chance to add to it. */
  beforeCall(): void;
  /** The rest of a call, asked for once its operations' inputs have been made. */
  context(): Pick<Call, "kinds" | "known" | "hasParkedPolls" | "defaults" | "announce" | "clock">;
  /** Comes before the answer's operations are resolved. */
  onAnswer(answer: Answer, call: Call, secs: number): void;
}

/** With this much waiting, a second call is worth its fixed cost: Redis then goes straight on to it. */
const WORTH_OVERLAPPING = 32;

export class Channel {
  readonly #engine: Engine;
  readonly #pool: string;
  readonly #key: string;
  readonly #owner: ChannelOwner;
  readonly #log: Logger;
  readonly #id = randomBytes(9).toString("base64url");
  #sequence = 0;
  readonly #waiting = new Waiting();
  /** The sequence numbers of the calls that are out: at most two. */
  readonly #out: number[] = [];
  #lastExchange: Promise<unknown> | undefined;
  #planned = false;
  #wanted = false;

  constructor(engine: Engine, pool: string, owner: ChannelOwner, log: Logger) {
    this.#engine = engine;
    this.#pool = pool;
    this.#key = engine.keyOf(pool);
    this.#owner = owner;
    this.#log = log;
  }

  get isIdle(): boolean {
    return this.#out.length === 0 && !this.#planned;
  }

  /** An input that is a function is made as its call is, from what is known by then. */
  write<Name extends keyof Writes>(
    name: Name,
    input: Writes[Name][0] | (() => Writes[Name][0]),
    options: WriteOptions = {},
  ): Promise<Writes[Name][1]> {
    return this.#add(name, input, options);
  }

  /** A write that may be joined with its neighbours. */
  writePart<Part, Name extends keyof Writes>(
    joiner: Joiner<Part, Name>,
    part: Part,
    options: WriteOptions,
  ): Promise<Writes[Name][1]> {
    return this.#add(joiner.name, part, options, joiner as never);
  }

  /** Sees every write that was answered before it. */
  read<Name extends keyof Reads>(
    name: Name,
    input: Reads[Name][0],
  ): Promise<Reads[Name][1] & { bytes?: Buffer }> {
    this.flushSoon();
    return new Promise((resolve, reject) =>
      this.#waiting.addRead({ name, input, weight: 0, bytes: 0, resolve, reject }),
    );
  }

  flushSoon(): void {
    this.#wanted = true;
    if (this.#planned || !this.#maySend()) return;
    this.#planned = true;
    setImmediate(() => {
      this.#planned = false;
      if (this.#maySend()) void this.#flush();
    });
  }

  #maySend(): boolean {
    const [out] = this.#out;
    if (out === undefined) return true;
    return out === this.#sequence && this.#waiting.weight >= WORTH_OVERLAPPING && this.#owner.mayOverlap();
  }

  #add(
    name: string,
    input: unknown,
    { urgent, weight = 1, bytes = 0, attachment }: WriteOptions,
    joiner?: Operation["joiner"],
  ): Promise<never> {
    this.#engine.pendingBytes += bytes;
    return new Promise((resolve, reject) => {
      this.#waiting.addWrite({ name, input, weight, bytes, attachment, joiner, resolve, reject }, urgent);
      this.flushSoon();
    });
  }

  async #flush(): Promise<void> {
    const sequence = ++this.#sequence;
    let batch: Batch = { writes: [], reads: [] };
    let settle: (() => void) | undefined;
    this.#out.push(sequence);
    try {
      this.#owner.beforeCall();
      batch = this.#waiting.take();
      this.#wanted = false;
      if (batch.writes.length + batch.reads.length > 0)
        settle = await (this.#lastExchange = this.#exchange(batch, sequence));
    } catch (error) {
      this.#failAll(batch, error);
    }
    this.#out.splice(this.#out.indexOf(sequence), 1);
    // The next call leaves first, so that Redis works while this server writes its replies.
    if (!this.#waiting.isEmpty && this.#maySend()) void this.#flush();
    else if (this.#wanted) this.flushSoon();
    settle?.();
  }

  /** Returns the function that gives the operations their results. */
  async #exchange({ writes, reads }: Batch, sequence: number): Promise<(() => void) | undefined> {
    const earlier = this.#out.length > 1 ? this.#lastExchange?.catch(() => {}) : undefined;
    const groups = grouped(writes);
    const attachments: Buffer[] = [];
    const places = groups.map(([write]) => write!.attachment && attachments.push(write!.attachment));
    const call: Call = {
      server: this.#id,
      sequence,
      oldest: this.#out[0]!,
      writes: groups.map(([write]) => write!.name as keyof Writes),
      inputs: groups.map(inputOf),
      reads: reads.map(({ name, input }) => [name as keyof Reads, input]),
      ...this.#owner.context(),
    };
    if (attachments.length > 0) call.attachments = places;
    const sentAt = performance.now();
    const [reply, parts] = await this.#engine.run(this.#key, call, attachments);
    if ("storedFormat" in reply) throw wrongFormat(this.#pool, reply.storedFormat);
    if ("crashed" in reply) {
      const culprits = groups[reply.crashed]!;
      if (!separate(culprits)) this.#failByBug(culprits.pop()!, reply.message);
      this.#waiting.putBack({ writes: groups.flat(), reads });
      return undefined;
    }
    const secs = (performance.now() - sentAt) / 1000;
    if (reply.wrote) await this.#engine.redis.confirmWrites(this.#key);
    if (earlier) await earlier;
    this.#owner.onAnswer(reply, call, secs);
    const isDone = groups.map(
      (group, at) => at < reply.writes.length && !((reply.writes[at] as Refusal).refused && separate(group)),
    );
    const undone = groups.filter((_, at) => !isDone[at]).flat();
    this.#waiting.putBack({ writes: undone, reads: reads.slice(reply.reads.length) });
    return () => {
      reply.writes.forEach((result, at) => isDone[at] && this.#settleGroup(groups[at]!, result, parts));
      reply.reads.forEach((result, at) => this.#settle(reads[at]!, result, parts));
    };
  }

  #settleGroup(group: Operation[], result: unknown, parts: Buffer[]): void {
    if (group.length === 1) return this.#settle(group[0]!, result, parts);
    group.forEach((part, at) => this.#settle(part, part.joiner!.pick(result as never, at), parts));
  }

  #settle(operation: Operation, given: unknown, parts: Buffer[]): void {
    const result = given as Partial<Refusal & FailedRead & Attached> & { bytes?: Buffer };
    if (result.refused) return this.#fail(operation, refusalProblem(result as Refusal, this.#pool));
    if (result.failure) return this.#failByBug(operation, result.failure);
    if (result.attachment) result.bytes = parts[result.attachment];
    this.#engine.pendingBytes -= operation.bytes;
    operation.resolve(result as never);
  }

  #fail(operation: Operation, error: Error): void {
    this.#engine.pendingBytes -= operation.bytes;
    operation.reject(error);
  }

  /** Fails those that are still to go as well: they would only wait as long again. */
  #failAll({ writes, reads }: Batch, error: unknown): void {
    const isBug = error instanceof TypeError || error instanceof RangeError;
    const told = isBug || error instanceof Problem ? error : storeUnavailable();
    if (told !== error) this.#log.debug({ pool: this.#pool, cause: String(error) }, "a call failed");
    this.#wanted = false;
    for (const operation of [...writes, ...reads, ...this.#waiting.takeAll()]) this.#fail(operation, told);
  }

  #failByBug(operation: Operation, message: string): void {
    this.#fail(operation, new Error(`The engine failed in ${operation.name}: ${message}`));
  }
}
