// A leader's calls to Redis, one at a time. All that changes while one is out goes in the next, so commits grow
// with the load and share one fsync.
import { type Command, type Link, storeUnavailable } from "./link.ts";
import type { PoolKeys } from "./pool/keys.ts";

/** A primary that has been cut off still passes a call that only reads. A write needs its replicas. */
const WRITE_EVERY_MS = 1000;

/** The fence refused a call: another server leads, or Redis has lost commits. */
export class Fenced extends Error {}

export interface Committer {
  hasWrites(): boolean;
  /** The commands of the next commit. The last must set `commit` in the header to this number. */
  takeWrites(commit: number): Command[];
  /** A call is leaving. */
  onSend(): void;
  /** Comes before anybody who waited for the call goes on. `secs` is its round trip. */
  onAnswer(now: number, secs: number): void;
  /** No call will be made again. */
  onFailure(error: unknown): void;
}

class Call {
  readonly reads: Command[] = [];
  /** An answer to a user waits for it. */
  isAwaited = false;
  asBytes = false;
  resolve!: (replies: unknown[]) => void;
  reject!: (error: unknown) => void;
  readonly answered = new Promise<unknown[]>((resolve, reject) => {
    this.resolve = resolve;
    this.reject = reject;
  });

  constructor() {
    this.answered.catch(() => {});
  }
}

export class Commits {
  /** How many calls have left, and the number of the last commit among them. */
  calls = 0;
  number = 0;
  readonly #link: Pick<Link, "call" | "confirm">;
  readonly #keys: PoolKeys;
  readonly #token: string;
  readonly #committer: Committer;
  #next: Call | undefined;
  #out: Call | undefined;
  #confirmedAt = performance.now();
  #failure: { error: unknown } | undefined;

  constructor(link: Pick<Link, "call" | "confirm">, keys: PoolKeys, token: string, committer: Committer) {
    this.#link = link;
    this.#keys = keys;
    this.#token = token;
    this.#committer = committer;
  }

  /** Resolves once the next call, with all that has changed by then, is confirmed. */
  next(): Promise<unknown[]> {
    return this.#nextCall().answered;
  }

  /** The commands run after the writes of the next call. */
  readonly read = async (...commands: Command[]): Promise<unknown[]> => {
    const call = this.#nextCall();
    const end = call.reads.push(...commands);
    return (await call.answered).slice(end - commands.length, end);
  };

  /** Gives every string of the call as bytes, so it is for a leader that runs no requests yet. */
  readonly readBytes = (...commands: Command[]): Promise<unknown[]> => {
    this.#nextCall().asBytes = true;
    return this.read(...commands);
  };

  /**
   * Resolves once the present state may be shown: it is all confirmed, and a call has passed the fence that left
   * when more than `since` calls had. Undefined if that is so already.
   */
  safe(since: number): Promise<unknown> | undefined {
    const isUnconfirmed = this.#confirmedAt === -Infinity;
    if (this.calls > since && !this.#failure && !isUnconfirmed && !this.#committer.hasWrites())
      return this.#out?.answered;
    const call = this.#nextCall();
    call.isAwaited = true;
    return call.answered;
  }

  /** Fails whatever waits, and every later call. */
  stop(error: unknown): void {
    this.#failure ??= { error };
    for (const call of [this.#out, this.#next]) call?.reject(error);
    this.#next = undefined;
  }

  #nextCall(): Call {
    if (this.#next) return this.#next;
    const call = new Call();
    if (this.#failure) call.reject(this.#failure.error);
    else {
      this.#next = call;
      if (!this.#out) setImmediate(() => this.#sendNext());
    }
    return call;
  }

  #sendNext(): void {
    const call = this.#next;
    if (!call || this.#out) return;
    this.#next = undefined;
    this.#out = call;
    this.calls++;
    this.#send(call).catch((error: unknown) => this.#failure ?? this.#committer.onFailure(error));
  }

  async #send(call: Call): Promise<void> {
    const sentAt = performance.now();
    const mustWrite = sentAt - this.#confirmedAt > (call.isAwaited ? WRITE_EVERY_MS : Number.MAX_VALUE);
    const writes = mustWrite || this.#committer.hasWrites() ? this.#committer.takeWrites(++this.number) : [];
    this.#committer.onSend();
    const answer = await this.#link.call(
      this.#keys,
      this.#token,
      this.number,
      writes,
      call.reads,
      call.asBytes,
    );
    if (!answer) throw new Fenced();
    const secs = (performance.now() - sentAt) / 1000;
    let isSafe = true;
    if (writes.length > 0) {
      // With too few replicas the commit still stands, so the next call only has to wait for them again.
      await this.#link.confirm(this.#keys).catch(() => (isSafe = false));
      this.#confirmedAt = isSafe ? sentAt : -Infinity;
    }
    if (this.#failure) return;
    this.#out = undefined;
    this.#committer.onAnswer(answer.now, secs);
    // The next call leaves first, so that Redis works while this server writes its replies.
    this.#sendNext();
    if (isSafe) call.resolve(answer.reply);
    else call.reject(storeUnavailable());
  }
}
