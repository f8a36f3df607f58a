// How long a task will run: what it says, or else what like tasks took lately, or else its timeout. Nothing is
// stored, so a new leader learns again.
import type { Pool } from "../pool.ts";
import { timesOutAt } from "../tasks/attempts.ts";
import { lastAttempt, type Task, timeoutOf } from "../tasks/task.ts";
import type { Policy } from "./policy.ts";

/** Up to twice as many are held. */
const KINDS_KEPT = 10_000;
const TAB = 9;

const mix = (hash: number, number: number): number => Math.imul(hash ^ number, 0x01000193) ^ (hash >>> 15);

/** Up to the first tab, which in a label ends the name. */
function mixText(hash: number, text: string | undefined = "", withDigits = true): number {
  for (let at = 0, code; at < text.length && (code = text.charCodeAt(at)) !== TAB; at++)
    if (withDigits || code < 48 || code > 57) hash = mix(hash, code);
  return mix(hash, TAB);
}

/** The same queue, owner and kind, and the same name but for its digits. Hashes are small, to be quick as keys. */
function familyOf({ queue, label, options: { owner, kind } }: Task): number {
  const hash = mix(
    mix(queue.charCodeAt(0), queue.charCodeAt(1) << 8),
    (queue.charCodeAt(2) << 8) | queue.charCodeAt(3),
  );
  return mixText(mixText(mixText(hash, owner), kind), label, false) >> 2;
}

/** Within a family: the very same name, size and timeout. */
function twinsOf({ label, options: { cost = 0, timeoutMs = 0, resources } }: Task, family: number): number {
  let hash = mix(mix(mixText(family, label), cost), timeoutMs);
  if (resources) for (const each of resources) hash = mix(hash, each[1]);
  return hash >> 2;
}

export const likenessOf = (task: Task): number => twinsOf(task, familyOf(task));

export class Estimates implements Policy {
  readonly #pool: Pool;
  /** A mean in which each run counts as much as all before it. The older map goes when the newer one is full. */
  #recent = new Map<number, number>();
  #older = new Map<number, number>();

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  /** Undefined if there is only the default timeout to go by. */
  knownFor(task: Task): number | undefined {
    const { expectedMs, timeoutMs } = task.options;
    const ms = expectedMs ?? this.#learned(task);
    return ms === undefined ? timeoutMs : Math.min(ms, timeoutOf(task));
  }

  of(task: Task): number {
    return this.knownFor(task) ?? timeoutOf(task);
  }

  /** When a running task should end. One that is overdue is given as long again as it has run. */
  endOf(task: Task, ms = this.of(task)): number {
    const { now } = this.#pool;
    const attempt = lastAttempt(task)!;
    if (attempt.startedAt + ms > now) return attempt.startedAt + ms;
    return Math.max(Math.min(2 * now - attempt.startedAt, timesOutAt(task, attempt)), now);
  }

  /** A failure may have come early, and says little about a whole run. */
  reported(task: Task): void {
    const { outcome, startedAt } = lastAttempt(task)!;
    if (outcome !== "succeeded" && outcome !== "timeout") return;
    const ms = this.#pool.now - startedAt;
    const family = familyOf(task);
    this.#learn(family, ms);
    this.#learn(twinsOf(task, family), ms);
    if (this.#recent.size >= KINDS_KEPT) [this.#older, this.#recent] = [this.#recent, new Map()];
  }

  #learned(task: Task): number | undefined {
    const family = familyOf(task);
    return this.#meanOf(twinsOf(task, family)) ?? this.#meanOf(family);
  }

  #meanOf(key: number): number | undefined {
    return this.#recent.get(key) ?? this.#older.get(key);
  }

  #learn(key: number, ms: number): void {
    this.#recent.set(key, Math.ceil(((this.#meanOf(key) ?? ms) + ms) / 2));
  }
}
