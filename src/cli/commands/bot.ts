import { hostname } from "node:os";
import { runBot } from "../../bot/bot.ts";
import { detectDimensions, detectResources } from "../../bot/machine.ts";
import type { AttemptEnd } from "../../client/attempt.ts";
import { hasCode } from "../../client/error.ts";
import type { BotRole, LeasedTask, Offers } from "../../protocol/index.ts";
import { DEFAULT_POOL } from "../../protocol/limits.ts";
import { adminTokenCheck } from "../connecting/admin-token-check.ts";
import { describeResult } from "../tasks/ending.ts";
import { exitCodeOfSignal } from "../process/exit-codes.ts";
import { formatPairs } from "../printing/format.ts";
import type { Dimensions } from "../program/values.ts";
import { openPatientClient } from "../connecting/server-address.ts";
import { onEndSignals } from "../process/signals.ts";
import { print, printable } from "../printing/terminal.ts";

export interface BotCommandOptions {
  name?: string;
  pool?: string;
  dimension?: Dimensions;
  capacity?: number;
  resource?: Offers;
  onlyFor?: string[];
  role?: BotRole;
  once?: boolean;
  workDir: string;
  minFree?: number;
  keepFree?: number;
  health?: string;
  grace: number;
  lease: number;
}

const log = (text: string): void => print(`${new Date().toISOString()} ${printable(text)}`);

function logEnd({ id }: LeasedTask, { stopped, outcome, result }: AttemptEnd): void {
  const detail = describeResult(result);
  log(stopped ? `${id} stopped: ${stopped}` : `${id} ${outcome}${detail && `: ${detail}`}`);
}

export async function bot(options: BotCommandOptions): Promise<void> {
  const { name = hostname(), pool = DEFAULT_POOL, capacity, onlyFor, role, once, workDir } = options;
  const dimensions = { ...detectDimensions(), ...options.dimension };
  const resources = { ...detectResources(), ...options.resource };
  const client = openPatientClient(log);
  const drain = new AbortController();
  const stop = new AbortController();

  // Losing its log is no reason to abandon tasks.
  process.stdout.on("error", () => {});
  onEndSignals(
    () => {
      log("Draining: running tasks may finish. Signal again to stop them and give them back.");
      drain.abort();
    },
    () => {
      log("Stopping the running tasks and giving them back.");
      stop.abort();
    },
    (signal) => process.exit(exitCodeOfSignal(signal)),
  );

  await runBot(client, {
    ...{ bot: name, pool, dimensions, capacity, resources, onlyFor, role, once, workDir },
    graceSecs: options.grace,
    leaseSecs: options.lease,
    minFreeBytes: options.minFree,
    keepFreeBytes: options.keepFree,
    exposesAdminToken: adminTokenCheck(client, drain.signal, log),
    healthCommand: options.health,
    drain: drain.signal,
    signal: stop.signal,
    onReady: () => log(`${name} is ready in pool ${pool} at ${client.url}, with ${formatPairs(dimensions)}`),
    onTaskStart: (task) => log(`${task.id} started: ${task.name ?? "no name"}, attempt ${task.attempt}`),
    onTaskEnd: logEnd,
    onWarning: log,
  }).catch((error: unknown) => {
    if (!hasCode(error, "bot_replaced")) throw error;
    throw new Error(`Another bot has started as "${name}". Give each its own --name.`, { cause: error });
  });
}
