import { isAdminsOwn } from "../actor.ts";
import type { Bot } from "../fleet/bot.ts";
import type { Pool } from "../pool.ts";
import type { Ask, Lane } from "../queues/lane.ts";
import { NONE, type Task } from "../tasks/task.ts";
import { Allowances } from "./allowances.ts";
import { Avoiding } from "./avoiding.ts";
import { Backfill } from "./backfill.ts";
import { Capacity } from "./capacity.ts";
import { Concurrency } from "./concurrency.ts";
import { Control } from "./control.ts";
import { Cooling } from "./cooling.ts";
import { Delays } from "./delays.ts";
import { Dependencies } from "./dependencies.ts";
import { Draining } from "./draining.ts";
import { Estimates } from "./estimates.ts";
import { FairShare } from "./fair-share.ts";
import { Files } from "./files.ts";
import { Following } from "./following.ts";
import { Groups } from "./groups.ts";
import type { Obstacle, Policy } from "./policy.ts";
import { Preemption } from "./preemption.ts";
import { Reservations } from "./reservations.ts";
import { Resources } from "./resources.ts";
import { Reuse } from "./reuse.ts";
import { Roles } from "./roles.ts";
import { Rollbacks } from "./rollbacks.ts";
import { Suspects } from "./suspects.ts";
import { GUEST_KEY, Trust } from "./trust.ts";

// prettier-ignore
const HOOKS = [
  "submitted", "blocks", "whyBlocked", "laneKey", "rulesOut", "holdsBack", "barsFrom", "tracked", "starting", "counted",
  "reported", "ended", "erased", "laneOpened", "laneClosed", "botChanged", "statusChanged", "restoreTask",
  "jumpsTheLine", "queued",
] as const;

type WithHooks = { [Hook in (typeof HOOKS)[number]]: (Policy & Required<Pick<Policy, Hook>>)[] };

/** A pool's policies. Those that others consult have names. */
export class Policies {
  readonly all: Policy[];
  /** For each method, the policies in use that have it. */
  with!: WithHooks;
  readonly allowances: Allowances;
  readonly backfill: Backfill;
  readonly capacity: Capacity;
  readonly concurrency: Concurrency;
  readonly control: Control;
  readonly cooling: Cooling;
  readonly dependencies: Dependencies;
  readonly estimates: Estimates;
  readonly fairShare: FairShare;
  readonly files: Files;
  readonly following: Following;
  readonly groups: Groups;
  readonly preemption: Preemption;
  readonly reservations: Reservations;
  readonly reuse: Reuse;
  readonly rollbacks: Rollbacks;
  readonly suspects: Suspects;
  readonly #pool: Pool;

  constructor(pool: Pool) {
    this.#pool = pool;
    // A task that several of them hold is said to wait for the first.
    this.all = [
      (this.dependencies = new Dependencies(pool)),
      new Delays(pool),
      (this.reuse = new Reuse(pool)),
      (this.concurrency = new Concurrency(pool)),
      (this.rollbacks = new Rollbacks(pool)),
      new Roles(),
      new Trust(),
      new Draining(),
      (this.cooling = new Cooling(pool)),
      (this.suspects = new Suspects(pool)),
      new Avoiding(pool),
      (this.groups = new Groups(pool)),
      (this.control = new Control(pool)),
      (this.preemption = new Preemption(pool)),
      (this.backfill = new Backfill(pool)),
      (this.reservations = new Reservations(pool)),
      (this.capacity = new Capacity(pool)),
      new Resources(pool),
      (this.estimates = new Estimates(pool)),
      (this.fairShare = new FairShare(pool)),
      (this.allowances = new Allowances()),
      (this.following = new Following(pool)),
      (this.files = new Files(pool)),
    ];
    this.configured();
  }

  configured(): void {
    for (const policy of this.all) policy.configured?.();
    const inUse = this.all.filter(({ isInUse = true }) => isInUse);
    this.with = Object.fromEntries(
      HOOKS.map((hook) => [hook, inUse.filter((policy) => policy[hook])]),
    ) as WithHooks;
  }

  laneKeyOf(task: Task): string {
    if (task.options === NONE && task.notes === NONE) return isAdminsOwn(task) ? "" : GUEST_KEY;
    let key = "";
    const policies = this.with.laneKey;
    for (const policy of policies) key += policy.laneKey(task);
    return key;
  }

  rulesOut(bot: Bot, ask: Ask): Obstacle | undefined {
    for (const policy of this.with.rulesOut) {
      const obstacle = policy.rulesOut(bot, ask);
      if (obstacle) return obstacle;
    }
    return undefined;
  }

  /** The one rule that dispatch, placement, explanations and dry runs all ask. */
  obstacleTo(bot: Bot, ask: Ask): Obstacle | undefined {
    const lasting = this.rulesOut(bot, ask);
    if (lasting) return lasting;
    for (const policy of this.with.holdsBack) {
      const obstacle = policy.holdsBack(bot, ask);
      if (obstacle) return obstacle;
    }
    return undefined;
  }

  /** The policy whose obstacle that is. */
  objector(bot: Bot, ask: Ask): Policy | undefined {
    return (
      this.with.rulesOut.find((policy) => policy.rulesOut(bot, ask)) ??
      this.with.holdsBack.find((policy) => policy.holdsBack(bot, ask))
    );
  }

  barsFrom(bot: Bot, ask: Ask): boolean {
    return this.with.barsFrom.some((policy) => policy.barsFrom(bot, ask));
  }

  botChanged(bot: Bot): void {
    for (const policy of this.with.botChanged) policy.botChanged(bot);
    this.#pool.parking.botChanged(bot);
  }

  laneOpened(lane: Lane): void {
    for (const policy of this.with.laneOpened) policy.laneOpened(lane);
  }

  laneClosed(lane: Lane): void {
    for (const policy of this.with.laneClosed) policy.laneClosed(lane);
  }
}
