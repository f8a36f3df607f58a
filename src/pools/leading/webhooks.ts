// Delivers a pool's outbox. A notice stays there until it has been delivered, so a crash can only repeat it.
import { GRACE_MS } from "../../core/tasks/erase.ts";
import { eventOf } from "../../core/tasks/view.ts";
import { DAY_MS, HOUR_MS, MINUTE_MS } from "../../core/units.ts";
import { Outbound } from "../../outbound/outbound.ts";
import { LIMITS } from "../../protocol/index.ts";
import { bytesOfNotice, type Notice } from "../../store/pool/writes.ts";
import { ignore } from "../host.ts";
import type { Leader } from "./leader.ts";
import { callWebhook, type Failure } from "./webhook-call.ts";

const AT_ONCE = 32;
const DROPPED_AT_ONCE = 100;
const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 10 * MINUTE_MS;
const LONGEST_RETRY_AFTER_MS = HOUR_MS;
const GIVE_UP_MS = 3 * DAY_MS;

const idOf = ({ event }: Notice): string => event[5][0]!;
const endedAtOf = ({ event }: Notice): number => event[0];

export class Webhooks {
  readonly #leader: Leader;
  readonly #outbound = new Outbound();
  /** The notices that are being sent. Nothing else may change these in Redis. */
  readonly #sending = new Map<string, Notice>();
  /** Reads of the outbox take turns, so that no two act on one notice. */
  #turn: Promise<unknown> = Promise.resolve();
  #isTakePlanned = false;
  /** The receiver has asked for a pause. */
  #pausedUntil = 0;

  constructor(leader: Leader) {
    this.#leader = leader;
  }

  stop(): void {
    this.#outbound.destroy();
  }

  deliverDue(): void {
    const { pool } = this.#leader;
    const mayTake = pool.totals.webhooks.pending > this.#sending.size && this.#sending.size < AT_ONCE;
    if (this.#isTakePlanned || !mayTake || pool.now < this.#pausedUntil) return;
    this.#isTakePlanned = true;
    // If Redis fails, the notices stay in the outbox for a later tick.
    this.#inTurn(async () => {
      this.#isTakePlanned = false;
      for (const notice of await this.#read(String(pool.now), AT_ONCE - this.#sending.size))
        this.#deliver(notice).catch(ignore);
    }).catch(ignore);
  }

  dropOverflow(): Promise<void> {
    const { webhooks } = this.#leader.pool.totals;
    return this.#dropWhile(() => webhooks.pending > LIMITS.pendingWebhooks, "too many were pending");
  }

  /** For when memory is short. A notice that is young, and whose receiver works, stays. */
  trim(isShort: () => boolean): Promise<void> {
    const { pool } = this.#leader;
    const { webhooks, trimmed } = pool.totals;
    const mayGo = (notice: Notice): boolean =>
      webhooks.failing > 0 || endedAtOf(notice) + GRACE_MS <= pool.now;
    return this.#dropWhile(
      isShort,
      "Redis was short of memory",
      (notice) => mayGo(notice) && ++trimmed.notices > 0,
    );
  }

  /** Takes an erased task's name and tags out of its notice. */
  forgetLabel(id: string): Promise<void> {
    const leader = this.#leader;
    if (leader.pool.totals.webhooks.pending === 0) return Promise.resolve();
    return this.#inTurn(async () => {
      const sent = this.#sending.get(id);
      const [text] = sent ? [] : await leader.reads.fields(leader.keys.notices, [id]);
      const notice = sent ?? (text ? (JSON.parse(text) as Notice) : undefined);
      if (!notice) return;
      leader.step(({ totals, changes }) => {
        totals.bytes.notices -= notice.label.length;
        notice.label = "";
        changes.any = true;
        leader.write(["HSET", leader.keys.notices, id, JSON.stringify(notice)]);
      });
    });
  }

  #inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    const done = this.#turn.then(work);
    this.#turn = done.catch(ignore);
    return done;
  }

  /** The first notices that are due by a time, but for those that are being sent. */
  async #read(dueBy: string, most: number): Promise<Notice[]> {
    const { reads, keys } = this.#leader;
    // One that is settled while the read is out may still be in its answer.
    const taken = new Set(this.#sending.keys());
    const due = await reads.one<string[]>(
      "ZRANGEBYSCORE",
      keys.outbox,
      "-inf",
      dueBy,
      "LIMIT",
      "0",
      String(most + taken.size),
    );
    const ids = due.filter((id) => !taken.has(id)).slice(0, most);
    return (await reads.fields(keys.notices, ids)).flatMap((text) =>
      text ? (JSON.parse(text) as Notice) : [],
    );
  }

  async #dropWhile(
    mustGo: () => boolean,
    cause: string,
    mayGo: (notice: Notice) => boolean = () => true,
  ): Promise<void> {
    const leader = this.#leader;
    for (let hasMore = true; hasMore && leader.pool.totals.webhooks.pending > 0 && mustGo();) {
      hasMore = await this.#inTurn(async () => {
        const notices = await this.#read("+inf", DROPPED_AT_ONCE);
        const drop = (notice: Notice): boolean =>
          mustGo() && mayGo(notice) && this.#remove(notice, `dropped, since ${cause}`);
        return leader.step(() => notices.every(drop)) && notices.length === DROPPED_AT_ONCE;
      });
    }
  }

  /** Each delivery frees its own place, so one that hangs holds up no other. */
  async #deliver(notice: Notice): Promise<void> {
    const leader = this.#leader;
    const { settings, totals, name } = leader.pool;
    const { webhooks } = totals;
    this.#sending.set(idOf(notice), notice);
    try {
      let failure: Failure | undefined;
      if (webhooks.isGone) failure = { error: webhooks.lastError!, isGone: true };
      else if (settings.webhook)
        failure = await callWebhook(
          settings.webhook,
          eventOf(name, idOf(notice), notice.event, notice.label),
          this.#outbound,
        );
      // What a receiver says does not count for one that has replaced it meanwhile.
      if (failure && leader.pool.settings.webhook?.url !== settings.webhook?.url)
        failure = { error: failure.error };
      leader.step(() => this.#settle(notice, failure));
    } finally {
      this.#sending.delete(idOf(notice));
    }
    this.deliverDue();
  }

  #settle(notice: Notice, failure: Failure | undefined): void {
    const { pool, keys } = this.#leader;
    const { webhooks } = pool.totals;
    if (failure?.isGone) webhooks.isGone = true;
    if (!failure || failure.isGone || pool.now >= endedAtOf(notice) + GIVE_UP_MS)
      return void this.#remove(notice, failure?.error);
    const asked = Math.min(failure.retryAfterMs ?? 0, LONGEST_RETRY_AFTER_MS);
    const dueAt = pool.now + Math.max(Math.min(FIRST_RETRY_MS * 2 ** notice.tries, LONGEST_RETRY_MS), asked);
    if (asked > 0) this.#pausedUntil = Math.max(this.#pausedUntil, pool.now + asked);
    if (notice.tries++ === 0) webhooks.failing++;
    webhooks.lastError = failure.error;
    pool.changes.any = true;
    this.#leader.write(
      ["HSET", keys.notices, idOf(notice), JSON.stringify(notice)],
      ["ZADD", keys.outbox, String(dueAt), idOf(notice)],
    );
  }

  /** With an error, it counts as dropped. */
  #remove(notice: Notice, error: string | undefined): true {
    const { pool, keys } = this.#leader;
    const { webhooks, bytes } = pool.totals;
    webhooks.pending--;
    bytes.notices -= bytesOfNotice(notice);
    if (notice.tries > 0) webhooks.failing--;
    if (error !== undefined) webhooks.dropped++;
    webhooks.lastError = error ?? webhooks.lastError;
    pool.changes.any = true;
    this.#leader.write(["HDEL", keys.notices, idOf(notice)], ["ZREM", keys.outbox, idOf(notice)]);
    return true;
  }
}
