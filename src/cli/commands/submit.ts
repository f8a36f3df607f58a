import type { MusterClient } from "../../client/client.ts";
import { hasCode } from "../../client/error.ts";
import type { BatchReply, SubmitReply, TaskInput } from "../../protocol/index.ts";
import { plural } from "../printing/format.ts";
import { expand, type Flags, type Pipeline } from "../pipeline/expand.ts";
import { placed, readSource } from "../pipeline/source.ts";
import { openClient } from "../connecting/server-address.ts";
import { print, printable, printJson, printNotice } from "../printing/terminal.ts";

export interface SubmitOptions extends Flags {
  idempotencyKey?: string;
  check?: boolean;
  wait?: boolean;
  json?: boolean;
}

/** The schemas are slow to load, so a file that the server takes at once is spared them. */
const check = async (pipeline: Pipeline): Promise<void> =>
  (await import("../pipeline/check.ts")).check(pipeline);

const hasPaths = ({ steps }: Pipeline): boolean => steps.some(({ task }) => Array.isArray(task.inputs));

async function checkOnly(pipeline: Pipeline, file: string, json: boolean | undefined): Promise<void> {
  await check(pipeline);
  if (hasPaths(pipeline)) await (await import("../pipeline/inputs.ts")).checkInputs(pipeline.steps);
  if (!json) return print(printable(`${file} is valid, and makes ${plural(pipeline.steps.length, "task")}.`));
  const masked = (secrets: object): object =>
    Object.fromEntries(Object.keys(secrets).map((name) => [name, "***"]));
  printJson({
    tasks: pipeline.steps.map(({ task }) =>
      task.secrets ? { ...task, secrets: masked(task.secrets) } : task,
    ),
  });
}

async function send(
  client: MusterClient,
  pipeline: Pipeline,
  { idempotencyKey }: SubmitOptions,
): Promise<SubmitReply | BatchReply> {
  if (hasPaths(pipeline)) {
    await check(pipeline);
    await (await import("../pipeline/inputs.ts")).uploadAllInputs(client, pipeline.steps);
  }
  const tasks = pipeline.steps.map(({ task }) => task as TaskInput);
  try {
    if (!pipeline.isOneTask) return await client.submitBatch(tasks, { idempotencyKey });
    return await client.submit({ ...tasks[0], idempotencyKey: idempotencyKey ?? tasks[0]!.idempotencyKey });
  } catch (error) {
    if (hasCode(error, "invalid_request", "too_large")) await check(pipeline);
    throw error;
  }
}

export async function submit(file: string | undefined, options: SubmitOptions): Promise<void> {
  const source = await readSource(file);
  let reply;
  try {
    const pipeline = expand(source.data, options);
    if (options.check) return await checkOnly(pipeline, source.name, options.json);
    reply = await send(openClient(), pipeline, options);
  } catch (error) {
    throw await placed(error, source);
  }
  const tasks = "tasks" in reply ? reply.tasks : [reply];
  const ids = tasks.map(({ id }) => id);
  for (const warning of new Set(tasks.map((task) => task.warning))) if (warning) printNotice(warning);
  if (options.wait) await (await import("./wait.ts")).wait(ids, { json: options.json });
  else if (options.json) printJson(reply);
  else print(ids.join("\n"));
}
