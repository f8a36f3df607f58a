// What it costs to send a tree with a task, beside the tools that people use by hand.
import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, connect, createServer, type Server, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { promisify } from "node:util";
import { BIN } from "../../test/cli/bin.ts";
import { noise } from "../../test/support/noise.ts";
import { cleanEnv, killAtExit, outputMatching, spawnServer } from "../../test/support/process.ts";
import {
  atMost,
  inTurns,
  median,
  millis,
  percent,
  printTable,
  sized,
  TARGET_COLUMNS,
  timeMs,
  times,
  whole,
} from "../support/figures.ts";

const FILES = sized(20_000);
const TREE_BYTES = sized(500e6);
const LARGE_BYTES = sized(2e9);
const EDITED = "0/0/0";

const run = promisify(execFile);
const pathOf = (at: number): string => `${Math.floor(at / 1000)}/${Math.floor(at / 25) % 40}/${at % 25}`;

/** A git work tree of random bytes. Of each 100 files, 90 are small, 9 ten times and one 300 times as large. */
async function makeTree(root: string): Promise<void> {
  const unit = TREE_BYTES / FILES / 4.8;
  for (let at = 0; at < FILES; at++) {
    const weight = at % 100 === 99 ? 300 : at % 10 === 9 ? 10 : 1;
    mkdirSync(join(root, pathOf(at), ".."), { recursive: true });
    writeFileSync(join(root, pathOf(at)), noise(at, Math.round(weight * unit)));
  }
  // Kept apart, so that the other tools do not copy it.
  await run("git", ["init", "--separate-git-dir", `${root}.git`], { cwd: root });
  await run("git", ["-c", "core.compression=0", "add", "."], { cwd: root });
}

async function listening(server: Server): Promise<number> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return (server.address() as AddressInfo).port;
}

async function succeeds(child: ChildProcess): Promise<void> {
  const [code] = await once(child, "exit");
  if (code !== 0) throw new Error(`${child.spawnargs.join(" ")} exited with ${code}`);
}

/** Each tar holds one end of the connection, so nothing stands between them. */
async function tarOverLoopback(from: string, to: string): Promise<void> {
  const server = createServer({ pauseOnConnect: true });
  const sending = connect(await listening(server), "127.0.0.1");
  const [[receiving]] = await Promise.all([once(server, "connection"), once(sending, "connect")]);
  const ends = [
    spawn("tar", ["-c", "."], { cwd: from, stdio: ["ignore", sending, "inherit"] }),
    spawn("tar", ["-x"], { cwd: to, stdio: [receiving as Socket, "ignore", "inherit"] }),
  ];
  for (const socket of [sending, receiving as Socket]) socket.destroy();
  await Promise.all(ends.map(succeeds)).finally(() => server.close());
}

/** A server, a bot and a user who have never seen a file. With `counted`, their traffic passes a counter. */
async function startFarm(scratch: string, counted = false) {
  const home = mkdtempSync(join(scratch, "farm-"));
  const server = await spawnServer();
  const traffic = { bytes: 0 };
  const counter = createServer((near) => {
    const far = connect(Number(new URL(server.url).port), "127.0.0.1");
    for (const socket of [near, far]) socket.on("data", ({ length }) => (traffic.bytes += length));
    pipeline(near, far, near, () => {});
  });
  const url = counted ? `http://127.0.0.1:${await listening(counter)}` : server.url;
  const plainNode = { NODE_EXTRA_CA_CERTS: undefined, NODE_OPTIONS: undefined };
  const env = cleanEnv({ ...plainNode, MUSTER_URL: url, MUSTER_TOKEN: server.token, XDG_CACHE_HOME: home });
  const bot = killAtExit(spawn(process.execPath, [BIN, "bot", "--work-dir", home], { env }));
  await outputMatching(bot, / is ready /);
  const muster = (cwd: string, ...args: string[]) => run(process.execPath, [BIN, ...args], { cwd, env });
  return {
    server: server.child,
    bot,
    traffic,
    muster,
    /** From the start of `muster run` to that of its command. */
    async msToStart(cwd: string): Promise<number> {
      await run("sync");
      const startedAt = Date.now();
      return Number((await muster(cwd, "run", "-i", ".", "--", "date", "+%s%3N")).stdout) - startedAt;
    },
    async stop(): Promise<void> {
      bot.kill("SIGKILL");
      counter.close();
      await server.stop();
      rmSync(home, { recursive: true });
    },
  };
}

async function usingFarm<T>(
  scratch: string,
  counted: boolean,
  use: (farm: Awaited<ReturnType<typeof startFarm>>) => Promise<T>,
): Promise<T> {
  const farm = await startFarm(scratch, counted);
  return use(farm).finally(farm.stop);
}

async function timeCopy(scratch: string, copy: (to: string) => Promise<unknown>): Promise<number> {
  const to = mkdtempSync(join(scratch, "copy-"));
  await run("sync");
  return timeMs(() => copy(to)).finally(() => run("rm", ["-r", to]));
}

async function treeRows(scratch: string): Promise<string[][]> {
  const [tree, mirror] = [join(scratch, "tree"), join(scratch, "mirror")];
  await makeTree(tree);
  const edit = (): void => appendFileSync(join(tree, EDITED), "an edit\n");
  const rsync = (): Promise<unknown> => run("rsync", ["-a", "--delete", `${tree}/`, mirror]);

  const colds = await inTurns([
    () => timeCopy(scratch, (to) => tarOverLoopback(tree, to)),
    () => usingFarm(scratch, false, (farm) => farm.msToStart(tree)),
  ]);
  const warms = await usingFarm(scratch, false, (farm) =>
    inTurns([
      () => (edit(), timeCopy(scratch, (to) => rsync().then(() => run("cp", ["-r", mirror, to])))),
      () => farm.msToStart(tree),
    ]),
  );
  const movedBytes = await usingFarm(scratch, true, async ({ msToStart, traffic }) => {
    await msToStart(tree);
    edit();
    traffic.bytes = 0;
    return msToStart(tree).then(() => traffic.bytes);
  });

  const [tarMs, coldMs] = colds.map(median) as [number, number];
  const [rsyncMs, warmMs] = warms.map(median) as [number, number];
  return [
    [
      `Cold: ${millis(coldMs)}, against ${millis(tarMs)} for tar to tar over loopback`,
      ...atMost(coldMs / tarMs, 4, times),
    ],
    [
      `After one edit: ${millis(warmMs)}, against ${millis(rsyncMs)} for \`rsync -a\` and \`cp -r\``,
      ...atMost(warmMs / rsyncMs, 1.5, times),
    ],
    [
      `Traffic of that run, to and from the server: ${whole(movedBytes / 1000)} kB`,
      ...atMost(movedBytes / TREE_BYTES, 0.02, percent),
    ],
  ];
}

/** The most that a process has held so far. 0 once it has ended. */
function peakMiB({ pid }: ChildProcess): number {
  try {
    return Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))![1]) / 1024;
  } catch {
    return 0;
  }
}

/** The peaks of the command line, the server and the bot, while one file goes to a task and another comes back. */
function peaksFor(scratch: string, bytes: number): Promise<number[]> {
  const cwd = mkdtempSync(join(scratch, "large-"));
  for (let at = 0; at < bytes; at += 1e7)
    appendFileSync(join(cwd, "in"), noise(`large ${at}`, Math.min(1e7, bytes - at)));
  return usingFarm(scratch, false, async ({ muster, server, bot }) => {
    // The added line shifts every chunk, so the server has none of the output.
    const running = muster(cwd, "run", "-i", "in", "-o", "out", "--", "sh", "-c", "(echo; cat in) > out");
    let ofCli = 0;
    const sampler = setInterval(() => (ofCli = Math.max(ofCli, peakMiB(running.child))), 20);
    await running.finally(() => clearInterval(sampler));
    await run("cmp", ["-i", "0:1", "in", "out"], { cwd });
    return [ofCli, peakMiB(server), peakMiB(bot)];
  }).finally(() => rmSync(cwd, { recursive: true }));
}

async function memoryRows(scratch: string): Promise<string[][]> {
  const [small, large] = [await peaksFor(scratch, LARGE_BYTES / 10), await peaksFor(scratch, LARGE_BYTES)];
  return ["command line", "server", "bot"].map((who, at) => [
    `The ${who}'s peak memory for a file of ${whole(LARGE_BYTES / 1e6)} MB, there and back`,
    `${whole(large[at]!)} MiB; ${whole(small[at]!)} for a tenth of it`,
    "flat",
    "",
  ]);
}

export async function files(): Promise<void> {
  const scratch = mkdtempSync(join(tmpdir(), "muster-bench-"));
  try {
    printTable(
      `Files: ${whole(FILES)} of ${whole(TREE_BYTES / 1e6)} MB, from the command to the task's start`,
      [["Measure", ...TARGET_COLUMNS], ...(await treeRows(scratch)), ...(await memoryRows(scratch))],
    );
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
