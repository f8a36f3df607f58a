import { setTimeout as sleep } from "node:timers/promises";
import { Cluster } from "ioredis";
import type { Logger } from "pino";
import { addressOf, type Client, primariesOf } from "./redis-clients.ts";
import { probe, refusalIn, type Trouble } from "./write-probe.ts";

interface WatchOptions {
  prefix: string;
  minReplicas: number;
  label: string;
  log: Logger;
}

const PROBE_MS = 2000;
const ANSWER_MS = 2000;
/** How long a refusal counts that only somebody else has met. */
const REPORT_MS = 5000;

/** Knows whether Redis takes writes, and logs one line when it stops and one when it starts again. */
export class WriteWatch {
  readonly #client: Client;
  readonly #options: WatchOptions;
  readonly #timer = setInterval(() => void this.#check(), PROBE_MS).unref();
  #checking: Promise<boolean> | undefined;
  #reported: { trouble: Trouble; untilMs: number } | undefined;
  #loggedCode: string | undefined;

  constructor(client: Client, options: WatchOptions) {
    this.#client = client;
    this.#options = options;
  }

  areTaken(): Promise<boolean> {
    return Promise.race([this.#check(), sleep(ANSWER_MS, false, { ref: false })]);
  }

  report(error: unknown): void {
    const trouble = refusalIn(error);
    if (!trouble) return;
    this.#reported = { trouble, untilMs: performance.now() + REPORT_MS };
    if (trouble.code !== this.#loggedCode) void this.#check();
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  /** A Redis that cannot be asked is an outage, which the connection logs. */
  #check(): Promise<boolean> {
    return (this.#checking ??= this.#probeAll()
      .catch(() => false)
      .finally(() => (this.#checking = undefined)));
  }

  async #probeAll(): Promise<boolean> {
    const { label, log } = this.#options;
    const nodes = primariesOf(this.#client);
    if (nodes.length === 0) return false;
    const found = await Promise.all(nodes.map((node) => probe(this.#client, node, this.#options)));
    const at = found.findIndex(Boolean);
    // What the probe can see for itself is over as soon as it passes.
    const isSeen = at >= 0 || this.#reported?.trouble.code !== "NOPERM";
    if (isSeen || performance.now() > this.#reported!.untilMs) this.#reported = undefined;
    const trouble = found[at] ?? this.#reported?.trouble;

    if (trouble?.code !== this.#loggedCode) {
      const redis = at >= 0 && this.#client instanceof Cluster ? addressOf(nodes[at]!) : label;
      if (trouble) log.warn({ redis, cause: trouble.cause, fix: trouble.fix }, "Redis takes no writes");
      else log.info({ redis }, "Redis takes writes again");
    }
    this.#loggedCode = trouble?.code;
    return !trouble;
  }
}
