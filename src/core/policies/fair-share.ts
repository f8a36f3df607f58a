// In a fair pool the best priority goes first; within it, the owner with the least running cost for its weight;
// then the one served longest ago. Owners are counted in every pool, to be right at once when it turns fair.
import type { Bot } from "../fleet/bot.ts";
import type { Pool } from "../pool.ts";
import type { Share } from "../queues/lane-index.ts";
import type { Lane, Owner } from "../queues/lane.ts";
import { costOf, type Task } from "../tasks/task.ts";
import { Timer } from "../timers.ts";
import { HOUR_MS } from "../units.ts";
import type { Policy } from "./policy.ts";

/** An owner that has run nothing for this long is as good as new. */
const FORGET_AFTER_MS = HOUR_MS;
/** Past this many owners, one is forgotten as soon as it has no task. */
const MOST_IDLE = 20_000;

export type OwnerRecord = [turn: number, servedAt: number];

export class Account implements Owner {
  readonly name: string;
  readonly contested = new Set<Share>();
  load = 0;
  /** The number of its latest placement, and when that was. */
  turn = 0;
  servedAt = 0;
  /** The cost of its running tasks, and how many lanes it has. */
  used = 0;
  lanes = 0;
  timer: Timer | undefined;

  constructor(name: string) {
    this.name = name;
  }

  toJSON(): OwnerRecord {
    return [this.turn, this.servedAt];
  }
}

export class FairShare implements Policy {
  readonly table = "owner";
  readonly #pool: Pool;
  /** The empty name is that of tasks without an owner. */
  readonly #accounts = new Map<string, Account>();
  readonly #everyone = new Account("");

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  get size(): number {
    return this.#accounts.size;
  }

  /** An owner that the pool does not know is kept only once it has a lane. */
  ownerOf({ options: { owner = "" } }: Task): Account {
    if (this.#pool.settings.order !== "fair") return this.#everyone;
    return this.#accounts.get(owner) ?? new Account(owner);
  }

  weightOf({ name }: Account): number {
    return this.#pool.rules.weights.get(name) ?? 1;
  }

  laneKey({ options: { owner } }: Task): string {
    return owner !== undefined && this.#pool.settings.order === "fair" ? `\towner ${owner}` : "";
  }

  laneOpened({ owner }: Lane): void {
    if (owner !== this.#everyone) this.#keep(owner as Account).lanes++;
  }

  laneClosed({ owner }: Lane): void {
    if (owner !== this.#everyone) (owner as Account).lanes--;
  }

  starting(task: Task): void {
    const { changes, totals, now } = this.#pool;
    const account = this.#named(task.options.owner ?? "");
    // Only its first placement of a commit need ask for it to be saved.
    if (account.turn < changes.placements[0]![0]) changes.save("owner", account.name, account);
    account.turn = totals.placement;
    account.servedAt = now;
  }

  counted(task: Task, _bot: Bot, change: 1 | -1): void {
    const account = this.#named(task.options.owner ?? "");
    account.used += costOf(task) * change;
    this.#rerank(account);
    if (this.#accounts.size > MOST_IDLE && account.used + account.lanes === 0) this.#forget(account);
  }

  configured(): void {
    for (const account of this.#accounts.values()) this.#rerank(account, true);
  }

  restoreRecord(name: string, record: OwnerRecord): void {
    const account = this.#named(name);
    [account.turn, account.servedAt] = record;
  }

  #rerank(account: Account, onlyIfChanged = false): void {
    const load = account.used / this.weightOf(account);
    if (onlyIfChanged && load === account.load) return;
    account.load = load;
    if (account.contested.size > 0) this.#pool.queues.index.rerank(account);
  }

  #named(name: string): Account {
    return this.#accounts.get(name) ?? this.#keep(new Account(name));
  }

  #keep(account: Account): Account {
    if (account.timer) return account;
    this.#accounts.set(account.name, account);
    account.timer = new Timer(`owner ${account.name}`, () => this.#forgetIfIdle(account));
    this.#pool.timers.fireBy(account.timer, this.#pool.now + FORGET_AFTER_MS);
    return account;
  }

  #forgetIfIdle(account: Account): void {
    const { now, timers } = this.#pool;
    if (account.used + account.lanes === 0 && account.servedAt + FORGET_AFTER_MS <= now)
      this.#forget(account);
    else timers.fireBy(account.timer!, now + FORGET_AFTER_MS);
  }

  #forget(account: Account): void {
    this.#pool.timers.clear(account.timer!);
    this.#accounts.delete(account.name);
    this.#pool.changes.delete("owner", account.name);
  }
}
