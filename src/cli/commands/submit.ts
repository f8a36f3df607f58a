import type { MusterClient } from "../../client/client.ts";
import { asWritten, parseJson } from "../../client/json.ts";
import type { BatchReply, SubmitReply, TaskInput } from "../../protocol/index.ts";
import { jsonFault } from "../../protocol/json-fault.ts";
import { readInput } from "../input.ts";
import { openClient } from "../server-address.ts";
import { print, printJson, printNotice } from "../terminal.ts";
import { wait } from "./wait.ts";

export interface SubmitOptions {
  pool?: string;
  idempotencyKey?: string;
  wait?: boolean;
  json?: boolean;
}

const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

async function readRequest(file: string | undefined): Promise<TaskInput | TaskInput[]> {
  const source = file === undefined || file === "-" ? "Standard input" : file;
  const text = await readInput(file, "a JSON file, or pipe JSON in");
  if (!text.trim()) throw new Error(`${source} is empty: it should hold a task or a batch as JSON.`);
  let request: unknown;
  try {
    request = asWritten(parseJson(text));
  } catch (cause) {
    throw new Error(`${source} ${jsonFault(text)}.`, { cause });
  }
  if (isObject(request) && "tasks" in request) {
    const { tasks, ...rest } = request;
    const [stray] = Object.keys(rest);
    if (stray) throw new Error(`${source} has "${stray}" beside "tasks": set it on each task.`);
    request = isObject(tasks) ? undefined : tasks;
  }
  if (isObject(request) || (Array.isArray(request) && request.every(isObject)))
    return request as TaskInput | TaskInput[];
  throw new Error(`${source} must hold a task, a list of tasks or {"tasks": [...]}.`);
}

function send(
  client: MusterClient,
  request: TaskInput | TaskInput[],
  { pool, idempotencyKey }: SubmitOptions,
): Promise<SubmitReply | BatchReply> {
  const inPool = (task: TaskInput): TaskInput => ({ ...task, pool: task.pool ?? pool });
  if (Array.isArray(request)) return client.submitBatch(request.map(inPool), { idempotencyKey });
  return client.submit({ ...inPool(request), idempotencyKey: idempotencyKey ?? request.idempotencyKey });
}

export async function submit(file: string | undefined, options: SubmitOptions): Promise<void> {
  const reply = await send(openClient(), await readRequest(file), options);
  const tasks = "tasks" in reply ? reply.tasks : [reply];
  const ids = tasks.map(({ id }) => id);
  for (const warning of new Set(tasks.map((task) => task.warning))) if (warning) printNotice(warning);
  if (options.wait) await wait(ids, { json: options.json });
  else if (options.json) printJson(reply);
  else print(ids.join("\n"));
}
