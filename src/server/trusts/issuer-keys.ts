import { setTimeout as sleep } from "node:timers/promises";
import { createLocalJWKSet, errors, type JSONWebKeySet, type JWTVerifyGetKey } from "jose";
import type { Outbound } from "../../outbound/outbound.ts";
import { isLoopback } from "../../protocol/loopback.ts";
import { Problem } from "../../protocol/problem.ts";
import { withoutEndSlash } from "../../protocol/trust.ts";

/** How long a key that the issuer has withdrawn may still be believed. */
const KEEP_MS = 10 * 60_000;
/** Anybody can name an unknown key, and must not be able to flood the issuer that way. */
const PAUSE_MS = 1000;
const TIMEOUT_MS = 10_000;
const MOST_BYTES = 1024 * 1024;

/**
 * One issuer's signing keys, found by OpenID discovery. jose's remote key set refuses a new key for a
 * while after each fetch, which would fail builds at a rotation; this one waits its turn and asks again.
 */
export class IssuerKeys {
  readonly #issuer: string;
  readonly #outbound: Outbound;
  readonly #nowMs: () => number;
  #held: { find: JWTVerifyGetKey; untilMs: number } | undefined;
  #fetching: Promise<JWTVerifyGetKey> | undefined;
  #pause: Promise<void> | undefined;

  constructor(issuer: string, outbound: Outbound, nowMs: () => number) {
    this.#issuer = issuer;
    this.#outbound = outbound;
    this.#nowMs = nowMs;
  }

  readonly find: JWTVerifyGetKey = async (header, token) => {
    try {
      if (this.#held && this.#nowMs() < this.#held.untilMs) return await this.#held.find(header, token);
    } catch (error) {
      if (!(error instanceof errors.JWKSNoMatchingKey)) throw error;
    }
    this.#fetching ??= this.#fetch().finally(() => (this.#fetching = undefined));
    return (await this.#fetching)(header, token);
  };

  async #fetch(): Promise<JWTVerifyGetKey> {
    await this.#pause;
    this.#pause = sleep(PAUSE_MS, undefined, { ref: false });
    try {
      const signal = AbortSignal.timeout(TIMEOUT_MS);
      const find = createLocalJWKSet(
        await this.#getJson<JSONWebKeySet>(await this.#discover(signal), signal),
      );
      this.#held = { find, untilMs: this.#nowMs() + KEEP_MS };
      return find;
    } catch (error) {
      // A parser's message quotes the reply, and the caller has proved nothing yet.
      const { message, code } = error as NodeJS.ErrnoException;
      const cause = error instanceof SyntaxError ? "its reply is not JSON" : message || code;
      throw new Problem(
        "issuer_unavailable",
        `The server cannot get the keys of ${this.#issuer} (${cause}).`,
      );
    }
  }

  async #discover(signal: AbortSignal): Promise<string> {
    const url = `${this.#issuer}/.well-known/openid-configuration`;
    const found = await this.#getJson<{ issuer?: unknown; jwks_uri?: unknown } | null>(url, signal);
    if (withoutEndSlash(String(found?.issuer)) !== this.#issuer)
      throw new Error("its discovery document names another issuer");
    const keysUrl = String(found?.jwks_uri);
    const isSafe =
      URL.canParse(keysUrl) && (isLoopback(keysUrl) ? isLoopback(this.#issuer) : /^https:/i.test(keysUrl));
    if (!isSafe) throw new Error("its jwks_uri is not a public HTTPS URL");
    return keysUrl;
  }

  async #getJson<T>(url: string, signal: AbortSignal): Promise<T> {
    const request = { method: "GET", headers: { accept: "application/json" }, signal };
    const { statusCode, body } = await this.#outbound.request(url, request);
    const chunks: Buffer[] = [];
    let bytes = 0;
    for await (const chunk of body) {
      if ((bytes += chunk.length) > MOST_BYTES) throw new Error("its reply is over 1 MiB");
      chunks.push(chunk);
    }
    if (statusCode !== 200) throw new Error(`it answered with HTTP ${statusCode}`);
    return JSON.parse(Buffer.concat(chunks).toString()) as T;
  }
}
