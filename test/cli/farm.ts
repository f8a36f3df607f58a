import { spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { connect, type TaskInput, type TaskState } from "../../src/client/index.ts";
import { eventually, scratchDirectory } from "../bot/processes.ts";
import {
  cleanEnv,
  killAtExit,
  type ServerProcess,
  type ServeSetUp,
  spawnServer,
} from "../support/process.ts";
import { BIN } from "./bin.ts";

export interface Launch {
  env?: NodeJS.ProcessEnv;
  input?: string;
  cwd?: string;
}

/** A process that ends with the test at the latest. */
export function launch(program: string, args: string[], { env, input, cwd }: Launch = {}) {
  const child = killAtExit(spawn(program, args, { env: cleanEnv(env), cwd }));
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) {
    child[name].setEncoding("utf8").on("data", (text) => (output[name] += text));
  }
  child.stdin.on("error", () => {}).end(input);
  onTestFinished(() => void child.kill("SIGKILL"));
  return {
    child,
    output,
    ended: new Promise<typeof output & { code: number | null }>((resolve) =>
      child.once("close", (code) => resolve({ code, ...output })),
    ),
    prints: (text: string | RegExp) => eventually(() => expect(output.stdout + output.stderr).toMatch(text)),
  };
}

let pools = 0;

/** A pool of its own on a server, with the programs that use it. */
export function farmOn({ url, token }: { url: string; token: string }) {
  const pool = `pool${++pools}`;
  const env = { MUSTER_URL: url, MUSTER_TOKEN: token, MUSTER_POOL: pool };
  const client = connect({ url, token });
  const start = (args: string[], options: Launch = {}) =>
    launch(process.execPath, [BIN, ...args], { ...options, env: { ...env, ...options.env } });

  async function startBot(name = "worker", flags: string[] = [], options: Launch = {}) {
    const workDir = scratchDirectory();
    const bot = start(["bot", "--name", name, "--work-dir", workDir, "--grace", "0.2", ...flags], options);
    await bot.prints(" is ready ");
    async function signalTwice() {
      bot.child.kill("SIGINT");
      await bot.prints("Draining");
      await sleep(300); // Two signals closer together count as one.
      bot.child.kill("SIGINT");
      expect((await bot.ended).code).toBe(0);
    }
    return { ...bot, workDir, signalTwice };
  }

  async function outputOf(id: string) {
    return Buffer.from((await client.readOutput(id)).bytes).toString();
  }

  return {
    pool,
    env,
    client,
    start,
    startBot,
    outputOf,
    muster: (...args: string[]) => start(args).ended,
    json: async (...args: string[]) => JSON.parse((await start([...args, "--json"]).ended).stdout),
    submit: async (task: TaskInput = {}) => (await client.submit({ pool, ...task })).id,
    reaches: (id: string, state: TaskState) =>
      eventually(async () => expect((await client.getTask(id)).state).toBe(state)),
    printed: (id: string, text: string) => eventually(async () => expect(await outputOf(id)).toContain(text)),
  };
}

/** A server whose bots cannot read its admin token. With a bot token, they run everybody's tasks. */
export const NO_TOKEN_FILE = { env: { MUSTER_ADMIN_TOKEN: "admin-token-that-is-in-no-file" } };

/** Runs one server for the file. Each call of the function that it returns gives a new pool. */
export function useFarm(setUp?: ServeSetUp) {
  let server: ServerProcess;
  beforeAll(async () => void (server = await spawnServer(setUp)));
  afterAll(() => server?.stop());
  return () => ({ ...farmOn(server), server });
}

/** A file whose making lets a command go on, so that a test needs no sleep. */
export function gate() {
  const path = `${scratchDirectory()}/open`;
  return { wait: `until [ -e ${path} ]; do sleep 0.05; done`, open: () => writeFileSync(path, "") };
}
