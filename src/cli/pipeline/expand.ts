// Turns a pipeline file into the batch that it spells.
import { Invalid, type Path, show, showCount, within } from "../../protocol/invalid.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { isRecord, normalizeName } from "../../protocol/names.ts";
import { type Fields, inApiWords, OWN_FIELDS, withDefaults } from "./fields.ts";
import { expandMatrix, readMatrix, sizeOf } from "./matrix.ts";
import { Fault } from "./source.ts";

/** A task as the API takes it, but for `inputs`, which may still be paths. */
export interface Step {
  task: Fields;
  /** Of the entry in the file that it comes from. */
  path: Path;
  /** As the file has it, where one alias may stand for a whole matrix. */
  dependsOn?: unknown[];
}

export interface Pipeline {
  steps: Step[];
  /** The ones written in the file. */
  aliases: string[];
  /** The file is one task, which is answered as one. */
  isOneTask: boolean;
}

export interface Flags {
  pool?: string;
  tag?: Fields;
  env?: Fields;
  secret?: Fields;
}

/** For editors, and for YAML's anchors. */
const IGNORED_KEY = /^(?:\$schema$|x-)/;

/** A fault in a task, which it may have from the defaults, or from `run`. */
export function faultIn(task: Path, { message, path }: Pick<Invalid, "message" | "path">): Fault {
  const spellings = path[0] === "payload" && path[1] === "command" ? [["run"], path] : [path];
  const places = [task, ["defaults"]].flatMap((root) => spellings.map((rest) => [...root, ...rest]));
  return new Fault(message, ...places);
}

function entriesOf(data: unknown): { entries: Step[]; defaults: Fields } {
  const listed = (list: unknown[], root: Path): Step[] => {
    if (list.length === 0) throw new Fault("must hold at least one task", root);
    return list.map((task, at) => {
      if (isRecord(task)) return { task, path: [...root, at] };
      throw new Fault("must hold a task's fields, as in {run: make}", [...root, at]);
    });
  };
  if (Array.isArray(data)) return { entries: listed(data, []), defaults: {} };
  if (!isRecord(data))
    throw new Fault('must hold a task, a list of tasks, or "tasks" and their "defaults"', []);
  if (!("tasks" in data || "defaults" in data)) return { entries: [{ task: data, path: [] }], defaults: {} };

  const { tasks, defaults, ...rest } = data;
  const stray = Object.keys(rest).find((key) => !IGNORED_KEY.test(key));
  if (stray !== undefined)
    throw new Fault('is out of place: a file has "tasks" and "defaults", and a task\'s fields go in those', [
      stray,
    ]);
  if (!Array.isArray(tasks)) throw new Fault('must be a list: start each task with "- "', ["tasks"]);
  const given = defaults ?? {};
  if (!isRecord(given)) throw new Fault(`must be a task's fields, not ${show(given)}`, ["defaults"]);
  const own = OWN_FIELDS.find((name) => name in given);
  if (own) throw new Fault("cannot be shared: give each task its own", ["defaults", own]);
  return { entries: listed(tasks, ["tasks"]), defaults: inApiWords(given, ["defaults"]) };
}

function withFlags(task: Fields, { pool, tag, env, secret }: Flags): Fields {
  const payload = task.payload ?? {};
  if (env && !isRecord(payload)) throw new Invalid("must be an object, to take --env", ["payload"]);
  return withDefaults(task, {
    pool: task.pool ?? pool,
    ...(tag && { tags: tag }),
    ...(env && { payload: { env } }),
    ...(secret && { secrets: secret }),
  });
}

function tasksOf({ matrix: given, ...task }: Fields, room: number): Fields[] {
  const matrix = given == null ? undefined : within("matrix", () => readMatrix(given));
  const size = matrix ? sizeOf(matrix) : 1;
  if (size <= room) return matrix ? expandMatrix(task, matrix) : [task];
  const total = showCount(LIMITS.batchTasks - room + size);
  throw new Invalid(
    `brings the batch to ${total} tasks; the limit is ${showCount(LIMITS.batchTasks)}`,
    matrix ? ["matrix"] : [],
  );
}

export function expand(data: unknown, flags: Flags = {}): Pipeline {
  const { entries, defaults } = entriesOf(data);
  const steps: Step[] = [];
  /** For each alias in the file, those of the tasks that it stands for. */
  const aliases = new Map<string, unknown[]>();
  for (const { task: own, path } of entries) {
    try {
      const entry = withFlags(withDefaults(defaults, inApiWords(own, path)), flags);
      const tasks = tasksOf(entry, LIMITS.batchTasks - steps.length);
      steps.push(...tasks.map((task) => ({ task, path })));
      if (typeof own.alias !== "string") continue;
      if (aliases.has(normalizeName(own.alias)))
        throw new Invalid(`repeats ${show(own.alias)}: give each task its own`, ["alias"]);
      aliases.set(
        normalizeName(own.alias),
        tasks.map(({ alias }) => alias),
      );
    } catch (error) {
      throw error instanceof Invalid ? faultIn(path, error) : error;
    }
  }
  const spelt = (name: unknown): unknown[] =>
    (typeof name === "string" && aliases.get(normalizeName(name))) || [name];
  for (const step of steps) {
    const { dependsOn } = step.task;
    if (!Array.isArray(dependsOn)) continue;
    step.dependsOn = dependsOn;
    step.task.dependsOn = dependsOn.flatMap(spelt);
  }
  const [first] = entries as [Step];
  return {
    steps,
    aliases: [...aliases.keys()],
    isOneTask: first.path.length === 0 && first.task.matrix == null,
  };
}
