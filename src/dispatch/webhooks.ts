// Delivers a pool's outbox. Any server may; a notice that one has taken is hidden from the others for a while.
import { Webhook } from "standardwebhooks";
import type { Notice } from "../engine/wire/writes.ts";
import { Outbound } from "../outbound/outbound.ts";
import type { PoolSettings } from "../protocol/index.ts";
import type { Channel } from "../store/channel.ts";
import type { Mirror } from "./mirror/mirror.ts";
import { eventOf } from "./views/event.ts";

const AT_ONCE = 32;
const TIMEOUT_MS = 10_000;
const HOLD_MS = 30_000;

/** Returns why it failed, if it did. Redirects are not followed. */
async function post(
  { url, secret }: NonNullable<PoolSettings["webhook"]>,
  pool: string,
  notice: Notice,
  outbound: Outbound,
): Promise<string | undefined> {
  const data = eventOf(pool, notice);
  const body = JSON.stringify({ type: `task.${data.state}`, timestamp: data.at, data });
  // The signature format separates its parts with dots.
  const id = `msg_${data.task.replaceAll(".", "+")}`;
  const sentAt = new Date();
  const headers = {
    "content-type": "application/json",
    "webhook-id": id,
    "webhook-timestamp": String(Math.floor(sentAt.getTime() / 1000)),
    "webhook-signature": new Webhook(secret).sign(id, sentAt, body),
  };
  const timeout = AbortSignal.timeout(TIMEOUT_MS);
  try {
    const response = await outbound.request(url, { method: "POST", headers, body, signal: timeout });
    await response.body.dump();
    return response.statusCode >= 200 && response.statusCode < 300
      ? undefined
      : `answered ${response.statusCode}`;
  } catch (error) {
    return timeout.aborted
      ? `no answer in ${TIMEOUT_MS / 1000} seconds`
      : ((error as NodeJS.ErrnoException).code ?? "failed").toString();
  }
}

export class Webhooks {
  readonly #pool: string;
  readonly #mirror: Mirror;
  readonly #channel: Channel;
  readonly #outbound = new Outbound();
  #wanted = false;
  #taking = false;
  #sending = 0;

  constructor(pool: string, mirror: Mirror, channel: Channel) {
    this.#pool = pool;
    this.#mirror = mirror;
    this.#channel = channel;
  }

  deliverDue(): void {
    this.#wanted = true;
    this.#takeMore();
  }

  stop(): void {
    this.#outbound.destroy();
  }

  /** Each delivery frees its own slot, so one that hangs holds up no other. */
  #takeMore(): void {
    const most = AT_ONCE - this.#sending;
    if (!this.#wanted || this.#taking || most === 0 || this.#outbound.destroyed) return;
    this.#wanted = false;
    this.#taking = true;
    // If Redis fails, the notices stay in the outbox for a later tick.
    this.#channel
      .write("takeNotices", { most, holdMs: HOLD_MS })
      .then(({ notices }) => {
        this.#wanted ||= notices.length === most;
        for (const notice of notices) this.#deliver(notice).catch(() => {});
      })
      .catch(() => {})
      .finally(() => ((this.#taking = false), this.#takeMore()));
  }

  async #deliver(notice: Notice): Promise<void> {
    const { webhook } = this.#mirror.settings;
    this.#sending++;
    try {
      const error = webhook ? await post(webhook, this.#pool, notice, this.#outbound) : undefined;
      if (!this.#outbound.destroyed)
        await this.#channel.write("settleNotices", { settled: [{ task: notice.task, error }] });
    } finally {
      this.#sending--;
      this.#takeMore();
    }
  }
}
