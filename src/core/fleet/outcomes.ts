// How a bot's latest attempts ended, so that a flaky one can be found. Each is a digit, the newest first.
import { AttemptOutcome } from "../../protocol/index.ts";
import type { Pool } from "../pool.ts";
import type { Bot } from "./bot.ts";
import { saveBot } from "./liveness.ts";

export const OUTCOMES_KEPT = 20;
const OUTCOMES = AttemptOutcome.options;
const ALL_SUCCEEDED = String(OUTCOMES.indexOf("succeeded")).repeat(OUTCOMES_KEPT);

/** A success is stored only when the bot next is. */
export function countOutcome(pool: Pool, bot: Bot, outcome: AttemptOutcome): void {
  if (outcome === "succeeded" && bot.outcomes === ALL_SUCCEEDED) return;
  bot.outcomes = `${OUTCOMES.indexOf(outcome)}${bot.outcomes.slice(0, OUTCOMES_KEPT - 1)}`;
  if (outcome !== "succeeded") saveBot(pool, bot);
}

export const recentOutcomes = ({ outcomes }: Bot): AttemptOutcome[] =>
  Array.from(outcomes, (digit) => OUTCOMES[Number(digit)]!);

export const recentFailures = (bot: Bot): number =>
  recentOutcomes(bot).filter((outcome) => outcome !== "succeeded" && outcome !== "canceled").length;
