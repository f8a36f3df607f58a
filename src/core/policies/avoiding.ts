// A retry is kept from the bot that failed it, while another bot in service could run it.
import type { Bot } from "../fleet/bot.ts";
import { findMatchingBot } from "../fleet/survey.ts";
import { duration, quote } from "../insight/words.ts";
import type { Pool } from "../pool.ts";
import type { Ask, Lane } from "../queues/lane.ts";
import type { Task } from "../tasks/task.ts";
import type { Case, Obstacle, Policy } from "./policy.ts";

export class Avoiding implements Policy {
  readonly #pool: Pool;
  /** How many lanes avoid a bot. */
  #lanes = 0;

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  laneKey({ notes }: Task): string {
    return notes.avoid ? `\tavoid ${notes.avoid.bot}` : "";
  }

  holdsBack(bot: Bot, ask: Ask): Obstacle | undefined {
    if (ask.avoid !== bot.name) return undefined;
    return findMatchingBot(this.#pool, ask, (other) => other !== bot && other.isInService) && "avoiding_bot";
  }

  explain({ ask, task }: Case): string {
    const { now } = this.#pool;
    const bot = quote(ask.avoid!);
    return `Its last attempt failed on ${bot}, so it waits for another matching bot to be free: ${bot} may take it again in ${duration((task?.notes.avoid?.until ?? now) - now)}.`;
  }

  laneOpened({ avoid }: Lane): void {
    if (avoid !== undefined) this.#lanes++;
  }

  laneClosed({ avoid }: Lane): void {
    if (avoid !== undefined) this.#lanes--;
  }

  statusChanged(): void {
    if (this.#lanes > 0) this.#pool.parking.relieve();
  }
}
