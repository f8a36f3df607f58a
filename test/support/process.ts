import { type ChildProcess, spawn } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

/** The built program: `npm run build` makes it. */
export const MUSTER = fileURLToPath(new URL("../../dist/cli/muster.cjs", import.meta.url));

const running = new Set<ChildProcess>();
process.on("exit", () => running.forEach((child) => child.kill("SIGKILL")));

export function killAtExit<T extends ChildProcess>(child: T): T {
  running.add(child);
  return child.once("exit", () => running.delete(child));
}

/** Resolves once the process has printed `pattern`; rejects with all that it printed if it ends first. */
export function outputMatching(child: ChildProcess, pattern: RegExp): Promise<RegExpExecArray> {
  return new Promise((resolve, reject) => {
    let output = "";
    let match: RegExpExecArray | null = null;
    const read = (chunk: Buffer) => {
      match ??= pattern.exec((output += chunk));
      if (match) resolve(match);
    };
    child.stdout?.on("data", read);
    child.stderr?.on("data", read);
    child.once("error", reject);
    child.once("close", () => reject(new Error(`${child.spawnfile} ended early:\n${output}`)));
  });
}

/** This environment without the developer's own Muster settings. */
export function cleanEnv(extra: NodeJS.ProcessEnv = {}): NodeJS.ProcessEnv {
  const isSetting = (name: string) => name.startsWith("MUSTER_") && name !== "MUSTER_REDIS_SERVER";
  return {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !isSetting(name))),
    ...extra,
  };
}

/** Ends the private Redis that a killed server leaves behind. */
export function stopLeftoverRedis(dataDir: string): Promise<unknown> {
  const socket = connect(join(dataDir, "redis.sock")).on("error", () => {});
  socket.resume().write("SHUTDOWN NOSAVE\r\n");
  return new Promise((resolve) => socket.once("close", resolve));
}

export interface ServeSetUp {
  /** More flags for `muster serve`. Without `--redis`, it runs its private Redis. */
  args?: string[];
  env?: NodeJS.ProcessEnv;
  /** By default a temporary directory, which `stop` removes. */
  dataDir?: string;
  port?: number;
  /** Lead a process group, as a terminal's foreground job does. */
  detached?: boolean;
}

export type ServerProcess = Awaited<ReturnType<typeof spawnServer>>;

/** Runs the built `muster serve` on a free port, and resolves once it listens. */
export async function spawnServer(setUp: ServeSetUp = {}) {
  const { args = [], env = {}, port = 0, detached } = setUp;
  const dataDir = setUp.dataDir ?? mkdtempSync(join(tmpdir(), "muster-data-"));
  const command = [MUSTER, "serve", "--port", String(port), "--data-dir", dataDir, ...args];
  const child = killAtExit(spawn(process.execPath, command, { env: cleanEnv(env), detached }));
  const exited = new Promise<number | null>((resolve) => child.once("close", resolve));
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (output += chunk));

  async function stop() {
    child.kill("SIGCONT");
    child.kill("SIGTERM");
    const exitCode = await exited;
    if (!setUp.dataDir) {
      await stopLeftoverRedis(dataDir);
      rmSync(dataDir, { recursive: true, force: true });
    }
    return exitCode;
  }

  const [, url] = await outputMatching(child, /Muster is listening on (\S+)\n/).catch(async (error) => {
    await stop();
    throw error;
  });
  return {
    url: url!,
    token: env.MUSTER_ADMIN_TOKEN ?? readFileSync(join(dataDir, "token"), "utf8").trim(),
    dataDir,
    child,
    /** Its exit code, or null after a signal that it did not handle. */
    exited,
    /** All that it has printed and logged. */
    output: () => output,
    /** Like `kill -9`. */
    async kill() {
      child.kill("SIGKILL");
      await exited;
    },
    /** Sends SIGTERM, and resolves with the exit code. */
    stop,
  };
}
