// A bot that keeps failing for its own reasons would eat a whole queue's attempts, so it is given a rest.
import type { Outcome } from "../../protocol/index.ts";
import type { Bot } from "../fleet/bot.ts";
import { botStatusChanged, saveBot } from "../fleet/liveness.ts";
import { botNames, duration } from "../insight/words.ts";
import type { Pool } from "../pool.ts";
import type { Task } from "../tasks/task.ts";
import { MINUTE_MS } from "../units.ts";
import type { Case, Obstacle, Policy } from "./policy.ts";

const ERRORS_TOLERATED = 2;

/** Ten seconds, and twice as long for each further time. */
export const restMs = (times: number): number => Math.min(10_000 * 2 ** (times - 1), 10 * MINUTE_MS);

export class Cooling implements Policy {
  readonly #pool: Pool;

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  holdsBack(bot: Bot): Obstacle | undefined {
    return bot.coolingUntil === undefined ? undefined : "cooling_off";
  }

  explain({ bots }: Case): string {
    const named = botNames(
      bots,
      (bot) => ` for another ${duration((bot.coolingUntil ?? 0) - this.#pool.now)}`,
    );
    return `Every matching bot in service is cooling off after repeated bot errors (${named}): fix what makes them fail, then wait or resume them.`;
  }

  reported(_task: Task, bot: Bot, outcome: Outcome): void {
    if (outcome !== "bot_error" && bot.errors === undefined) return;
    bot.errors = outcome === "bot_error" ? (bot.errors ?? 0) + 1 : undefined;
    if (bot.errors === undefined || bot.errors <= ERRORS_TOLERATED) return saveBot(this.#pool, bot);
    bot.coolingUntil = this.#pool.now + restMs(bot.errors - ERRORS_TOLERATED);
    botStatusChanged(this.#pool, bot);
  }

  endIfOver(bot: Bot): void {
    if (bot.coolingUntil === undefined || bot.coolingUntil > this.#pool.now) return;
    bot.coolingUntil = undefined;
    botStatusChanged(this.#pool, bot);
  }
}
