// A history, checked and in the core's terms. It is plain data, and a replay does not change it.
import type { z } from "zod";
import { entryOf } from "../core/collections/multimap.ts";
import { type Registration, registrationOf } from "../core/fleet/registration.ts";
import { type Draft, draftsOf } from "../core/tasks/drafts.ts";
import { DEFAULTS } from "../core/tasks/task.ts";
import { toMs } from "../core/units.ts";
import {
  applyPoolPatch,
  DEFAULT_POOL,
  DEFAULT_POOL_SETTINGS,
  LIMITS,
  normalizeName,
  parse,
  type PoolSettings,
  Problem,
  type TaskRequest,
} from "../protocol/index.ts";
import { Invalid, show } from "../protocol/invalid.ts";
import { readBody } from "../protocol/json.ts";
import { isRecord } from "../protocol/names.ts";
import { BotLine, type Line, type Recorded, SettingsLine, TaskLine, TaskPart } from "./lines.ts";

export interface PlannedBot {
  registration: Registration;
  /** The name on its line, which stands for several bots if that has a count. */
  lineName: string;
  fromMs: number;
  untilMs?: number;
}

export interface PlannedTask {
  line: number;
  atMs: number;
  runMs: number;
  draft: Draft;
  /** Places in the scenario's tasks. */
  dependsOn?: number[];
  /** It is submitted with the task before it. */
  joinsBatch?: true;
  recorded?: Recorded;
}

export interface Scenario {
  settings: PoolSettings;
  bots: PlannedBot[];
  /** In the order of their lines. */
  tasks: PlannedTask[];
  notes: string[];
}

const TASKS_REMEMBERED = 50_000;
const IGNORED = ["idempotencyKey", "abandonSecs", "secrets", "inputs", "outputs", "caches"] as const;

/** Each line is a run that took place, whatever it needed or left behind. Dependencies are resolved here. */
function strip(task: TaskRequest): TaskRequest {
  task.payload = "null";
  task.reuse = false;
  task.dependsOn = [];
  for (const field of IGNORED) if (task[field] !== undefined) task[field] = undefined;
  return task;
}

export const refusal = (detail: string): Problem => new Problem("invalid_request", detail);

function onLine(line: number, error: unknown): unknown {
  if (error instanceof Invalid) return refusal(`Line ${line} ${error.message}.`);
  return error instanceof Problem ? refusal(`Line ${line}: ${error.message}`) : error;
}

interface ReadTask {
  draft: Draft;
  dependsOn: string[];
}

/** A limit that the line does not give would hide a wait or cut a run short, so it is lifted. */
function readTask(given: unknown, isLong: boolean): ReadTask {
  const fields = withoutNulls({ task: given ?? undefined }, "task");
  const { task } = parse(TaskPart, fields, "It");
  const own = isRecord(fields.task) ? fields.task : {};
  const lastStep = (Array.isArray(own.fallbacks) && own.fallbacks.at(-1)) || own;
  if (lastStep.queueTimeoutSecs === undefined)
    (task.fallbacks.at(-1) ?? task).queueTimeoutSecs = LIMITS.durationSecs;
  if (own.timeoutSecs === undefined && isLong) task.timeoutSecs = LIMITS.durationSecs;
  const { dependsOn } = task;
  return { draft: draftsOf(DEFAULT_POOL, [strip(task)])[0]!, dependsOn };
}

class Reader {
  readonly #scenario: Scenario = { settings: DEFAULT_POOL_SETTINGS, bots: [], tasks: [], notes: [] };
  readonly #botNames = new Set<string>();
  /** The latest task that has each alias. */
  readonly #aliases = new Map<string, number>();
  /** The tasks of the batch under way whose dependencies are still to be looked up. */
  #unresolved: [PlannedTask, string[]][] = [];
  /** By their JSON. Lines with the same task share its draft. */
  readonly #tasksRead = new Map<string, ReadTask>();
  #batch: string | undefined;

  read(line: number, input: string | Line): void {
    if (typeof input === "string" && input.trim() === "") return;
    let taskLine: z.output<typeof TaskLine>;
    let task: ReadTask;
    try {
      const fields = typeof input === "string" ? readBody(input.trim(), true) : input;
      if (!isRecord(fields)) throw new Invalid(`must be an object, not ${show(fields)}`);
      if ("settings" in fields) return this.#addSettings(parse(SettingsLine, fields, "It"));
      if ("bot" in fields) return this.#addBots(parse(BotLine, withoutNulls(fields, "bot"), "It"));
      taskLine = parse(TaskLine, fields, "It");
      task = this.#taskOn(taskLine);
    } catch (error) {
      throw onLine(line, error);
    }
    this.#addTask(line, taskLine, task);
  }

  finish(): Scenario {
    this.#closeBatch();
    return this.#scenario;
  }

  #addSettings({ settings, notes }: z.output<typeof SettingsLine>): void {
    this.#scenario.settings = applyPoolPatch(this.#scenario.settings, settings);
    this.#scenario.notes.push(...notes);
  }

  #addBots({ bot: poll, count, fromSecs, untilSecs }: z.output<typeof BotLine>): void {
    const { bots } = this.#scenario;
    if (untilSecs !== undefined && untilSecs < fromSecs) throw refusal("untilSecs is before fromSecs.");
    if (bots.length + (count ?? 1) > LIMITS.poolBots)
      throw refusal(`A pool has at most ${LIMITS.poolBots.toLocaleString("en")} bots.`);
    const stay = { fromMs: toMs(fromSecs), untilMs: untilSecs && toMs(untilSecs) };
    for (let number = 1; number <= (count ?? 1); number++) {
      const bot = (count ?? 1) === 1 ? poll.bot : `${poll.bot}-${number}`;
      if (this.#botNames.has(bot))
        throw refusal(`There is already a bot ${show(bot)}: give it another name.`);
      this.#botNames.add(bot);
      bots.push({
        registration: { ...registrationOf(poll), bot, adminOnly: false },
        lineName: poll.bot,
        ...stay,
      });
    }
  }

  #taskOn({ task, runSecs }: z.output<typeof TaskLine>): ReadTask {
    const isLong = toMs(runSecs) >= DEFAULTS.timeoutMs;
    if (this.#tasksRead.size === TASKS_REMEMBERED) this.#tasksRead.clear();
    return entryOf(this.#tasksRead, `${isLong}${JSON.stringify(task)}`, () => readTask(task, isLong));
  }

  #addTask(
    line: number,
    { atSecs, runSecs, batch, recorded }: z.output<typeof TaskLine>,
    { draft, dependsOn }: ReadTask,
  ): void {
    const { tasks } = this.#scenario;
    const atMs = toMs(atSecs);
    const joinsBatch = (batch !== undefined && batch === this.#batch) || undefined;
    if (!joinsBatch) this.#closeBatch();
    else if (atMs !== tasks.at(-1)!.atMs)
      throw refusal(`Line ${line}: the tasks of the batch ${show(batch)} must have the same atSecs.`);
    this.#batch = batch;
    const alias = draft.options?.alias;
    const planned: PlannedTask = { line, atMs, runMs: toMs(runSecs), draft, joinsBatch, recorded };
    if (alias !== undefined) this.#aliases.set(normalizeName(alias), tasks.length);
    if (dependsOn.length > 0) this.#unresolved.push([planned, dependsOn]);
    tasks.push(planned);
  }

  #closeBatch(): void {
    if (this.#unresolved.length === 0) return;
    for (const [task, names] of this.#unresolved) {
      task.dependsOn = names.map((name) => {
        const place = this.#aliases.get(normalizeName(name)) ?? -1;
        const dependency = this.#scenario.tasks[place];
        if (dependency && dependency !== task && dependency.atMs <= task.atMs) return place;
        throw refusal(
          `Line ${task.line}: dependsOn names ${show(name)}, which is the alias of no earlier task and of none in its batch.`,
        );
      });
    }
    this.#unresolved = [];
  }
}

/** As in a request, a null field is one that was not given. */
function withoutNulls(fields: Record<string, unknown>, part: string): Record<string, unknown> {
  const inner = fields[part];
  if (!isRecord(inner) || !Object.values(inner).includes(null)) return fields;
  return { ...fields, [part]: readBody(JSON.stringify(inner)) };
}

/** Takes each line as text or as an object. A fault is a Problem that names its line. */
export function readScenario(lines: Iterable<string | Line>): Scenario {
  const reader = new Reader();
  let number = 0;
  for (const line of lines) reader.read(++number, line);
  return reader.finish();
}
