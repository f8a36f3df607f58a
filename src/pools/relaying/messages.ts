// Servers may have no path to each other, so requests reach a leader through Redis, in numbered messages of JSON.
// Messages can be lost but not reordered. Either side that sees a gap ends the session.
import type { ProblemCode } from "../../protocol/index.ts";
import type { Link } from "../../store/link.ts";

export type ToLeader =
  | [
      what: "run",
      id: number,
      operation: string,
      input: unknown,
      bytes: number,
      waitMs: number,
      isRepeat: boolean,
    ]
  /** Answer now; or nobody will read the answer. */
  | [what: "stop" | "gone", id: number]
  /** The last message of a session. It counts even after a gap. */
  | [what: "end"];

export type FromLeader =
  | [what: "done", id: number, output: unknown]
  | [what: "refused", id: number, code: ProblemCode, detail: string]
  | [what: "waiting", id: number, patch: object | null]
  | [what: "end"];

/** `acknowledged` is the number of the last message that came the other way. One without items is a ping. */
export type Message<Item> = [session: string, number: number, acknowledged: number, items: Item[]];

/** Asks a leader to raise its beat, and so to show that it can both hear and write. */
export const KNOCK = "";

/** A session's id begins with that of its server, which names the channel for replies. */
export const serverOf = (session: string): string => session.slice(0, session.indexOf("."));

/** One side's messages. What is added in a turn of the event loop leaves together. */
export class Outbox<Item> {
  /** The number of the last message that left, and of the last that came. */
  sent = 0;
  received = 0;
  readonly #link: Link;
  readonly #channel: string;
  readonly #session: string;
  readonly #onSent: (receivers: number | undefined, number: number) => void;
  #items: Item[] | undefined;
  #published: Promise<void> | undefined;

  /** `onSent` gets no count of receivers if Redis failed. */
  constructor(
    link: Link,
    channel: string,
    session: string,
    onSent: (receivers: number | undefined, number: number) => void,
  ) {
    this.#link = link;
    this.#channel = channel;
    this.#session = session;
    this.#onSent = onSent;
  }

  /** Returns the number of the message that will carry it. Without an item, it only makes sure that one leaves. */
  add(item?: Item): number {
    if (!this.#items) setImmediate(() => this.flush());
    this.#items ??= [];
    if (item) this.#items.push(item);
    return this.sent + 1;
  }

  /** Resolves once Redis has answered for all that was added. */
  async flushed(): Promise<void> {
    this.flush();
    await this.#published;
  }

  flush(): void {
    if (!this.#items) return;
    const number = ++this.sent;
    const message: Message<Item> = [this.#session, number, this.received, this.#items];
    this.#items = undefined;
    this.#published = this.#link.publish(this.#channel, JSON.stringify(message)).then(
      (receivers) => this.#onSent(receivers, number),
      () => this.#onSent(undefined, number),
    );
  }

  /** In place of whatever has yet to leave. It may be sent more than once. */
  sendLast(item: Item): Promise<unknown> {
    this.#items = undefined;
    const message: Message<Item> = [this.#session, this.sent + 1, this.received, [item]];
    return this.#link.publish(this.#channel, JSON.stringify(message));
  }
}
