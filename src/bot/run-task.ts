import type { TaskContext, TaskReport } from "../client/attempt.ts";
import type { MusterClient } from "../client/client.ts";
import type { LeasedTask, PollInput } from "../protocol/index.ts";
import type { Guard } from "./guard.ts";
import { diskFault } from "./health.ts";
import { Masker, Secrets, secretValues } from "./masker.ts";
import { CannotRun, type CommandPayload, parsePayload } from "./payload.ts";
import { removeTaskDirectory } from "./remove-directory.ts";
import { resourceVariables } from "./resources.ts";
import { type CommandResult, runCommand } from "./run-command.ts";
import type { BotStorage } from "./storage.ts";
import { makeTaskDirectory } from "./task-directory.ts";
import { TaskFiles } from "./task-files.ts";
import { checkCwd } from "./task-inputs.ts";
import { WholeLog } from "./whole-log.ts";

export interface TaskSetting {
  client: MusterClient;
  storage: BotStorage;
  workDir: string;
  /** What every command of this bot gets. */
  env: NodeJS.ProcessEnv;
  resources?: PollInput["resources"];
  guard: Guard;
  graceSecs: number;
  onWarning?(text: string): void;
}

type CommandReport = TaskReport & { result: CommandResult };

const reportOf = (
  thrown: unknown,
  ended: CommandResult = { exitCode: null, signal: null },
): CommandReport => ({
  outcome: thrown instanceof CannotRun ? "failed" : "bot_error",
  result: { ...ended, error: (thrown as Error).message },
});

/** A failure around the command comes with its outcome. The command's own ending is for `judge`. */
async function runInOwnDirectory(
  task: LeasedTask,
  payload: CommandPayload,
  setting: TaskSetting & { signal: AbortSignal; output: Masker; log: WholeLog },
): Promise<CommandReport | { result: CommandResult; files: string | undefined }> {
  const { write } = setting.output;
  const directory = await makeTaskDirectory(setting.workDir);
  const dismissGuard = setting.guard.watchDirectory(directory);
  let result: CommandResult | undefined;
  try {
    const files = new TaskFiles(task, directory, { ...setting, write });
    await files.prepare();
    result = await runCommand(payload, { ...setting, directory, write });
    setting.output.end();
    return { result, files: await files.keep(result) };
  } catch (thrown) {
    return reportOf(thrown, result);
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
  const values = [...secretValues(process.env), ...Object.values(task.secrets ?? {})];
  const log = new WholeLog(setting.workDir, setting.guard);
  let output: Masker | undefined;
  let report: CommandReport;
  try {
    const payload = parsePayload(task.payload);
    checkCwd(task, payload.cwd ?? ".");
    values.push(...secretValues(payload.env ?? {}));
    payload.env = { ...payload.env, ...task.secrets };
    output = new Masker(new Secrets(values), (bytes) => (context.write(bytes), log.write(bytes)));
    const env = {
      ...setting.env,
      ...resourceVariables(task, setting.resources),
      MUSTER_TASK_ID: task.id,
      MUSTER_ATTEMPT: String(task.attempt),
    };
    const ended = await runInOwnDirectory(task, payload, {
      ...setting,
      signal: context.signal,
      env,
      output,
      log,
    }).finally(() => log.remove());
    report =
      "outcome" in ended ? ended : { ...judge(ended.result, payload, setting.workDir), files: ended.files };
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
