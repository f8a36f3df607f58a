import { onAbort } from "./abort.ts";
import { bearer, JobCredentials } from "./credentials.ts";
import { hasCode, MusterError, unexpectedReply, unreachable } from "./error.ts";
import type { JobToken } from "./job-token.ts";
import { parseJson, stringifyJson } from "./json.ts";
import {
  askedPauseSecs,
  isPassing,
  longestRetrySecs,
  readRetryAfter,
  retryDelayMs,
  sleep,
  wasNotApplied,
} from "./retry.ts";
import { readText, fetchTransport, type HttpReply, type Transport } from "./transport.ts";

/** A failure this short, such as one server of several restarting, is not worth a word. */
const BLIP_MS = 1000;

export interface ClientOptions {
  url: string;
  token: string | JobToken;
  /** How long to keep repeating a call that fails for a passing reason. Default 30. */
  retrySecs?: number;
  /** The same, until something has answered at this address for the first time. Default: `retrySecs`. */
  firstContactSecs?: number;
  /** How long the server may stay silent, beyond any wait that a call asks for. Default 30. */
  timeoutSecs?: number;
  /** Called when a call has been failing for a second, and with null when one gets through again. */
  onOutage?(error: MusterError | null): void;
  transport?: Transport;
}

export interface CallOptions {
  signal?: AbortSignal;
  /** For this call alone. `Infinity` rides out any outage. */
  retrySecs?: number;
  /** The most of a `Retry-After` to wait. Default 300. */
  longestPauseSecs?: number;
}

export interface Call extends CallOptions {
  method: "GET" | "POST" | "PATCH" | "DELETE";
  path: string;
  query?: object;
  headers?: Record<string, string>;
  json?: unknown;
  bytes?: Uint8Array;
  /** How long the server may rightly stay silent. */
  waitSecs?: number | null;
  /** Doing it twice would do harm, so it is repeated only after a failure known to have had no effect. */
  once?: boolean;
  /** The error with which a repeat finds that its own first try did the work. */
  doneIfRepeatGets?: string;
}

/** Takes a good reply. One that keeps the body for later ends it with `hangUp`. */
type Reader<T> = (reply: HttpReply, hangUp: () => void) => Promise<T>;

function queryString(query: object = {}): string {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values].flat().flatMap((value) => (value == null ? [] : [[name, String(value)] as [string, string]])),
  );
  return pairs.length > 0 ? `?${new URLSearchParams(pairs)}` : "";
}

export function segment(name: string): string {
  // A URL would swallow these, and so lead to another route.
  if (/^\.{0,2}$/.test(name.trim())) throw new TypeError(`"${name}" is not a name or an id.`);
  return encodeURIComponent(name.trim());
}

export function baseUrl(text: string): string {
  const withScheme = text.includes("://") ? text.trim() : `http://${text.trim()}`;
  const url = URL.canParse(withScheme) ? new URL(withScheme) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw new TypeError("The server's address must be a URL such as http://127.0.0.1:8470.");
  }
  return url.origin + url.pathname.replace(/\/+$/, "");
}

/** One server's address and token, and the rules for repeating a call. */
export class Connection {
  readonly url: string;
  readonly #options: ClientOptions;
  readonly #credentials: string | JobCredentials;
  #hasAnswered = false;
  #inOutage = false;

  constructor(options: ClientOptions) {
    this.url = baseUrl(options.url);
    this.#options = options;
    const { token } = options;
    this.#credentials =
      typeof token === "string" ? bearer(token) : new JobCredentials(() => this.#exchange(token));
  }

  json<T>(call: Call): Promise<T> {
    return this.send(call, (reply) => this.#readJson<T>(reply));
  }

  /** Sends a call, and again for as long as that is safe and may help. */
  async send<T>(call: Call, read: Reader<T>): Promise<T> {
    const body = call.bytes ?? (call.json === undefined ? undefined : stringifyJson(call.json));
    let firstFailureAt: number | undefined;
    let mayBeApplied = false;
    const job = typeof this.#credentials === "string" ? undefined : this.#credentials;
    let mayRenew = job !== undefined;
    for (let failures = 0; ; failures++) {
      call.signal?.throwIfAborted();
      let authorization: string | undefined;
      try {
        authorization = job ? await job.header(call.signal) : (this.#credentials as string);
        const result = await this.#sendOnce(call, authorization, body, read);
        this.#noteOutage(null);
        return result;
      } catch (error) {
        call.signal?.throwIfAborted();
        if (mayBeApplied && (error as MusterError).code === call.doneIfRepeatGets) return undefined as T;
        if (mayRenew && authorization && hasCode(error, "unauthenticated")) {
          mayRenew = false;
          job!.forget(authorization);
          continue;
        }
        if (!isPassing(error)) throw error;
        mayBeApplied ||= authorization !== undefined && !wasNotApplied(error);
        firstFailureAt ??= performance.now();
        const leftMs =
          firstFailureAt +
          Math.min(this.#retrySecs(call), longestRetrySecs(error)) * 1000 -
          performance.now();
        const askedMs = Math.min(askedPauseSecs(failures, error), call.longestPauseSecs ?? 300) * 1000;
        if (leftMs <= askedMs || (call.once && mayBeApplied)) throw error;
        if (performance.now() - firstFailureAt > BLIP_MS || askedMs > BLIP_MS) this.#noteOutage(error);
        await sleep(Math.min(askedMs + retryDelayMs(failures), leftMs), call.signal);
      }
    }
  }

  /** One try: the call that needs the token repeats it, by its own rules. */
  async #exchange(job: JobToken): Promise<string> {
    const jobToken = await job.get(this.url, AbortSignal.timeout((this.#options.timeoutSecs ?? 30) * 1000));
    const call: Call = { method: "POST", path: "/v1/tokens/exchange", query: { trust: job.trust } };
    const read = (reply: HttpReply): Promise<{ token: string }> => this.#readJson(reply);
    return (await this.#sendOnce(call, bearer(jobToken), undefined, read)).token;
  }

  async #readJson<T>(reply: HttpReply): Promise<T> {
    const text = await readText(reply);
    if (reply.status === 204) return undefined as T;
    if (!reply.header("content-type")?.includes("json")) throw unexpectedReply(this.url, reply.status);
    return parseJson<T>(text);
  }

  #retrySecs(call: Call): number {
    const { retrySecs = 30, firstContactSecs = retrySecs } = this.#options;
    return call.retrySecs ?? (this.#hasAnswered ? retrySecs : firstContactSecs);
  }

  #noteOutage(error: MusterError | null): void {
    if (this.#inOutage === (error !== null)) return;
    this.#inOutage = error !== null;
    this.#options.onOutage?.(error);
  }

  async #sendOnce<T>(
    call: Call,
    authorization: string,
    body: string | Uint8Array | undefined,
    read: Reader<T>,
  ): Promise<T> {
    const { transport = fetchTransport, timeoutSecs = 30 } = this.#options;
    const headers: Record<string, string> = { authorization, ...call.headers };
    if (body !== undefined)
      headers["content-type"] = call.bytes ? "application/octet-stream" : "application/json";

    const attempt = new AbortController();
    const abort = (): void => attempt.abort();
    const silenceSecs = (call.waitSecs ?? 0) + timeoutSecs;
    const timer = setTimeout(abort, silenceSecs * 1000);
    const stopListening = onAbort(call.signal, abort);
    try {
      const url = this.url + call.path + queryString(call.query);
      const reply = await transport({ method: call.method, url, headers, body, signal: attempt.signal });
      this.#hasAnswered = true;
      if (reply.status < 200 || reply.status > 299) throw await this.#refusal(reply);
      return await read(reply, abort);
    } catch (error) {
      if (error instanceof MusterError) throw error;
      throw unreachable(
        this.url,
        attempt.signal.aborted ? new Error(`no answer in ${silenceSecs} s`) : error,
      );
    } finally {
      clearTimeout(timer);
      stopListening();
    }
  }

  async #refusal(reply: HttpReply): Promise<MusterError> {
    const { status } = reply;
    const text = await readText(reply);
    const retryAfterSecs = readRetryAfter(reply.header("retry-after"));
    const isProblem = reply.header("content-type")?.includes("problem+json");
    // A gateway's errors may have the same media type.
    const { code, detail } = isProblem ? parseJson<{ code?: string; detail?: string }>(text) : {};
    if (!code || !detail) return unexpectedReply(this.url, status, retryAfterSecs);
    return new MusterError(detail, { code, status, retryAfterSecs });
  }
}
