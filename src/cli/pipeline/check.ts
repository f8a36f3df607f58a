// Finds what the server would refuse, by the server's own rules, and says where in the file it is.
import type { z } from "zod";
import { stringifyJson } from "../../client/json.ts";
import { BatchRequest } from "../../protocol/batch.ts";
import { parseTaskId } from "../../protocol/ids.ts";
import { Invalid, show, showCount } from "../../protocol/invalid.ts";
import { readBody } from "../../protocol/json.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { normalizeName } from "../../protocol/names.ts";
import { nearest } from "../../protocol/nearest.ts";
import { parsePart } from "../../protocol/parse.ts";
import { TaskRequest } from "../../protocol/task-request.ts";
import { faultIn, type Pipeline, type Step } from "./expand.ts";
import { Fault } from "./source.ts";

const FIELD_NAMES = [...Object.keys((TaskRequest.in as z.ZodObject).shape), "run", "matrix"];
/** Words of other CI systems. */
const ELSEWHERE = new Map([
  ["env", "payload: {env: …}"],
  ["variables", "payload: {env: …}"],
  ["cwd", "payload: {cwd: …}"],
  ["command", "run"],
  ["script", "run"],
  ["needs", "dependsOn"],
  ["runs-on", "dimensions"],
  ["artifacts", "outputs"],
  ["continue-on-error", "allowFailure"],
]);

function checkFieldNames({ task, path }: Step): void {
  const typed = Object.keys(task).find((name) => !FIELD_NAMES.includes(name));
  if (typed === undefined) return;
  const meant = ELSEWHERE.get(typed) ?? nearest(typed.replace(/[-_ ]/g, ""), FIELD_NAMES, 1)[0];
  const fix = meant ? `did you mean "${meant}"?` : `a task takes ${FIELD_NAMES.join(", ")}`;
  throw faultIn(path, { message: `is not a field: ${fix}`, path: [typed] });
}

function checkRequest(steps: Step[]): BatchRequest {
  const tasks = steps.map(({ task }) => (Array.isArray(task.inputs) ? { ...task, inputs: undefined } : task));
  const body = stringifyJson({ tasks });
  const bytes = Buffer.byteLength(body);
  if (bytes > LIMITS.bodyBytes)
    throw new Fault(
      `makes a batch of ${showCount(bytes)} bytes; the limit is ${showCount(LIMITS.bodyBytes)}`,
      [],
    );
  try {
    return parsePart(BatchRequest, readBody(body));
  } catch (error) {
    if (!(error instanceof Invalid)) throw error;
    const [, at, ...path] = error.path;
    const step = steps[at as number];
    if (!step) throw new Fault(error.message, steps[0]!.path.slice(0, -1));
    // A matrix has moved the places in this list.
    throw faultIn(step.path, {
      message: error.message,
      path: path[0] === "dependsOn" ? ["dependsOn"] : path,
    });
  }
}

function checkDependencies({ steps, aliases }: Pipeline, { pool, tasks }: BatchRequest): void {
  const known = new Set([...aliases, ...tasks.map(({ alias }) => normalizeName(alias ?? ""))]);
  for (const { dependsOn = [], path } of steps) {
    (dependsOn as string[]).forEach((name, at) => {
      const ref = parseTaskId(name);
      if (known.has(normalizeName(name)) || ref?.pool === pool) return;
      const [close] = nearest(name, aliases, 1);
      const cause = ref ? `a task outside the pool "${pool}"` : "neither an alias in this file nor a task id";
      const message = `names ${show(name)}, which is ${cause}${close ? `: did you mean "${close}"?` : ""}`;
      throw faultIn(path, { message, path: ["dependsOn", at] });
    });
  }
}

export function check(pipeline: Pipeline): void {
  pipeline.steps.forEach(checkFieldNames);
  checkDependencies(pipeline, checkRequest(pipeline.steps));
}
