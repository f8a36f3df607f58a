// Waits against the number of bots of one kind: a replay for each size of the fleet.
import { entryOf } from "../core/collections/multimap.ts";
import { applyPoolPatch, parse, PoolPatch } from "../protocol/index.ts";
import { type Figures, figuresOf } from "./figures.ts";
import { type Question, type Report, simulate } from "./index.ts";
import type { Line } from "./lines.ts";
import { replay } from "./replay.ts";
import { type PlannedBot, readScenario, type Scenario } from "./scenario.ts";
import { botNamed, botsLike, withBots } from "./sizing.ts";

/** In quarters of the present number, nearest first. */
const STEPS = [0, 1, -1, 2, -2, 3, 4, 6];

export interface Curve extends Pick<Report, "recorded" | "notes"> {
  /** A bot of each kind, and how many are like it. The kind whose tasks waited most comes first. */
  kinds: { like: string; bots: number }[];
  /** The kind that the points are about. */
  kind: { like: string; bots: number };
  /** By rising `bots`, which counts those of that kind. */
  points: (Figures & { bots: number })[];
  isComplete: boolean;
}

function kindsIn({ bots, tasks }: Scenario): PlannedBot[][] {
  const waited = new Map<string, number>();
  for (const { recorded, atMs, dependsOn } of tasks) {
    if (!recorded?.bot) continue;
    const readySecs = Math.max(
      atMs / 1000,
      ...(dependsOn ?? []).map((place) => tasks[place]!.recorded?.endSecs ?? 0),
    );
    waited.set(recorded.bot, (waited.get(recorded.bot) ?? 0) + recorded.startSecs - readySecs);
  }
  const kinds = new Map<string, { alike: PlannedBot[]; waited: number }>();
  for (const bot of bots) {
    const { profile, capacity, role, bot: name } = bot.registration;
    const kind = entryOf(kinds, `${role} ${capacity} ${profile}`, () => ({
      alike: [] as PlannedBot[],
      waited: 0,
    }));
    kind.alike.push(bot);
    kind.waited += waited.get(name) ?? 0;
  }
  return [...kinds.values()].sort((left, right) => right.waited - left.waited).map(({ alike }) => alike);
}

/** Yields the curve after each point, so that it can be drawn as it grows. */
export function* waitCurve(lines: Line[], { like, set }: Pick<Question, "like" | "set">): Generator<Curve> {
  const { recorded, replayed, notes } = simulate(lines);
  const scenario = readScenario(lines);
  if (set) scenario.settings = applyPoolPatch(scenario.settings, parse(PoolPatch, set, "set"));
  const kinds = kindsIn(scenario);
  const alike = like === undefined ? kinds[0]! : botsLike(scenario, botNamed(scenario, like));
  const describe = (bots: PlannedBot[]): Curve["kind"] => ({
    like: bots[0]!.registration.bot,
    bots: bots.length,
  });
  const adds = STEPS.map((step) => step * Math.ceil(alike.length / 4)).filter(
    (add) => alike.length + add > 0,
  );

  let points: Curve["points"] = [];
  for (const add of adds) {
    const resized = withBots(scenario, alike[0]!, add);
    const { tasks, neverStarted, waitSecs, use } =
      add === 0 && !set ? replayed : figuresOf(resized, replay(resized));
    points = [...points, { bots: alike.length + add, tasks, neverStarted, waitSecs, use }];
    points.sort((left, right) => left.bots - right.bots);
    const isComplete = points.length === adds.length;
    yield { recorded, notes, kinds: kinds.map(describe), kind: describe(alike), points, isComplete };
  }
}
