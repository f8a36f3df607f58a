// Counts the resources that running tasks have, and gives each task its own of the units that a bot names.
// Whether a task fits is for capacity.ts, to which cost is one more resource.
import { addTo } from "../collections/amounts.ts";
import type { Bot } from "../fleet/bot.ts";
import type { Offer } from "../fleet/profile.ts";
import type { Pool } from "../pool.ts";
import { lastAttempt, note, type Task } from "../tasks/task.ts";
import { COST_UNIT } from "../units.ts";
import type { Policy } from "./policy.ts";

/** A named unit is never shared, so a part of one takes all of it. */
export const takenOf = (offer: Offer | undefined, amount: number): number =>
  offer?.units ? Math.ceil(amount / COST_UNIT) * COST_UNIT : amount;

export function unitsOf(task: Task, name: string): string[] | undefined {
  return lastAttempt(task)!.notes.units?.find((each) => each[0] === name)?.[1];
}

export class Resources implements Policy {
  readonly #pool: Pool;

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  starting(task: Task, bot: Bot): void {
    if (!task.options.resources) return;
    const units: [string, string[]][] = [];
    for (const [name, amount] of task.options.resources) {
      const offered = bot.profile.offers.get(name)!.units;
      if (!offered) continue;
      const held = new Set([...bot.tasks].flatMap((other) => unitsOf(other, name) ?? []));
      units.push([name, offered.filter((unit) => !held.has(unit)).slice(0, Math.ceil(amount / COST_UNIT))]);
    }
    if (units.length > 0) note(lastAttempt(task)!, { units });
  }

  /** It goes by what the attempt got, since the bot may offer something else by the time that it ends. */
  counted(task: Task, bot: Bot, change: 1 | -1): void {
    const { resources } = task.options;
    if (!resources) return;
    const taken = lastAttempt(task)!.notes.units
      ? resources.map(
          ([name, amount]) => [name, (unitsOf(task, name)?.length ?? 0) * COST_UNIT || amount] as const,
        )
      : resources;
    addTo((bot.resourcesUsed ??= new Map()), taken, change);
    addTo((this.#pool.queues.get(task.queue)!.resourcesUsed ??= new Map()), taken, change);
  }
}
