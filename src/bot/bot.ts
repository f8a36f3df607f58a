import manifest from "../../package.json" with { type: "json" };
import type { MusterClient } from "../client/client.ts";
import { MusterError } from "../client/error.ts";
import { type Description, work, type WorkOptions } from "../client/worker.ts";
import type { LeasedTask } from "../protocol/index.ts";
import { Guard } from "./guard.ts";
import { Health } from "./health.ts";
import { Namesakes, REPLACED_SIGNAL } from "./namesakes.ts";
import { removeTaskDirectory } from "./remove-directory.ts";
import { runTask } from "./run-task.ts";
import { BotStorage } from "./storage.ts";
import { makeTaskDirectory } from "./task-directory.ts";

export interface BotOptions extends Omit<WorkOptions, "health" | "describe"> {
  /** Where the tasks' directories are made. */
  workDir: string;
  /** The time between SIGTERM and SIGKILL. */
  graceSecs: number;
  /** With less room in the work directory, the bot is unhealthy. */
  minFreeBytes?: number;
  /** With less room there, caches and fetched files go. */
  keepFreeBytes?: number;
  /** Whether a task could read the server's admin token. Asked before each poll. */
  exposesAdminToken?(): Promise<boolean>;
  /** A shell command. While it fails, the bot is unhealthy. */
  healthCommand?: string;
  onTaskStart?(task: LeasedTask): void;
}

/**
 * Muster's variables may hold secrets, so a command gets none of them but those made for it. Nor does it
 * get those with which GitHub gives a job's token, as that could be exchanged for the bot's.
 */
function commandEnvironment(bot: string, url: string): NodeJS.ProcessEnv {
  const token = process.env.MUSTER_TOKEN;
  const inherited = Object.entries(process.env).filter(
    ([name, value]) => !/^(MUSTER_(?!TREE_)|ACTIONS_ID_TOKEN_)/.test(name) && value !== token,
  );
  return { ...Object.fromEntries(inherited), MUSTER_URL: url, MUSTER_BOT_NAME: bot };
}

const anyOf = (...signals: (AbortSignal | undefined)[]): AbortSignal =>
  AbortSignal.any(signals.filter((signal) => signal !== undefined));

/** A bot that could never run anything should not start. A full disk may pass. */
async function checkWorkDir(workDir: string): Promise<void> {
  await makeTaskDirectory(workDir).then(removeTaskDirectory, (cause: NodeJS.ErrnoException) => {
    if (cause.code === "ENOSPC") return;
    throw new Error(`Cannot make directories in ${workDir} (${cause.message}).`, { cause });
  });
}

async function describeBot(
  { dimensions, exposesAdminToken }: BotOptions,
  storage: BotStorage,
): Promise<Description> {
  const cache = [...new Set([dimensions?.cache ?? [], storage.cacheNames()].flat())];
  return {
    dimensions: cache.length > 0 ? { ...dimensions, cache } : dimensions,
    handles: ["secrets", "files"],
    version: manifest.version,
    adminOnly: (await exposesAdminToken?.()) || undefined,
  };
}

async function takeOverName(
  client: MusterClient,
  options: BotOptions & { namesakes: Namesakes; guard: Guard; signal: AbortSignal },
): Promise<void> {
  const { namesakes, signal, bot, pool, dimensions, capacity, resources, onlyFor, role, leaseSecs } = options;
  const older = namesakes.olderThan(options.guard.pid);
  if (older.length > 0) {
    // A bot that the server will refuse must not stop one that works. With no session, this ends nothing.
    const trial = { bot, pool, dimensions, capacity, resources, onlyFor, role, leaseSecs, maxTasks: 0 };
    await client.poll({ ...trial, waitSecs: 0 }, { signal, retrySecs: Infinity }).catch((error: unknown) => {
      if (!signal.aborted) throw error;
    });
    if (signal.aborted) return;
    options.onWarning?.(`Waiting for the earlier "${bot}" on this machine to end its work.`);
    await namesakes.displace(older, signal);
  }
  if (!signal.aborted) await namesakes.endOrphans(options.graceSecs);
}

/** Runs the commands that the server hands out, until it is drained or stopped. */
export async function runBot(client: MusterClient, options: BotOptions): Promise<void> {
  if (process.platform === "win32")
    throw new Error("This bot needs Linux or another Unix. On Windows, run it in WSL.");
  await checkWorkDir(options.workDir);

  const replaced = new AbortController();
  process.on(REPLACED_SIGNAL, () => replaced.abort());
  const stop = anyOf(options.signal, replaced.signal);
  const leaving = anyOf(stop, options.drain);

  const namesakes = new Namesakes(client.url, options.pool, options.bot);
  const guard = new Guard(options.workDir, namesakes.guardEnv);
  const storage = new BotStorage(namesakes.identity, options);
  const setting = {
    ...options,
    client,
    storage,
    guard,
    env: { ...commandEnvironment(options.bot, client.url), ...namesakes.taskEnv },
  };
  const health = new Health({ ...setting, signal: leaving });
  const checkHealth = (): Promise<string | undefined> => storage.trim().then(health.check);
  const describe = (): Promise<Description> => describeBot(options, storage);
  try {
    await takeOverName(client, { ...options, namesakes, guard, signal: leaving });
    await work(client, { ...options, signal: stop, health: checkHealth, describe }, (task, context) => {
      options.onTaskStart?.(task);
      return runTask(task, context, setting).finally(() => health.forgetVerdict());
    });
  } finally {
    guard.close();
  }
  if (replaced.signal.aborted)
    throw new MusterError("A newer bot on this machine has its name.", { code: "bot_replaced", status: 409 });
}
