// A session with a pool's leader, on a server that does not lead it.
import { Problem } from "../../protocol/index.ts";
import type { PoolKeys } from "../../store/pool/keys.ts";
import type { Host } from "../host.ts";
import type { OwnRequest } from "../own-request.ts";
import { LeadLost } from "../request.ts";
import { type FromLeader, type Message, Outbox, type ToLeader } from "./messages.ts";

/** How long the leader may be silent before it is pinged: while an answer is due, and while requests only wait. */
const PING_MS = { due: 100, waiting: 400 };
/** After this long without an answer to a ping, the leader is in doubt. */
const DOUBT_MS = 100;
/** A leader that is there, yet says nothing for this long, cannot reach this server. */
const DEAF_MS = 2500;
/** A leader forgets a session after ten idle minutes, so none is used again after this long. */
const IDLE_MS = 60_000;

/** A leader ends a silent session by itself after about as long as these take. */
const END_TRIES = 12;
const END_RETRY_MS = 250;
/** A number that no leader's message has, and how long one with it may take to come back. */
const OWN_MARK = 0;
const MARK_MS = 1000;

let sessions = 0;

interface Outstanding {
  request: OwnRequest;
  isWaiting: boolean;
  resolve(output: unknown): void;
  reject(error: unknown): void;
}

export interface RelayOwner {
  /** The leader may be gone. */
  doubt(relay: Relay): void;
  onEnd(relay: Relay): void;
}

export class Relay {
  /** The leader's. */
  readonly token: string;
  heardAt = performance.now();
  readonly #session: string;
  readonly #owner: RelayOwner;
  readonly #outbox: Outbox<ToLeader>;
  readonly #outstanding = new Map<number, Outstanding>();
  readonly #watch = setInterval(() => this.#check(), PING_MS.due / 2).unref();
  readonly #publishToSelf: (message: string) => Promise<number>;
  #lost: LeadLost | undefined;
  #isMarked = false;
  #ids = 0;
  /** How many of the outstanding requests are not waiting. */
  #due = 0;
  /** Since when the leader has owed a message. */
  #askedAt: number | undefined;
  #pingedAt = 0;

  constructor({ id, link }: Host, keys: PoolKeys, token: string, owner: RelayOwner) {
    this.token = token;
    this.#session = `${id}.${++sessions}`;
    this.#owner = owner;
    this.#publishToSelf = (message) => link.publish(keys.channel(id), message);
    this.#outbox = new Outbox(link, keys.channel(token), this.#session, (receivers) => {
      if (receivers === undefined) this.end(true);
      else if (receivers === 0) owner.doubt(this);
    });
  }

  perform(request: OwnRequest): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (this.#lost) return reject(this.#lost);
      const id = ++this.#ids;
      const { operation, input, bytes, waitMs, isRepeat } = request;
      this.#outstanding.set(id, { request, isWaiting: false, resolve, reject });
      this.#due++;
      this.#askedAt ??= performance.now();
      request.firstCommit = this.#outbox.add(["run", id, operation.name, input, bytes, waitMs, isRepeat]);
    });
  }

  receive(text: string): void {
    const [session, number, , items] = JSON.parse(text) as Message<FromLeader>;
    const outbox = this.#outbox;
    if (session !== this.#session || this.#lost) return;
    if (number === OWN_MARK) return this.end();
    if (number <= outbox.received) return;
    if (number > outbox.received + 1) return this.end();
    outbox.received = number;
    this.heardAt = performance.now();
    this.#askedAt = undefined;
    for (const item of items) {
      if (item[0] === "end") return this.end();
      this.#take(item);
    }
  }

  /** Sends at once what is still to go, such as word that a caller has gone. */
  flush(): void {
    this.#outbox.flush();
  }

  /** The lead has moved on, but the last leader's answers may be on their way. A mark to itself comes behind them. */
  endAfterLastAnswers(): void {
    if (this.#due === 0) return this.end();
    if (this.#isMarked) return;
    this.#isMarked = true;
    const mark: Message<FromLeader> = [this.#session, OWN_MARK, 0, []];
    this.#publishToSelf(JSON.stringify(mark)).then(
      (receivers) => (receivers === 0 ? this.end() : setTimeout(() => this.end(), MARK_MS).unref()),
      () => this.end(true),
    );
  }

  end(isStoreDown = false): void {
    if (this.#lost) return;
    this.#lost = new LeadLost(this.#session, isStoreDown, this.#outbox.received);
    clearInterval(this.#watch);
    this.#sayEnd(END_TRIES);
    this.#owner.onEnd(this);
    for (const { reject } of this.#outstanding.values()) reject(this.#lost);
    this.#outstanding.clear();
  }

  /** Otherwise the leader would go on giving tasks to polls that are parked in this session. */
  #sayEnd(tries: number): void {
    this.#outbox.sendLast(["end"]).catch(() => {
      if (tries > 1) setTimeout(() => this.#sayEnd(tries - 1), END_RETRY_MS).unref();
    });
  }

  #take(item: Exclude<FromLeader, ["end"]>): void {
    const [, id] = item;
    const outstanding = this.#outstanding.get(id);
    if (!outstanding) return;
    const { request } = outstanding;
    if (!outstanding.isWaiting) this.#due--;
    outstanding.isWaiting = true;
    if (item[0] === "waiting") return request.onWaiting(() => this.#stop(id, request), item[2] ?? undefined);
    this.#outstanding.delete(id);
    if (item[0] === "refused") return outstanding.reject(new Problem(item[2], item[3]));
    if (request.gone) this.#outbox.add(["gone", id]);
    outstanding.resolve(item[2] ?? undefined);
  }

  #stop(id: number, request: OwnRequest): void {
    if (this.#outstanding.has(id)) this.#outbox.add([request.gone ? "gone" : "stop", id]);
  }

  #check(): void {
    const now = performance.now();
    if (this.#outstanding.size === 0) {
      this.#askedAt = undefined;
      return now - this.heardAt > IDLE_MS ? this.end() : undefined;
    }
    const pingMs = this.#due > 0 ? PING_MS.due : PING_MS.waiting;
    const silentMs = now - (this.#askedAt ?? now);
    if (silentMs > DEAF_MS) return this.end();
    if (silentMs > PING_MS.due + DOUBT_MS) this.#owner.doubt(this);
    // A ping also tells the leader that this server is there, so one goes even while answers come in.
    const isSilent = now - Math.max(this.heardAt, this.#pingedAt) >= pingMs;
    if (!isSilent && now - this.#pingedAt < 2 * PING_MS.waiting) return;
    this.#pingedAt = now;
    this.#askedAt ??= now;
    this.#outbox.flush();
    this.#outbox.add();
  }
}
