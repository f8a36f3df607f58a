// Waits and use of the fleet, from what became of each task. Recorded and simulated runs are counted alike.
import { entryOf } from "../core/collections/multimap.ts";
import { parseDimensions } from "../core/digest.ts";
import { Profile } from "../core/fleet/profile.ts";
import { needText } from "../core/insight/words.ts";
import { COST_UNIT, toSecs } from "../core/units.ts";
import type { Fate } from "./replay.ts";
import type { PlannedTask, Scenario } from "./scenario.ts";

export interface Waits {
  mean: number;
  p50: number;
  p95: number;
  longest: number;
}

export interface Figures {
  tasks: number;
  /** They expired, were canceled, or had no bot. Their waits are not counted. */
  neverStarted: number;
  waitSecs: Waits | null;
  /** The share of the whole fleet's capacity that they took, from the first arrival to the last end. */
  use: number;
}

export interface RunFigures extends Figures {
  bots: number;
  /** From the first arrival to the last end. */
  spanSecs: number;
  preemptions: number;
  /** As `use`, for each resource that bots offer. */
  resourceUse: Record<string, number>;
  /** Those with the most tasks come first. A queue is named by its needs, and no owner is null. */
  queues: (Figures & { queue: string })[];
  owners: (Figures & { owner: string | null })[];
}

/** From when its delay was over and its dependencies had ended, to its start. */
export function waitMsOf({ tasks }: Scenario, fates: Fate[], place: number): number | undefined {
  const { atMs, draft, dependsOn = [] } = tasks[place]!;
  const { startMs } = fates[place]!;
  if (startMs === undefined) return undefined;
  let readyMs = atMs + (draft.options?.delayMs ?? 0);
  for (const other of dependsOn) readyMs = Math.max(readyMs, fates[other]!.endMs ?? 0);
  return Math.max(startMs - readyMs, 0);
}

const shareOf = (part: number, whole: number): number => (whole > 0 ? Number((part / whole).toFixed(4)) : 0);

class Tally {
  tasks = 0;
  readonly #waits: number[] = [];
  #work = 0;

  add(waitMs: number | undefined, work: number): void {
    this.tasks++;
    this.#work += work;
    if (waitMs !== undefined) this.#waits.push(waitMs);
  }

  figures(offeredWork: number): Figures {
    const waits = Float64Array.from(this.#waits).sort();
    const at = (share: number): number => toSecs(waits[Math.ceil(waits.length * share) - 1]!);
    const mean = toSecs(waits.reduce((sum, wait) => sum + wait, 0) / waits.length);
    return {
      tasks: this.tasks,
      neverStarted: this.tasks - waits.length,
      waitSecs: waits.length === 0 ? null : { mean, p50: at(0.5), p95: at(0.95), longest: at(1) },
      use: shareOf(this.#work, offeredWork),
    };
  }
}

const newTally = (): Tally => new Tally();
const add = (sums: Map<string, number>, name: string, amount: number): unknown =>
  sums.set(name, (sums.get(name) ?? 0) + amount);

const queueName = (needs: string): string =>
  Object.entries(parseDimensions(needs))
    .flatMap(([key, values]) => values.map((value) => needText(key, value)))
    .join(" ");

function costOf({ settings }: Scenario, { draft: { options } }: PlannedTask): number {
  return options?.cost ?? (options?.kind === undefined ? 1 : settings.costs[options.kind]!) * COST_UNIT;
}

export function figuresOf(scenario: Scenario, fates: Fate[]): RunFigures {
  const { tasks, bots } = scenario;
  const capacities = new Map(bots.map(({ registration: { bot, capacity } }) => [bot, capacity]));
  const [all, queues, owners] = [newTally(), new Map<string, Tally>(), new Map<string | null, Tally>()];
  const [taken, offered, lastEnds] = [
    new Map<string, number>(),
    new Map<string, number>(),
    new Map<string, number>(),
  ];
  let [fromMs, untilMs, preemptions] = [Infinity, 0, 0];

  tasks.forEach((task, place) => {
    const { startMs, endMs, bot } = fates[place]!;
    const { needs, options } = task.draft;
    const ranMs = startMs === undefined ? 0 : Math.min(task.runMs, (endMs ?? Infinity) - startMs);
    // A task fills a bot that runs one at a time.
    const capacity = capacities.get(bot!);
    const work = ranMs * (capacity === undefined ? COST_UNIT : Math.min(costOf(scenario, task), capacity));
    const waitMs = waitMsOf(scenario, fates, place);
    for (const tally of [
      all,
      entryOf(queues, needs, newTally),
      entryOf(owners, options?.owner ?? null, newTally),
    ])
      tally.add(waitMs, work);
    for (const [name, amount] of options?.resources ?? []) add(taken, name, amount * ranMs);
    fromMs = Math.min(fromMs, task.atMs);
    untilMs = Math.max(untilMs, task.atMs, bot === undefined ? 0 : (endMs ?? 0));
    if (bot !== undefined) lastEnds.set(bot, Math.max(lastEnds.get(bot) ?? 0, endMs ?? 0));
    preemptions += fates[place]!.preemptions;
  });

  const profiles = new Map<string, Profile>();
  let offeredWork = 0;
  for (const { registration, fromMs: joinsMs, untilMs: leavesMs = Infinity } of bots) {
    const { bot, capacity = COST_UNIT, profile } = registration;
    const goneMs = Math.min(Math.max(leavesMs, lastEnds.get(bot) ?? 0), untilMs);
    const stayMs = Math.max(goneMs - Math.max(joinsMs, fromMs), 0);
    offeredWork += capacity * stayMs;
    for (const [name, { total }] of entryOf(profiles, profile, () => new Profile(profile)).offers)
      add(offered, name, total * stayMs);
  }

  const largestFirst = <Key>(tallies: Map<Key, Tally>): [Key, Tally][] =>
    [...tallies].sort(([, left], [, right]) => right.tasks - left.tasks);
  return {
    ...all.figures(offeredWork),
    bots: bots.length,
    spanSecs: toSecs(Math.max(untilMs - fromMs, 0)),
    preemptions,
    resourceUse: Object.fromEntries(
      [...offered].map(([name, whole]) => [name, shareOf(taken.get(name) ?? 0, whole)]),
    ),
    queues: largestFirst(queues).map(([needs, tally]) => ({
      queue: queueName(needs),
      ...tally.figures(offeredWork),
    })),
    owners: largestFirst(owners).map(([owner, tally]) => ({ owner, ...tally.figures(offeredWork) })),
  };
}
