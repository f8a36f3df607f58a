import type { FastifyReply } from "fastify";
import { type PollRequest, Problem } from "../protocol/index.ts";
import type { Grant } from "./authenticator.ts";

const BURST_MS = 1000;
const SWEEP_MS = 60_000;

/** A poll that brings results, or gives tasks back. */
export const isReport = ({ finished, leave }: PollRequest): boolean => finished.length > 0 || leave;

/** Holds each identity to its `requestsPerSec`, on this server. */
export class RequestRates {
  readonly #clock: { nowMs: number } | undefined;
  /** By identity, so that a job gains nothing by exchanging its token again. */
  readonly #paidUntilMs = new Map<string, number>();
  #sweptMs = 0;

  constructor(clock?: { nowMs: number }) {
    this.#clock = clock;
  }

  /** Counts a request, or refuses it. */
  charge({ grant, reply }: { grant: Grant; reply: FastifyReply }): void {
    const rate = grant.limits.requestsPerSec;
    if (rate === undefined) return;
    const nowMs = this.#clock?.nowMs ?? performance.now();
    this.#sweep(nowMs);
    const costMs = 1000 / rate;
    const untilMs = Math.max(this.#paidUntilMs.get(grant.identity) ?? 0, nowMs) + costMs;
    // Rounded, as three thirds of a second must fit in one.
    const waitMs = Math.round(untilMs - nowMs - Math.max(BURST_MS, costMs));
    if (waitMs <= 0) return void this.#paidUntilMs.set(grant.identity, untilMs);
    reply.header("retry-after", Math.ceil(waitMs / 1000));
    throw new Problem(
      "rate_limited",
      `The token "${grant.name}" is over its limit of ${rate} requests a second: try again shortly.`,
    );
  }

  #sweep(nowMs: number): void {
    if (nowMs - this.#sweptMs < SWEEP_MS) return;
    this.#sweptMs = nowMs;
    for (const [identity, untilMs] of this.#paidUntilMs)
      if (untilMs < nowMs) this.#paidUntilMs.delete(identity);
  }
}
