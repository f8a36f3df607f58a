// Every command, from the start of its process to its end, or to the line that says that it is ready.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { promisify } from "node:util";
import type { Command } from "commander";
import { buildProgram } from "../../src/cli/program/index.ts";
import { BIN } from "../../test/cli/bin.ts";
import { cleanEnv, killAtExit, outputMatching, spawnServer } from "../../test/support/process.ts";
import { ask } from "../support/connection.ts";
import { checkAllTimed } from "./coverage.ts";
import type { Subjects } from "./every-route.ts";
import type { Probe } from "./probe.ts";

const namesUnder = (command: Command, name: string): string[] =>
  command.commands.length === 0
    ? [name]
    : command.commands.flatMap((child) => namesUnder(child, `${name} ${child.name()}`));

const envFor = ({ muster }: Probe): NodeJS.ProcessEnv =>
  cleanEnv({ MUSTER_URL: muster.url, MUSTER_TOKEN: muster.token });

/** Each round puts the next of `ids` in place of ID. Returns what each round printed. */
function timeCommand(probe: Probe, line: string, ids = [""], input = "", note = ""): Promise<string[]> {
  return probe.time(`\`muster ${line}\`${note}`, async (round) => {
    const args = [BIN, ...line.replace("ID", ids[round % ids.length]!).split(" ")];
    const running = promisify(execFile)(process.execPath, args, { env: envFor(probe), maxBuffer: Infinity });
    running.child.stdin!.end(input);
    return (await running).stdout;
  });
}

/** Starts a command that lasts, and returns the function that ends it. */
async function timeStart(probe: Probe, line: string, ready: RegExp): Promise<() => Promise<unknown>> {
  return probe.once(`\`muster ${line}\`, until it is ready`, async () => {
    const child = killAtExit(spawn(process.execPath, [BIN, ...line.split(" ")], { env: envFor(probe) }));
    await outputMatching(child, ready);
    return () => (child.kill(), once(child, "exit"));
  });
}

async function work(probe: Probe): Promise<void> {
  const task = { dimensions: { id: "nobody" }, tags: { from: "shell" } };
  const ids = await timeCommand(probe, "submit", undefined, JSON.stringify(task));
  await timeCommand(probe, "submit", undefined, JSON.stringify(Array(1000).fill(task)), ", 1,000 tasks");
  await timeCommand(probe, "cancel ID", ids);
  await timeCommand(probe, "cancel --tag from=shell");

  const stopBot = await timeStart(probe, "bot --name shell", / is ready /);
  await timeCommand(probe, "run -d id=shell -- true").finally(stopBot);
}

async function tokens(probe: Probe): Promise<void> {
  const made = await timeCommand(probe, "token create probe --role read --json");
  await timeCommand(probe, "token list");
  await timeCommand(
    probe,
    "token revoke ID",
    made.map((json) => JSON.parse(json).id),
  );
}

async function servers(probe: Probe): Promise<void> {
  const second = await probe.once("`muster serve`, a second server, until its first stats", async () => {
    const server = await spawnServer({ args: ["--redis", probe.muster.redis.url] });
    await ask(server, "GET", "/v1/stats");
    return server;
  });
  await second.stop();
  await timeCommand(probe, "setup", undefined, "", ", with Redis there");
  const stopDemo = await timeStart(probe, "demo", /Open the dashboard/);
  await stopDemo();
}

export async function everyCommand(probe: Probe, { finished, queued }: Subjects): Promise<void> {
  for (const line of [
    "--help",
    "stats",
    "bots",
    "bots --json",
    "bots --search bot-7",
    "bots -d tool=t7",
    "bots bot-0",
    "drain bot-0",
    "resume bot-0",
    "tasks",
    "tasks --limit 10000",
    "tasks --tag no=such",
    "explain -d os=linux",
    "pool",
    "pool default paused=false",
  ])
    await timeCommand(probe, line);
  for (const name of ["tasks", "logs", "files", "wait", "retry"])
    await timeCommand(probe, `${name} ID`, [finished]);
  await timeCommand(probe, "explain ID", [queued]);
  await work(probe);
  await tokens(probe);
  await servers(probe);
  checkAllTimed(probe, namesUnder(buildProgram(), "muster"));
}
