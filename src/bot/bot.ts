import type { TaskContext, TaskReport } from "../client/attempt.ts";
import type { MusterClient } from "../client/client.ts";
import { work, type WorkOptions } from "../client/worker.ts";
import type { LeasedTask } from "../protocol/index.ts";
import { Guard } from "./guard.ts";
import { CannotRun, parsePayload } from "./payload.ts";
import { runCommand } from "./run-command.ts";
import { makeTaskDirectory, removeTaskDirectory } from "./task-directory.ts";

export interface BotOptions extends WorkOptions {
  /** Where the tasks' directories are made. */
  workDir: string;
  /** The time between SIGTERM and SIGKILL. */
  graceSecs: number;
  onTaskStart?(task: LeasedTask): void;
}

/** Muster's variables may hold secrets, so a task gets none of them but those made for it. */
function taskEnvironment(task: LeasedTask, bot: string, url: string): NodeJS.ProcessEnv {
  const token = process.env.MUSTER_TOKEN;
  const inherited = Object.entries(process.env).filter(
    ([name, value]) => !/^MUSTER_(?!TREE_)/.test(name) && value !== token,
  );
  return {
    ...Object.fromEntries(inherited),
    MUSTER_URL: url,
    MUSTER_BOT_NAME: bot,
    MUSTER_TASK_ID: task.id,
    MUSTER_ATTEMPT: String(task.attempt),
  };
}

async function runTask(
  task: LeasedTask,
  context: TaskContext,
  options: BotOptions & { url: string; guard: Guard },
): Promise<TaskReport> {
  const { bot, url, guard, graceSecs } = options;
  let directory: string | undefined;
  try {
    const payload = parsePayload(task.payload);
    directory = await makeTaskDirectory(options.workDir);
    const env = taskEnvironment(task, bot, url);
    const result = await runCommand(payload, { ...context, directory, env, guard, graceSecs });
    if (result.error) context.write(`muster: ${result.error}\n`);
    return { outcome: result.exitCode === 0 && !result.error ? "succeeded" : "failed", result };
  } catch (thrown) {
    const error = (thrown as Error).message.slice(0, 1000);
    context.write(`muster: ${error}\n`);
    const outcome = thrown instanceof CannotRun ? "failed" : "bot_error";
    return { outcome, result: { exitCode: null, signal: null, error } };
  } finally {
    if (directory)
      await removeTaskDirectory(directory).catch((error: Error) => options.onWarning?.(error.message));
  }
}

/** Runs the commands that the server hands out, until it is drained or stopped. */
export async function runBot(client: MusterClient, options: BotOptions): Promise<void> {
  if (process.platform === "win32")
    throw new Error("This bot needs Linux or another Unix. On Windows, run it in WSL.");
  // A bot that could run nothing should not start to take tasks.
  await makeTaskDirectory(options.workDir).then(removeTaskDirectory, (cause: Error) => {
    throw new Error(`Cannot make directories in ${options.workDir} (${cause.message}).`, { cause });
  });
  const guard = new Guard(options.workDir);
  await work(client, options, (task, context) => {
    options.onTaskStart?.(task);
    return runTask(task, context, { ...options, url: client.url, guard });
  }).finally(() => guard.close());
}
