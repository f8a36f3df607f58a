// One call of a webhook, as Standard Webhooks describes it.
import { Webhook } from "standardwebhooks";
import type { Outbound } from "../../outbound/outbound.ts";
import type { PoolSettings, TaskEvent } from "../../protocol/index.ts";

const TIMEOUT_MS = 10_000;

export interface Failure {
  error: string;
  /** The receiver wants no more calls. */
  isGone?: boolean;
  retryAfterMs?: number;
}

/** The header is a number of seconds or a date. */
function retryAfterMs(header: unknown): number | undefined {
  if (typeof header !== "string") return undefined;
  return (/^\s*\d+\s*$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now()) || undefined;
}

/** Redirects are not followed. */
export async function callWebhook(
  { url, secret }: NonNullable<PoolSettings["webhook"]>,
  data: TaskEvent,
  outbound: Outbound,
): Promise<Failure | undefined> {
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
    const { statusCode } = response;
    await response.body.dump();
    if (statusCode >= 200 && statusCode < 300) return undefined;
    if (statusCode === 410)
      return { error: "answered 410, so it is called no more until the webhook is set again", isGone: true };
    return { error: `answered ${statusCode}`, retryAfterMs: retryAfterMs(response.headers["retry-after"]) };
  } catch (error) {
    const cause = String((error as NodeJS.ErrnoException).code ?? "failed");
    return { error: timeout.aborted ? `no answer in ${TIMEOUT_MS / 1000} seconds` : cause };
  }
}
