// Group commit. Operations on one pool that arrive in one turn of the event loop, or while a call is out,
// go to the engine together, and so share one script start and one fsync.
import { randomBytes } from "node:crypto";
import type { Logger } from "pino";
import type { Answer, Attached, Call, FailedRead } from "../engine/wire/call.ts";
import type { Reads } from "../engine/wire/reads.ts";
import type { Refusal, Writes } from "../engine/wire/writes.ts";
import { Problem } from "../protocol/problem.ts";
import type { Engine } from "./engine.ts";
import { refusalProblem, storeUnavailable, wrongFormat } from "./refusals.ts";

/** The pool's side of a channel. */
export interface ChannelOwner {
  /** A call is about to be put together: the last chance to add to it. */
  beforeCall(): void;
  /** The rest of a call, asked for once its operations' inputs have been made. */
  context(): Pick<Call, "kinds" | "known" | "defaults" | "announce" | "clock">;
  /** Comes before the answer's operations are resolved. */
  onAnswer(answer: Answer, call: Call, secs: number): void;
}

export interface WriteOptions {
  /** Goes before submits and the like, since a lease depends on it. */
  urgent?: boolean;
  /** Roughly how many tasks it moves, and how many bytes of users' text it carries. */
  weight?: number;
  bytes?: number;
  attachment?: Buffer;
}

interface Operation extends WriteOptions {
  name: string;
  input: unknown;
  resolve(result: never): void;
  reject(error: Error): void;
}

const MOST_WEIGHT = 1000;
const MOST_BYTES = 2_000_000;
const MOST_READS = 200;

export class Channel {
  readonly #engine: Engine;
  readonly #pool: string;
  readonly #key: string;
  readonly #owner: ChannelOwner;
  readonly #log: Logger;
  readonly #id = randomBytes(9).toString("base64url");
  #sequence = 0;
  /** In the order that they go: left over from the last call, urgent, other. */
  readonly #writes: [Operation[], Operation[], Operation[]] = [[], [], []];
  #reads: Operation[] = [];
  #busy = false;
  #wanted = false;

  constructor(engine: Engine, pool: string, owner: ChannelOwner, log: Logger) {
    this.#engine = engine;
    this.#pool = pool;
    this.#key = engine.keyOf(pool);
    this.#owner = owner;
    this.#log = log;
  }

  get isIdle(): boolean {
    return !this.#busy;
  }

  /** An input that is a function is made as its call is, from what is known by then. */
  write<Name extends keyof Writes>(
    name: Name,
    input: Writes[Name][0] | (() => Writes[Name][0]),
    { urgent, weight = 1, bytes = 0, attachment }: WriteOptions = {},
  ): Promise<Writes[Name][1]> {
    this.#engine.pendingBytes += bytes;
    this.flushSoon();
    return new Promise((resolve, reject) => {
      this.#writes[urgent ? 1 : 2].push({ name, input, weight, bytes, attachment, resolve, reject });
    });
  }

  /** Sees every write that was answered before it. */
  read<Name extends keyof Reads>(
    name: Name,
    input: Reads[Name][0],
  ): Promise<Reads[Name][1] & { bytes?: Buffer }> {
    this.flushSoon();
    return new Promise((resolve, reject) => this.#reads.push({ name, input, bytes: 0, resolve, reject }));
  }

  flushSoon(): void {
    this.#wanted = true;
    if (this.#busy) return;
    this.#busy = true;
    setImmediate(() => void this.#flush());
  }

  async #flush(): Promise<void> {
    let writes: Operation[] = [];
    let reads: Operation[] = [];
    let settle: (() => void) | undefined;
    try {
      this.#owner.beforeCall();
      writes = this.#takeWrites();
      reads = this.#reads.splice(0, MOST_READS);
      this.#wanted = false;
      if (writes.length + reads.length > 0) settle = await this.#exchange(writes, reads);
    } catch (error) {
      this.#failAll([writes, reads], error);
    }
    // The next call leaves first, so that Redis works while this server writes its replies.
    if (this.#reads.length > 0 || this.#writes.some((queue) => queue.length > 0)) void this.#flush();
    else {
      this.#busy = false;
      if (this.#wanted) this.flushSoon();
    }
    settle?.();
  }

  #takeWrites(): Operation[] {
    let taken: Operation[] = [];
    let weight = 0;
    let bytes = 0;
    for (const queue of this.#writes) {
      let count = 0;
      for (; count < queue.length && weight < MOST_WEIGHT && bytes < MOST_BYTES; count++) {
        weight += queue[count]!.weight!;
        bytes += queue[count]!.bytes!;
      }
      if (count > 0) taken = taken.concat(queue.splice(0, count));
    }
    return taken;
  }

  /** Returns the function that gives the operations their results. */
  async #exchange(writes: Operation[], reads: Operation[]): Promise<(() => void) | undefined> {
    const attachments: Buffer[] = [];
    const inputs = writes.map(({ name, input, attachment }) => {
      const made = typeof input === "function" ? (input() as unknown) : input;
      return attachment ? [name, made, attachments.push(attachment)] : [name, made];
    });
    const call: Call = {
      server: this.#id,
      sequence: ++this.#sequence,
      writes: inputs as Call["writes"],
      reads: reads.map(({ name, input }) => [name as keyof Reads, input]),
      ...this.#owner.context(),
    };
    const sentAt = performance.now();
    const [reply, parts] = await this.#engine.run(this.#key, call, attachments);
    if ("storedFormat" in reply) throw wrongFormat(this.#pool, reply.storedFormat);
    if ("crashed" in reply) {
      this.#failByBug(writes.splice(reply.crashed, 1)[0]!, reply.message);
      this.#putBack(writes, reads);
      return undefined;
    }
    const secs = (performance.now() - sentAt) / 1000;
    if (reply.wrote) await this.#engine.redis.confirmWrites(this.#key);
    this.#owner.onAnswer(reply, call, secs);
    this.#putBack(writes.slice(reply.writes.length), reads.slice(reply.reads.length));
    return () => {
      reply.writes.forEach((result, at) => this.#settle(writes[at]!, result, parts));
      reply.reads.forEach((result, at) => this.#settle(reads[at]!, result, parts));
    };
  }

  #putBack(writes: Operation[], reads: Operation[]): void {
    if (writes.length > 0) this.#writes[0] = writes.concat(this.#writes[0]);
    if (reads.length > 0) this.#reads = reads.concat(this.#reads);
  }

  #settle(operation: Operation, given: unknown, parts: Buffer[]): void {
    const result = given as Partial<Refusal & FailedRead & Attached> & { bytes?: Buffer };
    if (result.refused) return this.#fail(operation, refusalProblem(result as Refusal, this.#pool));
    if (result.failure) return this.#failByBug(operation, result.failure);
    if (result.attachment) result.bytes = parts[result.attachment];
    this.#engine.pendingBytes -= operation.bytes!;
    operation.resolve(result as never);
  }

  #fail(operation: Operation, error: Error): void {
    this.#engine.pendingBytes -= operation.bytes!;
    operation.reject(error);
  }

  /** Fails those that are still to go as well: they would only wait as long again. */
  #failAll(sent: Operation[][], error: unknown): void {
    const isBug = error instanceof TypeError || error instanceof RangeError;
    const told = isBug || error instanceof Problem ? error : storeUnavailable();
    if (told !== error) this.#log.debug({ pool: this.#pool, cause: String(error) }, "a call failed");
    this.#wanted = false;
    for (const queue of [...sent, ...this.#writes, this.#reads]) {
      for (const operation of queue.splice(0)) this.#fail(operation, told);
    }
  }

  #failByBug(operation: Operation, message: string): void {
    this.#fail(operation, new Error(`The engine failed in ${operation.name}: ${message}`));
  }
}
