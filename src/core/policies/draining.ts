// A bot that an operator has drained, or that reports itself unhealthy, gets nothing new.
import type { Bot } from "../fleet/bot.ts";
import { botNames, quote } from "../insight/words.ts";
import type { Case, Obstacle, Policy } from "./policy.ts";

export class Draining implements Policy {
  holdsBack(bot: Bot): Obstacle | undefined {
    return bot.isDraining ? "draining" : undefined;
  }

  explain({ bots }: Case): string {
    const named = botNames(bots, ({ drain, unhealthy }) => {
      const reason = drain?.reason ?? unhealthy;
      return reason ? ` for ${quote(reason)}` : "";
    });
    return `Every matching bot is drained or reports itself unhealthy (${named}): resume or repair one, or start another.`;
  }
}
