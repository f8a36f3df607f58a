import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, mkdirSync } from "node:fs";
import type { Socket } from "node:net";
import { totalmem } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { connectIfListening, lockDirectory } from "./directory-lock.ts";
import { lacksSpace } from "./disk-space.ts";
import { RedisLog } from "./redis-log.ts";
import { findRedisProgram } from "./redis-program.ts";

export interface PrivateRedis {
  /** The path of its Unix socket. */
  url: string;
  stop(): Promise<void>;
}

const SOCKET_NAME = "redis.sock";
const STOP_TIMEOUT_MS = 10_000;
/** A Redis that stops sooner than this after its start is started again more and more slowly. */
const STEADY_MS = 30_000;
const LONGEST_DELAY_MS = 5000;
const SPACE_CHECK_MS = 500;

/** Half of the memory leaves room for the server, and for the copy that rewrites the append-only file. */
function memoryCeiling(): string {
  const available = Math.min(totalmem(), process.constrainedMemory() || Infinity);
  return process.env.MUSTER_REDIS_MAXMEMORY?.replaceAll(" ", "") || String(Math.floor(available / 2));
}

function spawnRedis(dataDir: string, redisLog: RedisLog): ChildProcess {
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
  const output = redisLog.open();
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
  const redisLog = new RedisLog(join(dataDir, "redis.log"));
  const noSpace = `there is no space left on the disk of ${dataDir}. Free some, or move the directory`;
  mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  const lock = await lockDirectory(dataDir);
  const url = join(lock.socketDir, SOCKET_NAME);
  let child: ChildProcess | undefined;
  let stopping = false;

  async function launch(): Promise<Socket> {
    child = spawnRedis(dataDir, redisLog);
    while (!hasEnded(child)) {
      const socket = await connectIfListening(url);
      if (socket && (await finishesLoading(socket))) return socket;
      await sleep(10);
    }
    throw new Error(`The private Redis did not start (see ${redisLog.file}): ${await whyItEnded()}`);
  }

  /** On a full disk, Redis may not get to write its last words. */
  async function whyItEnded(): Promise<string> {
    const lastWords = redisLog.lastWords();
    const isFull = /No space left|quota exceeded/i.test(lastWords) || (await lacksSpace(dataDir));
    return isFull ? noSpace : child?.signalCode ? `it was ended by ${child.signalCode}` : lastWords;
  }

  /** An idle connection shows when Redis ends, also one that is not this process's child. */
  const attach = async (): Promise<Socket> => (await connectIfListening(url)) ?? launch();

  const pause = (ms: number): Promise<void> => sleep(ms, undefined, { ref: false });

  async function restartWhenGone(): Promise<void> {
    let failures = 0;
    let logged: string | undefined;
    let startError: string | undefined;
    while (!stopping) {
      const since = performance.now();
      await closed(lifeline);
      // Its socket closes a moment before it is known how it ended.
      if (child && !hasEnded(child)) await Promise.race([once(child, "exit"), pause(200)]);
      if (stopping) return;
      if (performance.now() - since > STEADY_MS) [failures, logged] = [0, undefined];
      const cause = startError ?? (await whyItEnded());
      if (cause !== logged)
        log.error(
          { log: redisLog.file },
          `the private Redis has stopped, and starts again once it can: ${cause}`,
        );
      logged = cause;
      await pause(Math.min(250 * (2 ** failures++ - 1), LONGEST_DELAY_MS));
      // It would start on a full disk, look ready, and stop at the first write.
      while (!stopping && (await lacksSpace(dataDir))) await pause(SPACE_CHECK_MS);
      if (stopping) return;
      try {
        lifeline = await (attaching = attach());
        startError = undefined;
      } catch (error) {
        startError = (error as Error).message;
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
