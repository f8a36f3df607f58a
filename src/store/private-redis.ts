import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, mkdirSync, openSync, readFileSync } from "node:fs";
import type { Socket } from "node:net";
import { totalmem } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { connectIfListening, lockDirectory } from "./directory-lock.ts";
import { findRedisProgram } from "./redis-program.ts";

export interface PrivateRedis {
  /** The path of its Unix socket. */
  url: string;
  stop(): Promise<void>;
}

const SOCKET_NAME = "redis.sock";
const STOP_TIMEOUT_MS = 10_000;

/** Half of the memory leaves room for the server, and for the copy that rewrites the append-only file. */
function memoryCeiling(): string {
  const available = Math.min(totalmem(), process.constrainedMemory() || Infinity);
  return process.env.MUSTER_REDIS_MAXMEMORY?.replaceAll(" ", "") || String(Math.floor(available / 2));
}

function spawnRedis(dataDir: string, logFile: string): ChildProcess {
  const settings = {
    port: "0",
    unixsocket: SOCKET_NAME,
    unixsocketperm: "600",
    save: "",
    appendonly: "yes",
    appendfsync: "always",
    "aof-load-truncated": "yes",
    maxmemory: memoryCeiling(),
    "maxmemory-policy": "noeviction",
  };
  const args = Object.entries(settings).flatMap(([name, value]) => [`--${name}`, value]);
  const program = findRedisProgram();
  const output = openSync(logFile, "w", 0o600);
  // In a process group of its own, Ctrl-C does not reach it while the server still drains.
  const child = spawn(program, args, {
    cwd: dataDir,
    detached: true,
    stdio: ["ignore", output, output],
    // Redis refuses to start under a locale that is not installed.
    env: { ...process.env, LC_ALL: "C" },
  });
  closeSync(output);
  return child.on("error", () => {});
}

const hasEnded = (child: ChildProcess): boolean => child.exitCode !== null || child.signalCode !== null;

const closed = (socket: Socket): Promise<unknown> =>
  new Promise((done) => (socket.closed ? done(undefined) : socket.once("close", done)));

/** Redis listens before it has read its files, so only PONG says that they were sound. */
async function finishesLoading(socket: Socket): Promise<boolean> {
  const ended = closed(socket);
  while (!socket.destroyed) {
    socket.write("PING\r\n");
    const reply = await Promise.race([new Promise((done) => socket.once("data", done)), ended]);
    if (String(reply).startsWith("+PONG")) return true;
    await sleep(20);
  }
  return false;
}

/** Runs a Redis in the data directory, or takes over the one that a killed server left there. */
export async function startPrivateRedis(options: { dataDir: string; log: Logger }): Promise<PrivateRedis> {
  const { log } = options;
  const dataDir = resolve(options.dataDir);
  const logFile = join(dataDir, "redis.log");
  mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  const lock = await lockDirectory(dataDir);
  const url = join(lock.socketDir, SOCKET_NAME);
  let child: ChildProcess | undefined;
  let stopping = false;

  async function launch(): Promise<Socket> {
    child = spawnRedis(dataDir, logFile);
    while (!hasEnded(child)) {
      const socket = await connectIfListening(url);
      if (socket && (await finishesLoading(socket))) return socket;
      await sleep(10);
    }
    const lastWords = readFileSync(logFile, "utf8").trim().split("\n").at(-1);
    throw new Error(`The private Redis did not start (see ${logFile}): ${lastWords}`);
  }

  /** An idle connection shows when Redis ends, also one that is not this process's child. */
  const attach = async (): Promise<Socket> => (await connectIfListening(url)) ?? launch();

  async function restartWhenGone(): Promise<void> {
    while (!stopping) {
      await closed(lifeline);
      if (stopping) return;
      log.error("the private Redis has stopped; starting it again");
      try {
        lifeline = await (attaching = attach());
      } catch (error) {
        log.error((error as Error).message);
        await sleep(1000, undefined, { ref: false });
      }
    }
  }

  async function stop(): Promise<void> {
    stopping = true;
    const socket = await attaching.catch(() => undefined);
    if (socket) {
      socket.write("SHUTDOWN\r\n");
      await Promise.race([closed(socket), sleep(STOP_TIMEOUT_MS, undefined, { ref: false })]);
      socket.destroy();
    }
    child?.kill("SIGKILL");
    lock.release();
  }

  let attaching = attach();
  let lifeline = await attaching.catch((error: unknown) => {
    lock.release();
    throw error;
  });
  if (!child) log.info("took over the private Redis that an earlier server left running");
  void restartWhenGone();
  return { url, stop };
}
