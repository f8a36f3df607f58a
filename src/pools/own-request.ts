import type { Caller, Operation, Request } from "./request.ts";

/** What a server knows of its requests, wherever they run. */
export class OwnRequests {
  readonly waiting = new Set<OwnRequest>();
  parkedPolls = 0;
  /** Bytes of users' text in requests that have been neither answered nor stored. */
  pendingBytes = 0;
  /** Once the server is shutting down, nothing waits. */
  mayWait = true;

  stopWaiting(): void {
    this.mayWait = false;
    for (const request of this.waiting) request.endWait();
  }
}

export interface RequestOptions {
  caller?: Caller;
  waitMs?: number;
  bytes?: number;
}

/** A request that came to this server. It may be run more than once, by one leader after another. */
export class OwnRequest implements Request {
  readonly operation: Operation;
  readonly input: unknown;
  bytes: number;
  isRepeat = false;
  firstCommit = Infinity;
  undo: (() => void) | undefined = undefined;
  /** It has been stored as far as it goes, and waits. */
  isWaiting = false;
  readonly #all: OwnRequests;
  readonly #caller: Caller | undefined;
  readonly #waitsUntil: number;
  #end: (() => void) | undefined;

  constructor(
    all: OwnRequests,
    operation: Operation,
    input: unknown,
    { caller, waitMs = 0, bytes = 0 }: RequestOptions,
  ) {
    this.operation = operation;
    this.input = input;
    this.bytes = bytes;
    this.#all = all;
    this.#caller = caller;
    this.#waitsUntil = waitMs > 0 ? performance.now() + waitMs : 0;
    all.pendingBytes += bytes;
  }

  get gone(): boolean {
    return this.#caller?.gone === true;
  }

  get waitMs(): number {
    if (this.#waitsUntil === 0 || !this.#all.mayWait || this.gone) return 0;
    return Math.max(Math.ceil(this.#waitsUntil - performance.now()), 0);
  }

  onWaiting(end: () => void, patch: object | undefined): void {
    this.#end = end;
    Object.assign(this.input as object, patch);
    if (!this.isWaiting) {
      this.#count(1);
      this.isWaiting = true;
      this.#all.waiting.add(this);
      this.#caller?.onGone(() => this.endWait());
    }
    if (!this.#all.mayWait || this.gone) end();
  }

  endWait(): void {
    this.#end?.();
  }

  /** Call it once, when the request has been answered. */
  close(): void {
    this.#end = undefined;
    this.#count(this.isWaiting && this.#all.waiting.delete(this) ? -1 : 0);
  }

  #count(change: number): void {
    if (change !== 0 && this.operation.name === "poll") this.#all.parkedPolls += change;
    this.#all.pendingBytes -= this.bytes;
    this.bytes = 0;
  }
}
