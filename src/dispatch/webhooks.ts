// Delivers a pool's outbox. Any server may; a notice that one has taken is hidden from the others for a while.
import { Webhook } from "standardwebhooks";
import { request } from "undici";
import type { Notice } from "../engine/wire/writes.ts";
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
  stop: AbortSignal,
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
    const response = await request(url, {
      method: "POST",
      headers,
      body,
      signal: AbortSignal.any([stop, timeout]),
    });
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
  readonly #stopping = new AbortController();
  #wanted = false;
  #busy = false;

  constructor(pool: string, mirror: Mirror, channel: Channel) {
    this.#pool = pool;
    this.#mirror = mirror;
    this.#channel = channel;
  }

  deliverDue(): void {
    this.#wanted = true;
    if (this.#busy) return;
    this.#busy = true;
    // If Redis fails, the notices stay in the outbox for a later tick.
    this.#drain()
      .catch(() => {})
      .finally(() => (this.#busy = false));
  }

  stop(): void {
    this.#stopping.abort();
  }

  async #drain(): Promise<void> {
    const { signal } = this.#stopping;
    while (this.#wanted && !signal.aborted) {
      this.#wanted = false;
      const { notices } = await this.#channel.write("takeNotices", { most: AT_ONCE, holdMs: HOLD_MS });
      const { webhook } = this.#mirror.settings;
      const deliver = async (notice: Notice): Promise<void> => {
        const error = webhook ? await post(webhook, this.#pool, notice, signal) : undefined;
        if (!signal.aborted)
          await this.#channel.write("settleNotices", { settled: [{ task: notice.task, error }] });
      };
      await Promise.all(notices.map(deliver));
      this.#wanted ||= notices.length === AT_ONCE;
    }
  }
}
