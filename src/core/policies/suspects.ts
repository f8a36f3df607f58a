// A broken machine fails each task at once, and so gets more of them than any other. A bot whose tasks keep failing
// is held back, but only while the others show that the work is not to blame. A new leader suspects nobody yet.
import type { Bot } from "../fleet/bot.ts";
import { botNames, duration } from "../insight/words.ts";
import type { Pool } from "../pool.ts";
import type { Ask } from "../queues/lane.ts";
import { lastAttempt, type Task } from "../tasks/task.ts";
import { Timer } from "../timers.ts";
import { restMs } from "./cooling.ts";
import type { Case, Obstacle, Policy } from "./policy.ts";

const FAILURES_TOLERATED = 4;
/** How many other bots are looked at. */
const MOST_COMPARED = 50;

/** A bot's failures in a row. */
interface Streak {
  count: number;
  /** The number of its first report. */
  since: number;
  /** Once it is long: until when it counts, and the last task that failed. */
  until: number;
  rests: number;
  ask: Ask | undefined;
  timer: Timer;
}

export class Suspects implements Policy {
  readonly #pool: Pool;
  readonly #streaks = new Map<Bot, Streak>();
  #reports = 0;

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  /** Until when the bot is kept from tasks like the last that it failed, and why, if it is. */
  holdOn(bot: Bot): { until: number; reason: string } | undefined {
    const streak = this.#streaks.size === 0 ? undefined : this.#streaks.get(bot);
    if (!streak?.ask || !this.holdsBack(bot, streak.ask)) return undefined;
    return {
      until: streak.until,
      reason: `Its last ${streak.count} tasks failed, while other bots' did not.`,
    };
  }

  holdsBack(bot: Bot, ask: Ask): Obstacle | undefined {
    const streak = this.#streaks.size === 0 ? undefined : this.#streaks.get(bot);
    return streak && streak.until > this.#pool.now && this.#areOthersSound(bot, ask, streak)
      ? "held_back"
      : undefined;
  }

  explain({ bots }: Case): string {
    const named = botNames(
      bots,
      (bot) => ` for another ${duration((this.#streaks.get(bot)?.until ?? 0) - this.#pool.now)}`,
    );
    return `The matching bots that have room are held back (${named}), since their tasks keep failing and other bots' do not: it waits for one of those others. Repair them, then wait or resume them.`;
  }

  reported(task: Task, bot: Bot): void {
    const { outcome } = lastAttempt(task)!;
    if (outcome === "succeeded") {
      bot.lastSuccess = ++this.#reports;
      this.clear(bot);
    } else if (outcome === "failed") this.#countFailure(task, bot);
  }

  statusChanged(bot: Bot): void {
    if (!bot.live) this.clear(bot);
    if (this.#streaks.size > 0) this.#pool.parking.relieve();
  }

  clear(bot: Bot): void {
    const streak = this.#streaks.size === 0 ? undefined : this.#streaks.get(bot);
    if (!streak) return;
    this.#pool.timers.clear(streak.timer);
    this.#streaks.delete(bot);
    this.#pool.parking.botChanged(bot);
  }

  #countFailure(task: Task, bot: Bot): void {
    const { parking, timers, queues, now } = this.#pool;
    let streak = this.#streaks.get(bot);
    if (!streak) {
      const timer = new Timer(`bot ${bot.name}`, () => parking.botChanged(bot));
      this.#streaks.set(
        bot,
        (streak = { count: 0, since: ++this.#reports, until: 0, rests: 0, ask: undefined, timer }),
      );
      // With one more bot failing, the others may no longer be to blame.
      parking.relieve();
    }
    // Tasks that it had already been given do not make its rest longer.
    if (++streak.count <= FAILURES_TOLERATED || streak.until > now) return;
    streak.until = now + restMs(++streak.rests);
    streak.ask = queues.askOf(task);
    timers.fireBy(streak.timer, streak.until);
  }

  /** One of them has had a success since the streak began, or most of them are not failing. */
  #areOthersSound(bot: Bot, ask: Ask, { since }: Streak): boolean {
    const { fleet, policies } = this.#pool;
    let [sound, failing] = [0, 0];
    const last = fleet.find(ask.queue.needs, (other) => {
      if (other === bot || !other.isInService || policies.rulesOut(other, ask)) return false;
      if (this.#streaks.has(other)) failing++;
      else if (other.lastSuccess > since) return true;
      else sound++;
      return sound + failing === MOST_COMPARED;
    });
    return sound > failing || (last !== undefined && sound + failing < MOST_COMPARED);
  }
}
