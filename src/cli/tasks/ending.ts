import type { Task, TaskReason } from "../../protocol/index.ts";
import { formatSecs } from "../printing/format.ts";

/** What `muster bot` reports. Other bots may report anything. */
interface CommandResult {
  exitCode?: unknown;
  signal?: unknown;
  error?: unknown;
}

/** The code with which the command ended by itself, if it did. */
export function exitCodeOf({ state, reason, result }: Task): number | undefined {
  if (state === "succeeded") return 0;
  const { exitCode, error } = (result ?? {}) as CommandResult;
  const isOwn = state === "failed" && !reason && !error && Number.isInteger(exitCode);
  return isOwn && (exitCode as number) > 0 ? (exitCode as number) % 256 || 1 : undefined;
}

export function describeResult(result: unknown): string {
  const { exitCode, signal, error } = (result ?? {}) as CommandResult;
  if (typeof error === "string") return error;
  if (typeof signal === "string") return `killed by ${signal}`;
  return typeof exitCode === "number" && exitCode !== 0 ? `exit code ${exitCode}` : "";
}

export const describeCancel = ({ by, reason }: NonNullable<Task["cancel"]>): string =>
  reason ? `by ${by}: ${reason}` : `by ${by}`;

/** How a final task ended, as in "failed: exit code 2". */
export function describeEnding(task: Task): string {
  const bot = task.attempts.at(-1)?.bot;
  const reasons: Record<TaskReason, string> = {
    queue_timeout: "no bot took it in time",
    no_matching_bot: "no live bot matches it",
    timeout: `it ran past its timeout of ${formatSecs(task.timeoutSecs)}`,
    bot_lost: `the bot ${bot} was lost`,
    bot_error: `the bot ${bot} could not run it. ${describeResult(task.result)}`.trim(),
    requested: `on request ${task.cancel ? describeCancel(task.cancel) : ""}`.trim(),
    superseded: `superseded by ${task.supersededBy ?? "a newer task"}`,
    dependency_failed: "a dependency did not succeed",
    reused: `result reused from ${task.reusedFrom}`,
  };
  const why = task.reason ? reasons[task.reason] : describeResult(task.result);
  return why ? `${task.state}: ${why}` : task.state;
}
