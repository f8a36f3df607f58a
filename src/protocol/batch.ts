import { z } from "zod";
import { fields, listOf, reading } from "./fields.ts";
import { Invalid, show, showCount, within } from "./invalid.ts";
import { readBody } from "./json.ts";
import { LIMITS } from "./limits.ts";
import { normalizeName } from "./names.ts";
import { asRefusal, parsePart } from "./parse.ts";
import { type Concurrency, TaskRequest } from "./task-request.ts";

const refuse = (at: number, field: string, message: string): Invalid =>
  new Invalid(message, ["tasks", at, field]);

function checkOnePool(tasks: TaskRequest[]): void {
  const { pool } = tasks[0]!;
  const at = tasks.findIndex((task) => task.pool !== pool);
  if (at >= 0)
    throw refuse(
      at,
      "pool",
      `is "${tasks[at]!.pool}" but the first task's is "${pool}": send one batch for each pool`,
    );
}

function checkIdempotencyKeys(tasks: TaskRequest[]): void {
  const seen = new Set<string>();
  tasks.forEach(({ idempotencyKey: key }, at) => {
    if (key === undefined) return;
    if (seen.has(key)) throw refuse(at, "idempotencyKey", `repeats ${show(key)}: give each task its own`);
    seen.add(key);
  });
}

function checkConcurrency(tasks: TaskRequest[]): void {
  const byKey = new Map<string, Concurrency>();
  tasks.forEach(({ concurrency }, at) => {
    if (!concurrency) return;
    const { key, limit, supersede } = byKey.get(concurrency.key) ?? concurrency;
    if (limit !== concurrency.limit || supersede !== concurrency.supersede)
      throw refuse(
        at,
        "concurrency",
        `must have limit ${limit} and supersede "${supersede}", like the batch's first task with the key ${show(key)}`,
      );
    byKey.set(key, concurrency);
  });
}

function placesByAlias(tasks: TaskRequest[]): Map<string, number> {
  const places = new Map<string, number>();
  tasks.forEach(({ alias }, at) => {
    if (alias === undefined) return;
    const key = normalizeName(alias);
    if (places.has(key)) throw refuse(at, "alias", `repeats ${show(alias)}: give each task its own`);
    places.set(key, at);
  });
  return places;
}

function checkNoCycle(tasks: TaskRequest[], places: Map<string, number>): void {
  const cleared = new Set<number>();
  const trail = new Set<number>();
  const visit = (at: number): void => {
    if (cleared.has(at)) return;
    if (trail.has(at)) {
      const steps = [...trail, at];
      const cycle = steps.slice(steps.indexOf(at)).map((step) => show(tasks[step]!.alias));
      const shown = cycle.length > 10 ? [...cycle.slice(0, 9), "…", cycle[0]] : cycle;
      throw refuse(at, "dependsOn", `makes a cycle, ${shown.join(" → ")}: remove one link`);
    }
    trail.add(at);
    for (const dependency of tasks[at]!.dependsOn) {
      const place = places.get(normalizeName(dependency));
      if (place !== undefined) visit(place);
    }
    trail.delete(at);
    cleared.add(at);
  };
  tasks.forEach((_task, at) => visit(at));
}

/** Leaves each `dependsOn` without repeats, and each alias in it spelt as its task spells it. */
function resolveDependencies(tasks: TaskRequest[]): void {
  const places = placesByAlias(tasks);
  const total = tasks.reduce((sum, task) => sum + task.dependsOn.length, 0);
  if (total === 0) return;
  if (total > LIMITS.batchDependencies)
    throw new Invalid(
      `have ${showCount(total)} dependencies; the limit is ${showCount(LIMITS.batchDependencies)}: split the batch`,
      ["tasks"],
    );
  const spelling = (typed: string): string => tasks[places.get(normalizeName(typed)) ?? -1]?.alias ?? typed;
  for (const task of tasks) task.dependsOn = [...new Set(task.dependsOn.map(spelling))];
  checkNoCycle(tasks, places);
}

/** The checks that need no store. A task sent alone is a batch of one. */
export function checkBatch({ tasks }: { tasks: TaskRequest[] }): { pool: string; tasks: TaskRequest[] } {
  checkOnePool(tasks);
  checkIdempotencyKeys(tasks);
  checkConcurrency(tasks);
  resolveDependencies(tasks);
  return { pool: tasks[0]!.pool, tasks };
}

const batchOf = <Task extends z.ZodType>(
  task: Task,
): z.ZodType<{ tasks: z.output<Task>[] }, { tasks: z.input<Task>[] }> =>
  fields({
    tasks: listOf(task, LIMITS.batchTasks, 1).describe("Tasks of one pool. All are accepted, or none."),
  });

export const BatchRequest = batchOf(TaskRequest)
  .transform(reading(checkBatch))
  .meta({ examples: [{ tasks: [{ alias: "build" }, { name: "test", dependsOn: ["build"] }] }] });
export type BatchRequest = z.output<typeof BatchRequest>;
export type BatchInput = z.input<typeof BatchRequest>;

/** Reads what `BatchRequest` does, with a pause after each task. */
export function* readBatchInSteps(text: string): Generator<void, BatchRequest, void> {
  try {
    const body = readBody(text);
    yield;
    const tasks: TaskRequest[] = [];
    for (const task of parsePart(batchOf(z.unknown()), body).tasks) {
      tasks.push(within("tasks", () => within(tasks.length, () => parsePart(TaskRequest, task))));
      yield;
    }
    return checkBatch({ tasks });
  } catch (error) {
    throw asRefusal(error);
  }
}
