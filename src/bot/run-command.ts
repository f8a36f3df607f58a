import { type ChildProcess, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import type { Guard } from "./guard.ts";
import { openOutputPipe } from "./output-pipe.ts";
import { CannotRun, type CommandPayload } from "./payload.ts";
import { ProcessTree } from "./process-tree.ts";
import { enterDirectory } from "./task-directory.ts";

export interface CommandSetting {
  directory: string;
  env: NodeJS.ProcessEnv;
  guard: Guard;
  graceSecs: number;
  signal: AbortSignal;
  write(output: Uint8Array | string): void;
}

export interface CommandResult {
  exitCode: number | null;
  signal: string | null;
  /** Why the bot failed the task, where the exit code does not tell. */
  error?: string;
}

/** Reasons for not starting that lie with the task. Any other lies with the machine. */
const START_FAULTS: Record<string, string> = {
  ENOENT: "no such program on this bot",
  ENOTDIR: "no such program on this bot",
  ENAMETOOLONG: "the name is too long",
  ELOOP: "its path has a loop of links",
  EACCES: "it is not executable",
  ENOEXEC: "it is not executable",
  E2BIG: "its arguments and environment are too long",
};

async function start(
  command: CommandPayload["command"],
  options: { cwd: string; env: NodeJS.ProcessEnv; output: number },
): Promise<ChildProcess> {
  const [program, ...args] = typeof command === "string" ? ["/bin/sh", "-e", "-c", command] : command;
  const { cwd, env, output } = options;
  try {
    const child = spawn(program!, args, { cwd, env, detached: true, stdio: ["ignore", output, output] });
    await once(child, "spawn");
    return child;
  } catch (error) {
    const fault = START_FAULTS[(error as NodeJS.ErrnoException).code ?? ""];
    if (!fault) throw error;
    const hint = /\s/.test(program!) ? " Give the program and each argument apart, or use sh -c." : "";
    throw new CannotRun(`Cannot run "${program}": ${fault}.${hint}`, { cause: error });
  }
}

/** Runs a command until it exits, falls silent for too long or is stopped, and leaves no process behind. */
export async function runCommand(payload: CommandPayload, setting: CommandSetting): Promise<CommandResult> {
  const { directory, signal, write } = setting;
  const cwd = await enterDirectory(directory, payload.cwd ?? ".");
  // The name is what is unique, so that a bot run by a task adds its marker to this one.
  const marker = `MUSTER_TREE_${randomBytes(8).toString("hex")}`;
  const env = { ...setting.env, PWD: cwd, ...payload.env, [marker]: "1" };
  const result: CommandResult = { exitCode: null, signal: null };
  if (signal.aborted) return result;

  let idleTimer: NodeJS.Timeout | undefined;
  const pipe = openOutputPipe(directory, (bytes) => {
    idleTimer?.refresh();
    write(bytes);
  });
  try {
    const child = await start(payload.command, { cwd, env, output: pipe.writeEnd });
    const exited = once(child, "exit").then(([exitCode, signal]) =>
      Object.assign(result, { exitCode, signal }),
    );
    const tree = new ProcessTree(child.pid!, marker);
    const dismissGuard = setting.guard.watchProcesses(child.pid!, marker);

    const error = await new Promise<string | void>((resolve) => {
      void exited.then(() => resolve());
      signal.addEventListener("abort", () => resolve(), { once: true });
      const secs = payload.idleTimeoutSecs;
      if (secs) idleTimer = setTimeout(resolve, secs * 1000, `No output for ${secs} s (idleTimeoutSecs).`);
    });

    const hasExited = child.exitCode !== null || child.signalCode !== null;
    const survivors = await (hasExited ? tree.sweep(setting.graceSecs) : tree.stop(setting.graceSecs));
    if (survivors.length > 0) write(`muster: could not end the processes ${survivors.join(", ")}\n`);
    if (!survivors.includes(child.pid!)) await exited;
    dismissGuard();
    return error ? { ...result, error } : result;
  } finally {
    pipe.close();
    clearTimeout(idleTimer);
  }
}
