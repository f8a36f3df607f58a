// Every command, from the start of its process to its end, or to the line that says that it is ready.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { promisify } from "node:util";
import type { Command } from "commander";
import { buildProgram } from "../../src/cli/program/index.ts";
import { BIN } from "../../test/cli/bin.ts";
import { cleanEnv, killAtExit, outputMatching, spawnServer } from "../../test/support/process.ts";
import { ask } from "../support/connection.ts";
import { ROUNDS } from "../support/figures.ts";
import { checkAllTimed } from "./coverage.ts";
import type { Subjects } from "./every-route.ts";
import type { Probe } from "./probe.ts";

const namesUnder = (command: Command, name: string): string[] =>
  command.commands.length === 0
    ? [name]
    : command.commands.flatMap((child) => namesUnder(child, `${name} ${child.name()}`));

const envFor = ({ muster }: Probe): NodeJS.ProcessEnv =>
  cleanEnv({
    MUSTER_URL: muster.url,
    MUSTER_TOKEN: muster.token,
    MUSTER_COMMAND: "true",
    MUSTER_DIMENSIONS: "id=shell",
  });

/** Each round puts the next of `ids` in place of ID. Returns what each round printed. */
function timeCommand(
  probe: Probe,
  line: string,
  ids = [""],
  input = "",
  note = "",
  repeats = ROUNDS,
): Promise<string[]> {
  return probe.time(
    `\`muster ${line}\`${note}`,
    async (round) => {
      const args = [BIN, ...line.replace("ID", ids[round % ids.length]!).split(" ")];
      const running = promisify(execFile)(process.execPath, args, {
        env: envFor(probe),
        maxBuffer: Infinity,
      });
      running.child.stdin!.end(input);
      return (await running).stdout;
    },
    repeats,
  );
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
  const matrix = `tasks: [{ run: "true", tags: { from: shell }, matrix: { shard: [${[...Array(1000).keys()]}] }, dimensions: { id: nobody } }]`;
  await timeCommand(probe, "submit", undefined, matrix, ", a YAML matrix of 1,000");
  await timeCommand(probe, "cancel ID", ids);
  await timeCommand(probe, "cancel --tag from=shell");

  const stopBot = await timeStart(probe, "bot --name shell", / is ready /);
  await timeCommand(probe, "run -d id=shell -- true");
  await timeCommand(probe, "step").finally(stopBot);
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

async function trusts(probe: Probe): Promise<void> {
  const names = Array.from({ length: ROUNDS }, (_, n) => `trust-${n}`);
  const flags =
    "--issuer github --audience https://muster.example.com --claim repository=acme/* --role submit";
  await timeCommand(probe, `trust create ID ${flags}`, names);
  await timeCommand(probe, "trust list");
  await timeCommand(probe, "trust delete ID", names);
}

async function whatIf(probe: Probe): Promise<void> {
  await timeCommand(probe, "export", undefined, "", "", 1);
  await timeCommand(probe, "simulate --add 10 --like bot-0", undefined, "", "", 1);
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
    "audit",
    "pool",
    "pool default paused=false",
  ])
    await timeCommand(probe, line);
  for (const name of ["tasks", "logs", "files", "wait", "retry"])
    await timeCommand(probe, `${name} ID`, [finished]);
  await timeCommand(probe, "explain ID", [queued]);
  await work(probe);
  await tokens(probe);
  await trusts(probe);
  await whatIf(probe);
  await servers(probe);
  checkAllTimed(probe, namesUnder(buildProgram(), "muster"));
}
