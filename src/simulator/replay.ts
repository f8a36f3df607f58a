// Runs a scenario through the real core, on a clock that jumps from one event to the next.
import { MUSTER } from "../core/actor.ts";
import { Changes } from "../core/changes.ts";
import { Pool } from "../core/pool.ts";
import { beginSlice, fireDueTimers, isSettled, settle } from "../core/settle.ts";
import type { Draft } from "../core/tasks/drafts.ts";
import { submit } from "../core/tasks/submit.ts";
import { lastAttempt, type Task } from "../core/tasks/task.ts";
import { newTotals, unfinishedIn } from "../core/totals.ts";
import { DAY_MS, toMs } from "../core/units.ts";
import { DEFAULT_POOL, LIMITS, Problem, type TaskState } from "../protocol/index.ts";
import { Bots } from "./bots.ts";
import { type PlannedBot, refusal, type Scenario } from "./scenario.ts";

/** The core takes a time of 0 for "never". */
const START = DAY_MS;
const LIFTED_MS = toMs(LIMITS.durationSecs);
const CHANGES_KEPT = 2000;

/** What became of a task. The start and the bot are those of its last run. */
export interface Fate {
  state: TaskState;
  startMs: number | undefined;
  endMs: number | undefined;
  bot: string | undefined;
  preemptions: number;
}

/** How long a task can wait with nothing running before time alone changes something for it. */
function patienceOf({ options = {} }: Draft): number {
  const waits = [options.delayMs ?? 0, options.retryDelayMs ?? 0, options.queueTimeoutMs ?? DAY_MS];
  for (const step of options.fallbacks ?? []) waits.push(step.queueTimeoutMs);
  return waits.reduce((sum, ms) => (ms < LIFTED_MS ? sum + ms : sum), 0);
}

class Replay {
  readonly #scenario: Scenario;
  readonly #pool: Pool;
  readonly #bots: Bots;
  readonly #fates: Fate[];
  /** The place in the scenario of each unfinished task. */
  readonly #places = new Map<Task, number>();
  /** The tasks that others depend on, once they have been submitted. */
  readonly #needed = new Map<number, Task | undefined>();
  /** These two are in reverse order of time. */
  readonly #arrivals: number[];
  readonly #moves: [at: number, bot: PlannedBot, move: "join" | "leave"][] = [];
  #changed = 0;
  #activeAt = START;

  constructor(scenario: Scenario) {
    const { settings, tasks, bots } = (this.#scenario = scenario);
    const unlimited = { maxWaiting: Infinity, botTimeoutSecs: LIMITS.durationSecs, webhook: null };
    this.#pool = new Pool(DEFAULT_POOL, { ...settings, ...unlimited }, newTotals(START), START);
    // Nobody reads the figures of each minute, which take a look at every bot.
    this.#pool.totals.minute.at = Infinity;
    this.#bots = new Bots(this.#pool, (task) => tasks[this.#places.get(task)!]!.runMs);
    this.#fates = new Array<Fate>(tasks.length);
    this.#arrivals = [...tasks.keys()]
      .sort((left, right) => tasks[left]!.atMs - tasks[right]!.atMs)
      .reverse();
    for (const { dependsOn = [] } of tasks) for (const place of dependsOn) this.#needed.set(place, undefined);
    for (const bot of bots) {
      this.#moves.push([START + bot.fromMs, bot, "join"]);
      if (bot.untilMs !== undefined) this.#moves.push([START + bot.untilMs, bot, "leave"]);
    }
    this.#moves.sort(([left], [right]) => left - right).reverse();
  }

  run(): Fate[] {
    const [pool, bots] = [this.#pool, this.#bots];
    const patience = this.#scenario.tasks.reduce((most, { draft }) => Math.max(most, patienceOf(draft)), 0);
    while (this.#arrivals.length + unfinishedIn(pool.totals) > 0) {
      const eventAt = Math.min(this.#nextArrivalAt, bots.nextEndAt, this.#moves.at(-1)?.[0] ?? Infinity);
      // What still waits then is stranded.
      if (eventAt === Infinity && pool.timers.nextAt > this.#activeAt + patience) break;
      beginSlice(pool, Math.min(eventAt, pool.timers.nextAt));
      bots.finishDue();
      this.#moveBots();
      while (this.#nextArrivalAt <= pool.now) this.#submitNext();
      this.#settle();
    }
    for (const task of this.#places.keys()) this.#record(task);
    return this.#fates;
  }

  get #nextArrivalAt(): number {
    const place = this.#arrivals.at(-1);
    return place === undefined ? Infinity : START + this.#scenario.tasks[place]!.atMs;
  }

  #moveBots(): void {
    while ((this.#moves.at(-1)?.[0] ?? Infinity) <= this.#pool.now) {
      const [, bot, move] = this.#moves.pop()!;
      this.#bots[move](bot);
    }
  }

  #submitNext(): void {
    const { tasks } = this.#scenario;
    const first = this.#arrivals.pop()!;
    const drafts = [this.#draftOf(first, first)];
    while (tasks[first + drafts.length]?.joinsBatch) drafts.push(this.#draftOf(this.#arrivals.pop()!, first));
    try {
      (submit(this.#pool, { drafts, by: MUSTER }) as { tasks: Task[] }).tasks.forEach((task, at) => {
        this.#places.set(task, first + at);
        if (this.#needed.has(first + at)) this.#needed.set(first + at, task);
      });
    } catch (error) {
      throw error instanceof Problem ? refusal(`Line ${tasks[first]!.line}: ${error.message}`) : error;
    }
  }

  #draftOf(place: number, firstOfBatch: number): Draft {
    const { draft, dependsOn } = this.#scenario.tasks[place]!;
    if (!dependsOn) return draft;
    const referTo = (other: number): string | number => {
      const earlier = this.#needed.get(other);
      if (!earlier) return other - firstOfBatch;
      this.#pool.archive.tasks.set(earlier.id, earlier);
      return earlier.id;
    };
    return { ...draft, dependsOn: dependsOn.map(referTo) };
  }

  #settle(): void {
    const [pool, bots] = [this.#pool, this.#bots];
    do {
      pool.work = 0;
      fireDueTimers(pool);
      settle(pool);
      bots.poll();
      this.#followChanges();
    } while (!isSettled(pool) || !bots.haveNothingToDo || pool.timers.nextAt <= pool.now);
  }

  /** Stands in for the store. */
  #followChanges(): void {
    const pool = this.#pool;
    const { tasks } = pool.changes;
    if (tasks.length === 0) return;
    this.#activeAt = pool.now;
    this.#changed += tasks.length;
    for (const task of tasks) {
      task.isChanged = false;
      if (task.state === "running") this.#bots.stopIfAsked(task);
      else if (task.endedAt !== undefined && this.#places.has(task)) this.#record(task);
    }
    tasks.length = 0;
    if (this.#changed < CHANGES_KEPT) return;
    this.#changed = 0;
    pool.changes = new Changes();
    pool.archive.age();
  }

  #record(task: Task): void {
    const attempt = lastAttempt(task);
    this.#fates[this.#places.get(task)!] = {
      state: task.state,
      startMs: attempt && attempt.startedAt - START,
      endMs: task.endedAt && task.endedAt - START,
      bot: attempt?.bot,
      preemptions: task.notes.preempted?.times ?? 0,
    };
    this.#places.delete(task);
  }
}

/** The fate of each of the scenario's tasks, in their order. */
export const replay = (scenario: Scenario): Fate[] => new Replay(scenario).run();
