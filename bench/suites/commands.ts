// What the bot and the command line cost.
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { connect, type MusterClient } from "../../src/client/index.ts";
import { BIN } from "../../test/cli/bin.ts";
import { cleanEnv, killAtExit, outputMatching, spawnServer } from "../../test/support/process.ts";
import { atMost, median, millis, printTable, TARGET_COLUMNS, times, whole } from "../support/figures.ts";

const ROUNDS = 21;
const FLOOD_BYTES = 1e9;

interface Memory {
  beforeMiB: number;
  peakMiB: number;
}

interface CommandFigures {
  /** Medians of `muster run -- true` on an idle bot and of `node -e 0`, taken in turns. */
  run: { runMs: number; nodeMs: number; ratio: number };
  /** Resident memory while a command prints 1 GB. */
  flood: { secs: number; bot: Memory; server: Memory };
  /** From sending the cancel to the command's SIGTERM handler. */
  cancel: { medianMs: number; worstMs: number };
}

async function timeNode(args: string[], env: NodeJS.ProcessEnv): Promise<number> {
  const startedAt = performance.now();
  const [code] = await once(spawn(process.execPath, args, { env, stdio: "inherit" }), "exit");
  if (code !== 0) throw new Error(`node ${args.join(" ")} exited with ${code}`);
  return performance.now() - startedAt;
}

async function measureRun(env: NodeJS.ProcessEnv): Promise<CommandFigures["run"]> {
  const [runs, nodes]: [number[], number[]] = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    nodes.push(await timeNode(["-e", "0"], env));
    runs.push(await timeNode([BIN, "run", "--", "true"], env));
  }
  return { runMs: median(runs), nodeMs: median(nodes), ratio: median(runs) / median(nodes) };
}

const residentMiB = ({ pid }: ChildProcess): number =>
  Number(execFileSync("ps", ["-o", "rss=", "-p", String(pid)], { encoding: "utf8" })) / 1024;

async function measureFlood(
  client: MusterClient,
  bot: ChildProcess,
  server: ChildProcess,
): Promise<CommandFigures["flood"]> {
  const watched = [bot, server].map((child) => ({ child, samples: [residentMiB(child)] }));
  const startedAt = performance.now();
  const { id } = await client.submit({
    payload: { command: `yes a line of a build log | head -c ${FLOOD_BYTES}` },
  });
  const sampler = setInterval(
    () => watched.forEach(({ child, samples }) => samples.push(residentMiB(child))),
    50,
  );
  const { state } = await client.waitForTask(id).finally(() => clearInterval(sampler));
  if (state !== "succeeded") throw new Error(`The command that prints 1 GB ${state}`);
  const [ofBot, ofServer] = watched.map(({ samples }) => ({
    beforeMiB: samples[0]!,
    peakMiB: Math.max(...samples),
  }));
  return { secs: (performance.now() - startedAt) / 1000, bot: ofBot!, server: ofServer! };
}

async function timeCancel(client: MusterClient): Promise<number> {
  const script = `process.on("SIGTERM", () => { console.log(Date.now()); process.exit(); });
    console.log("ready"); setTimeout(() => {}, 60000);`;
  const { id } = await client.submit({ payload: { command: [process.execPath, "-e", script] } });
  const { nextOffset } = await client.readOutput(id, { attempt: 1, waitSecs: 30 });
  await sleep(100);
  const canceledAt = Date.now();
  await client.cancelTask(id);
  await client.waitForTask(id);
  const signalledAt = parseInt(
    Buffer.from((await client.readOutput(id, { offset: nextOffset })).bytes).toString(),
  );
  if (!signalledAt) throw new Error("The command never saw SIGTERM");
  return signalledAt - canceledAt;
}

async function measureCancel(client: MusterClient): Promise<CommandFigures["cancel"]> {
  const times: number[] = [];
  for (let round = 0; round < ROUNDS; round++) times.push(await timeCancel(client));
  return { medianMs: median(times), worstMs: Math.max(...times) };
}

async function measureCommands(): Promise<CommandFigures> {
  const server = await spawnServer();
  // These slow every start of Node alike, which would flatter the ratio.
  const plainNode = { NODE_EXTRA_CA_CERTS: undefined, NODE_OPTIONS: undefined };
  const env = cleanEnv({ ...plainNode, MUSTER_URL: server.url, MUSTER_TOKEN: server.token });
  const bot = killAtExit(spawn(process.execPath, [BIN, "bot"], { env }));
  try {
    await outputMatching(bot, / is ready /);
    const client = connect({ url: server.url, token: server.token });
    return {
      run: await measureRun(env),
      cancel: await measureCancel(client),
      flood: await measureFlood(client, bot, server.child),
    };
  } finally {
    bot.kill("SIGKILL");
    await server.stop();
  }
}

export async function commands(): Promise<void> {
  const { run, cancel, flood } = await measureCommands();
  const memoryRow = (who: "bot" | "server"): string[] => [
    `The ${who}'s memory while a command prints 1 GB in ${flood.secs.toFixed(1)} s`,
    `${whole(flood[who].beforeMiB)} MiB, ${whole(flood[who].peakMiB)} at the peak`,
    "flat",
    "",
  ];
  printTable("Commands", [
    ["Measure", ...TARGET_COLUMNS],
    [
      `\`muster run -- true\`: ${millis(run.runMs)}, against ${millis(run.nodeMs)} for \`node -e 0\``,
      ...atMost(run.ratio, 3, times),
    ],
    [
      `From a cancel to the process's signal (at worst ${millis(cancel.worstMs)})`,
      ...atMost(cancel.medianMs, 100, millis),
    ],
    memoryRow("bot"),
    memoryRow("server"),
  ]);
}
