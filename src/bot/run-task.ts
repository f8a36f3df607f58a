import type { TaskContext, TaskReport } from "../client/attempt.ts";
import type { LeasedTask } from "../protocol/index.ts";
import type { Guard } from "./guard.ts";
import { diskFault } from "./health.ts";
import { Masker, Secrets, secretValues } from "./masker.ts";
import { CannotRun, type CommandPayload, parsePayload } from "./payload.ts";
import { removeTaskDirectory } from "./remove-directory.ts";
import { type CommandResult, runCommand } from "./run-command.ts";
import { makeTaskDirectory } from "./task-directory.ts";

export interface TaskSetting {
  workDir: string;
  /** What every command of this bot gets. */
  env: NodeJS.ProcessEnv;
  guard: Guard;
  graceSecs: number;
  onWarning?(text: string): void;
}

type CommandReport = TaskReport & { result: CommandResult };

const reportOf = (thrown: unknown): CommandReport => ({
  outcome: thrown instanceof CannotRun ? "failed" : "bot_error",
  result: { exitCode: null, signal: null, error: (thrown as Error).message },
});

async function runInOwnDirectory(
  payload: CommandPayload,
  setting: TaskSetting & TaskContext,
): Promise<CommandResult> {
  const directory = await makeTaskDirectory(setting.workDir);
  const dismissGuard = setting.guard.watchDirectory(directory);
  try {
    return await runCommand(payload, { ...setting, directory });
  } finally {
    await removeTaskDirectory(directory).catch((error: Error) => setting.onWarning?.(error.message));
    dismissGuard();
  }
}

/** The task's directory has gone by now, so a disk that is still full is not the task's doing. */
function judge(result: CommandResult, payload: CommandPayload, workDir: string): CommandReport {
  const { exitCode, error } = result;
  if (exitCode === 0 && !error) return { outcome: "succeeded", result };
  if (!error && payload.botErrorExitCodes?.includes(exitCode!)) {
    const declared = `Exit code ${exitCode} declares a fault of the machine.`;
    return { outcome: "bot_error", result: { ...result, error: declared } };
  }
  const fault = diskFault(workDir);
  if (!fault) return { outcome: "failed", result };
  return { outcome: "bot_error", result: { ...result, error: `The machine is at fault: ${fault}.` } };
}

export async function runTask(
  task: LeasedTask,
  context: TaskContext,
  setting: TaskSetting,
): Promise<TaskReport> {
  const values = secretValues(process.env);
  let output: Masker | undefined;
  let report: CommandReport;
  try {
    const payload = parsePayload(task.payload);
    values.push(...secretValues(payload.env ?? {}));
    output = new Masker(new Secrets(values), context.write);
    const env = { ...setting.env, MUSTER_TASK_ID: task.id, MUSTER_ATTEMPT: String(task.attempt) };
    const result = await runInOwnDirectory(payload, { ...setting, ...context, env, write: output.write });
    report = judge(result, payload, setting.workDir);
  } catch (thrown) {
    report = reportOf(thrown);
  }
  output?.end();

  const { result } = report;
  if (result.error) {
    result.error = new Secrets(values).mask(result.error).slice(0, 1000);
    context.write(`muster: ${result.error}\n`);
  }
  return report;
}
