import type { Resources, TaskInput } from "../../protocol/index.ts";
import { describeEnding, exitCodeOf } from "../tasks/ending.ts";
import { exitCodeOfSignal, exitCodes } from "../process/exit-codes.ts";
import { TaskFollower } from "../tasks/follow.ts";
import type { Dimensions, Pairs } from "../program/values.ts";
import { onEndSignals } from "../process/signals.ts";
import { printNotice } from "../printing/terminal.ts";

export interface RunOptions {
  pool?: string;
  dimension?: Dimensions;
  name?: string;
  tag?: Pairs;
  env?: Pairs;
  secret?: Pairs;
  input?: string[];
  output?: string[];
  cache?: Pairs;
  cwd?: string;
  priority?: number;
  cost?: number;
  resource?: Resources;
  expected?: number;
  preemptible?: boolean;
  kind?: string;
  owner?: string;
  timeout?: number;
  idleTimeout?: number;
  queueTimeout?: number;
  abandonAfter?: number;
  maxAttempts?: number;
  retryOn?: TaskInput["retryOn"];
  botErrorExitCodes?: number[];
  waitForBot: boolean;
  concurrency?: string;
  supersede?: "none" | "waiting" | "all";
  reuse?: boolean;
  quiet?: boolean;
}

/** Loaded only for a task with files, which keeps the start of any other short. */
const taskFiles = (): Promise<typeof import("../tasks/task-files.ts")> => import("../tasks/task-files.ts");

function taskFor(command: string[], options: RunOptions): TaskInput {
  const { pool, priority, cost, kind, owner, maxAttempts, waitForBot, reuse, env, cwd, supersede } = options;
  return {
    ...{ pool, priority, cost, kind, owner, maxAttempts, waitForBot, reuse },
    // Arguments may hold secrets, and every reader sees a name.
    name: options.name ?? command[0]!.split("/").at(-1)!.slice(0, 100),
    tags: options.tag,
    dimensions: options.dimension,
    resources: options.resource,
    expectedSecs: options.expected,
    preemptible: options.preemptible,
    secrets: options.secret,
    outputs: options.output,
    caches: options.cache,
    retryOn: options.retryOn,
    timeoutSecs: options.timeout,
    queueTimeoutSecs: options.queueTimeout,
    abandonSecs: options.abandonAfter,
    concurrency: options.concurrency === undefined ? undefined : { key: options.concurrency, supersede },
    payload: {
      command,
      env,
      cwd,
      idleTimeoutSecs: options.idleTimeout,
      botErrorExitCodes: options.botErrorExitCodes,
    },
  };
}

export async function run(command: string[], options: RunOptions): Promise<void> {
  const follower = new TaskFollower(options.quiet);
  const { client } = follower;
  const { input, pool, quiet } = options;
  const inputs = input && (await (await taskFiles()).sendInputs(input, { client, pool, quiet }));
  const submitted = client.submit({ ...taskFor(command, options), inputs });
  const interrupted = new AbortController();
  let interruptedCode: number | undefined;

  async function cancel(): Promise<void> {
    const { id } = await submitted;
    const { state } = await client.cancelTask(id, {}, { retrySecs: 10 });
    if (state === "running") follower.notice(`Stopping ${id}. Press Ctrl-C again to leave without waiting.`);
  }

  function interrupt(exitCode: number): void {
    if (interruptedCode) return;
    interruptedCode = exitCode;
    interrupted.abort();
    cancel().catch((error: Error) => {
      printNotice(`The task may still run, as it could not be canceled. ${error.message}`);
      process.exit(exitCodes.noExitCode);
    });
  }

  onEndSignals(
    (signal) => interrupt(exitCodeOfSignal(signal)),
    () => process.exit(interruptedCode),
  );
  // A local command would not outlive its reader either.
  process.stdout.on("error", ({ code }) =>
    interrupt(code === "EPIPE" ? exitCodeOfSignal("SIGPIPE") : exitCodes.noExitCode),
  );

  const task = await follower.follow((await submitted).id, 1);
  if (task.files && !interruptedCode) {
    const { signal } = interrupted;
    await (
      await taskFiles()
    ).bringBackOutputs(client, task, { quiet, signal, tell: (text) => follower.notice(text) });
  }
  const exitCode = exitCodeOf(task);
  if (exitCode === undefined) printNotice(`${task.id} ${describeEnding(task)}`);
  else if (task.reusedFrom) follower.notice(`${task.id} ${describeEnding(task)}`);
  process.exitCode = interruptedCode ?? exitCode ?? exitCodes.noExitCode;
}
