// npm run bench -- [suite ...] [--chart] [--log PATH]
// Prints Markdown. BENCH_ROUNDS, BENCH_SECS and BENCH_SCALE change how much is run. It needs Linux.
import { execFileSync } from "node:child_process";
import { createRequire } from "node:module";
import { availableParallelism, cpus, loadavg, totalmem, type } from "node:os";
import { Argument, program } from "commander";
import { findRedisProgram } from "../src/store/redis-program.ts";
import { bulk } from "./suites/bulk.ts";
import { cluster } from "./suites/cluster.ts";
import { commands } from "./suites/commands.ts";
import { depth } from "./suites/depth.ts";
import { files } from "./suites/files.ts";
import { insight } from "./suites/insight.ts";
import { latency } from "./suites/latency.ts";
import { memory } from "./suites/memory.ts";
import { parked } from "./suites/parked.ts";
import { relayed } from "./suites/relayed.ts";
import { shapes } from "./suites/shapes.ts";
import { takeover } from "./suites/takeover.ts";
import { simulator } from "./suites/simulator.ts";
import { throughput } from "./suites/throughput.ts";
import { wide } from "./suites/wide.ts";
import { HEADLINE_ROUNDS, printTable, ROUND_SECS, ROUNDS } from "./support/figures.ts";

const USUAL = {
  throughput,
  latency,
  relayed,
  cluster,
  memory,
  depth,
  shapes,
  takeover,
  parked,
  insight,
  bulk,
  commands,
  files,
};
const SUITES = { ...USUAL, wide, simulator };

function printSetting(): void {
  const redis = /v=(\S+)/.exec(execFileSync(findRedisProgram(), ["--version"], { encoding: "utf8" }))![1];
  const bullmq = createRequire(import.meta.url)("bullmq/package.json").version;
  printTable("Setting", [
    ["Part", "Used"],
    [
      "Machine",
      `${availableParallelism()} cores of ${cpus()[0]!.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, ${type()}; load, server and Redis share it`,
    ],
    ["Load average at the start", loadavg()[0]!.toFixed(1)],
    ["Versions", `Node ${process.versions.node}, Redis ${redis}, BullMQ ${bullmq}`],
    ["Durability", "an fsync before each reply, for every store"],
    ["Tasks", "150-byte payloads, 8 priorities"],
    [
      "Figures",
      `medians of ${ROUNDS} rounds of ${ROUND_SECS} s (${HEADLINE_ROUNDS} for rates and delays beside BullMQ), taken in turns after a warm-up`,
    ],
  ]);
}

program
  .name("npm run bench --")
  .addArgument(new Argument("[suite...]").choices(Object.keys(SUITES)).default(Object.keys(USUAL)))
  .option("--chart", "write the throughput chart to docs/throughput.svg")
  .option("--log <path>", "a job log in the Standard Workload Format, for the simulator to replay")
  .parse();

// Exiting ends the servers that were started, which a signal alone would not.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

printSetting();
for (const name of program.processedArgs[0] as (keyof typeof SUITES)[]) {
  await SUITES[name](program.opts()).catch((error) => {
    console.error(`\nThe suite ${name} failed:`, error);
    process.exitCode = 1;
  });
}
