// Fleets with more or fewer bots like one, and the search for the smallest that keeps to a wait.
import { LIMITS, nearest, normalizeName } from "../protocol/index.ts";
import { show } from "../protocol/invalid.ts";
import type { RunFigures } from "./figures.ts";
import { type PlannedBot, refusal, type Scenario } from "./scenario.ts";

export function botNamed({ bots }: Scenario, typed: string): PlannedBot {
  const name = normalizeName(typed);
  const bot =
    bots.find(({ registration }) => registration.bot === name) ?? bots.find((each) => each.lineName === name);
  if (bot) return bot;
  const [close] = nearest(name, new Set(bots.map(({ lineName }) => lineName)));
  throw refusal(`The history has no bot ${show(name)}${close ? `: did you mean ${show(close)}?` : "."}`);
}

export function botsLike({ bots }: Scenario, { registration: model }: PlannedBot): PlannedBot[] {
  return bots.filter(
    ({ registration: { profile, capacity, role } }) =>
      profile === model.profile && capacity === model.capacity && role === model.role,
  );
}

/** Added bots are there throughout. A count below 0 takes away the last of those that are like the model. */
export function withBots(scenario: Scenario, model: PlannedBot, count: number): Scenario {
  const { bots } = scenario;
  const { registration, lineName } = model;
  if (count < 0) {
    const alike = botsLike(scenario, model);
    if (alike.length < -count)
      throw refusal(
        `Cannot take away ${-count} bots like ${show(lineName)}: the history has ${alike.length}.`,
      );
    const gone = new Set(alike.slice(count));
    return { ...scenario, bots: bots.filter((bot) => !gone.has(bot)) };
  }
  if (bots.length + count > LIMITS.poolBots)
    throw refusal(`A pool has at most ${LIMITS.poolBots.toLocaleString("en")} bots.`);
  const taken = new Set(bots.map((bot) => bot.registration.bot));
  const added: PlannedBot[] = [];
  for (let number = 1; added.length < count; number++) {
    const bot = `${lineName}-added-${number}`;
    if (!taken.has(bot)) added.push({ registration: { ...registration, bot }, lineName, fromMs: 0 });
  }
  return { ...scenario, bots: [...bots, ...added] };
}

export interface Sizing {
  /** Below 0 if fewer bots would do. */
  add: number;
  /** If not, `add` is a count past which more such bots shorten no wait. */
  isMet: boolean;
}

/**
 * Doubles and then halves, which takes it that more bots never lengthen waits. A fleet that starts fewer tasks
 * than a larger one does not count, however short its waits.
 */
export function fewestBots(
  scenario: Scenario,
  model: PlannedBot,
  p95Secs: number,
  figuresWith: (add: number) => RunFigures,
): Sizing {
  const alike = botsLike(scenario, model).length;
  const most = LIMITS.poolBots - scenario.bots.length;
  const isQuick = ({ waitSecs }: RunFigures): boolean => (waitSecs?.p95 ?? 0) <= p95Secs;
  let [tooFew, enough] = [-alike - 1, 0];
  let figures = figuresWith(0);
  while (!isQuick(figures) || figures.neverStarted > 0) {
    const add = Math.min(Math.max(2 * enough, alike), most);
    const larger = figuresWith(add);
    const startsMore = larger.neverStarted < figures.neverStarted;
    if (isQuick(figures) && !startsMore) break;
    if (!startsMore && larger.waitSecs!.mean >= figures.waitSecs!.mean) return { add: enough, isMet: false };
    [tooFew, enough, figures] = [enough, add, larger];
  }
  while (enough - tooFew > 1) {
    const add = Math.floor((tooFew + enough) / 2);
    const tried = figuresWith(add);
    if (isQuick(tried) && tried.neverStarted <= figures.neverStarted) enough = add;
    else tooFew = add;
  }
  return { add: enough, isMet: true };
}
