// Answers "what if?" about a pool's history. It does no I/O, and all that goes in or comes out is plain data.
import { entryOf } from "../core/collections/multimap.ts";
import { counted } from "../core/insight/words.ts";
import { parseLabel } from "../core/tasks/label.ts";
import { toMs, toSecs } from "../core/units.ts";
import { applyPoolPatch, parse, PoolPatch, type PoolPatchInput, type TaskState } from "../protocol/index.ts";
import { figuresOf, type RunFigures, waitMsOf } from "./figures.ts";
import type { Line } from "./lines.ts";
import { type Fate, replay } from "./replay.ts";
import { readScenario, refusal, type Scenario } from "./scenario.ts";
import { botNamed, botsLike, fewestBots, withBots } from "./sizing.ts";

export type { Figures, RunFigures } from "./figures.ts";
export { readHistory } from "./history.ts";
export type { Line } from "./lines.ts";

export interface Question {
  /** Changes to the pool's settings. */
  set?: PoolPatchInput;
  /** The bot that `add` and `p95Secs` are about. */
  like?: string;
  /** How many more such bots there are, or fewer. */
  add?: number;
  /** Find the fewest such bots with which 95% of tasks wait no longer than this. */
  p95Secs?: number;
  /** Also say what became of each task. */
  withTasks?: boolean;
}

export interface TaskFate {
  atSecs: number;
  startSecs: number | null;
  endSecs: number | null;
  bot: string | null;
  waitSecs: number | null;
  state: TaskState;
  name: string | null;
}

export interface Report {
  /** What really happened, if every task's line says so. */
  recorded: RunFigures | null;
  /** The simulation with nothing changed. */
  replayed: RunFigures;
  /** The simulation with the question's changes, if it has any. */
  changed: RunFigures | null;
  /** `bots` is how many there then are like that one. */
  sizing: { like: string; p95Secs: number; isMet: boolean; add: number; bots: number } | null;
  /** What the simulation cannot know. */
  notes: string[];
  /** In the order of their lines, and with the changes. */
  tasks?: TaskFate[];
}

function recordedFates({ tasks }: Scenario): Fate[] | undefined {
  if (!tasks.every(({ recorded }) => recorded)) return undefined;
  return tasks.map(({ recorded }) => ({
    state: "succeeded",
    startMs: toMs(recorded!.startSecs),
    endMs: toMs(recorded!.endSecs),
    bot: recorded!.bot,
    preemptions: 0,
  }));
}

const secsOrNull = (ms: number | undefined): number | null => (ms === undefined ? null : toSecs(ms));

function describeFates(scenario: Scenario, fates: Fate[]): TaskFate[] {
  return fates.map(({ startMs, endMs, bot, state }, place) => ({
    atSecs: toSecs(scenario.tasks[place]!.atMs),
    startSecs: secsOrNull(startMs),
    endSecs: secsOrNull(endMs),
    bot: bot ?? null,
    waitSecs: secsOrNull(waitMsOf(scenario, fates, place)),
    state,
    name: parseLabel(scenario.tasks[place]!.draft.label).name,
  }));
}

function doubtsAbout({ recorded, replayed, changed }: Omit<Report, "notes">): string[] {
  const notes = [
    "Each task arrives when it did and runs as long as it did, on any bot and however busy the fleet.",
  ];
  const { neverStarted } = changed ?? replayed;
  if (neverStarted > 0)
    notes.push(
      `The waits leave out ${counted(neverStarted, "task")} that never started: no bot matched, time ran out, or a cancel came first.`,
    );
  const [real, simulated] = [recorded?.waitSecs?.mean, replayed.waitSecs?.mean ?? 0];
  if (real !== undefined && Math.abs(simulated - real) > Math.max(real / 10, 1))
    notes.push(
      "The replay's mean wait is over 10% from the recorded one, so the history lacks something, such as a pause, a drain or an earlier setting. Compare a change with the replay.",
    );
  return notes;
}

function checkQuestion({ like, add, p95Secs }: Question): void {
  if (add !== undefined && p95Secs !== undefined) throw refusal("Give add or p95Secs, not both.");
  if ((like === undefined) !== ((add ?? p95Secs) === undefined))
    throw refusal("like names the bot that add or p95Secs is about: give it with one of them.");
  if (add !== undefined && !Number.isInteger(add)) throw refusal("add must be a whole number.");
  if (p95Secs !== undefined && !(p95Secs >= 0)) throw refusal("p95Secs must be at least 0.");
}

/** Lines are given as text or as objects. A fault in them or in the question is a Problem. */
export function simulate(lines: Iterable<string | Line>, question: Question = {}): Report {
  checkQuestion(question);
  const { set, like, p95Secs, withTasks } = question;
  const asItWas = readScenario(lines);
  if (asItWas.tasks.length === 0)
    throw refusal(["The history has no task that ran.", ...asItWas.notes].join(" "));
  if (asItWas.bots.length === 0)
    throw refusal('The history has no bot: add a line such as {"bot": {"bot": "linux"}, "count": 10}.');

  let scenario = asItWas;
  if (set)
    scenario = { ...scenario, settings: applyPoolPatch(scenario.settings, parse(PoolPatch, set, "set")) };
  let sizing: Report["sizing"] = null;
  if (like !== undefined) {
    const [base, model, tried] = [scenario, botNamed(scenario, like), new Map<number, RunFigures>()];
    const figuresWith = (add: number): RunFigures =>
      entryOf(tried, add, () => {
        const resized = withBots(base, model, add);
        return figuresOf(resized, replay(resized));
      });
    if (p95Secs !== undefined) {
      const found = fewestBots(base, model, p95Secs, figuresWith);
      sizing = { like, p95Secs, ...found, bots: botsLike(base, model).length + found.add };
    }
    scenario = withBots(base, model, sizing?.add ?? question.add!);
  }

  const fates = replay(scenario);
  const figures = figuresOf(scenario, fates);
  const recorded = recordedFates(asItWas);
  const report = {
    recorded: recorded ? figuresOf(asItWas, recorded) : null,
    replayed: scenario === asItWas ? figures : figuresOf(asItWas, replay(asItWas)),
    changed: scenario === asItWas ? null : figures,
    sizing,
  };
  const notes = [...asItWas.notes, ...doubtsAbout(report)];
  return { ...report, notes, ...(withTasks && { tasks: describeFates(scenario, fates) }) };
}
