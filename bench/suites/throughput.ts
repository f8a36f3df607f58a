// Tasks a second from submit to finish, beside the peers.
import { writeFileSync } from "node:fs";
import { hasBeanstalkd, startBeanstalkd } from "../peers/beanstalkd.ts";
import { startBullmqLibrary } from "../peers/bullmq-library.ts";
import { barChart } from "../support/chart.ts";
import { type Contestant, overHttp } from "../support/contestant.ts";
import {
  atLeast,
  atMost,
  percent,
  HEADLINE_ROUNDS,
  inTurns,
  medianOf,
  printTable,
  ROUND_SECS,
  TARGET_COLUMNS,
  times,
  whole,
} from "../support/figures.ts";
import { cpuSecs, startMuster, startPeer, usingAll } from "../support/systems.ts";
import { BATCHES, type Mode, SINGLY } from "../support/workload.ts";

const CHART = new URL("../../docs/throughput.svg", import.meta.url);
const CEILING = "Fastify and zod, no store";

interface Result {
  name: string;
  rate: number;
  serverMicros: number;
  redisMicros: number;
}

async function round(contestant: Contestant): Promise<Omit<Result, "name">> {
  const before = await cpuSecs(contestant);
  const { tasks, rate } = await contestant.run(ROUND_SECS);
  const after = await cpuSecs(contestant);
  const micros = (part: "server" | "redis"): number => ((after[part] - before[part]) * 1e6) / tasks;
  return { rate, serverMicros: micros("server"), redisMicros: micros("redis") };
}

async function measure(mode: Mode): Promise<Result[]> {
  const starters = {
    Muster: () => overHttp(startMuster(), mode),
    "BullMQ behind Fastify": () => overHttp(startPeer("bullmq"), mode),
    "BullMQ as a library, no HTTP": () => startBullmqLibrary(mode),
    ...(hasBeanstalkd() && { "beanstalkd, no HTTP": () => startBeanstalkd(mode) }),
    [CEILING]: () =>
      overHttp(startPeer("ceiling"), mode).then((ceiling) => ({ ...ceiling, redis: undefined })),
  };
  const rounds = await usingAll<Contestant, Omit<Result, "name">[][]>(Object.values(starters), (all) =>
    inTurns(
      all.map((one) => () => round(one)),
      HEADLINE_ROUNDS,
    ),
  );
  const results = Object.keys(starters).map((name, at) => ({
    name,
    rate: medianOf(rounds[at]!, ({ rate }) => rate),
    serverMicros: medianOf(rounds[at]!, ({ serverMicros }) => serverMicros),
    redisMicros: medianOf(rounds[at]!, ({ redisMicros }) => redisMicros),
  }));
  const micros = (value: number): string => (value > 0 ? `${value.toFixed(1)} µs` : "");
  printTable(`Submit to finish: ${mode.name}, ${mode.connections} connections`, [
    ["System", "Tasks a second", "Its process's CPU a task", "Redis's CPU a task"],
    ...results.map(({ name, rate, serverMicros, redisMicros }) => [
      name,
      whole(rate),
      micros(serverMicros),
      micros(redisMicros),
    ]),
  ]);
  return results;
}

export async function throughput({ chart }: { chart?: boolean }): Promise<void> {
  const [singly, batches] = [await measure(SINGLY), await measure(BATCHES)];
  if (!hasBeanstalkd()) console.log("\nbeanstalkd is not installed, so it was left out.");
  const lead = (results: Result[], peer: number): number => results[0]!.rate / results[peer]!.rate;
  printTable("Muster's rate against BullMQ's", [
    ["Measure", ...TARGET_COLUMNS],
    ["One task a request, against BullMQ behind Fastify", ...atLeast(lead(singly, 1), 2, times)],
    ["Or else, against Fastify with no store", ...atLeast(lead(singly, singly.length - 1), 0.9, percent)],
    ["Batches, against BullMQ behind Fastify", ...atLeast(lead(batches, 1), 4, times)],
    ["Batches, against BullMQ as a library", ...atLeast(lead(batches, 2), 3.5, times)],
    ["Redis's CPU a task in batches", ...atMost(batches[0]!.redisMicros, 15, (us) => `${us.toFixed(1)} µs`)],
  ]);

  const modes = [
    [SINGLY, singly],
    [BATCHES, batches],
  ] as const;
  printTable("Tasks a second with a core for each process (calculated from CPU a task, not run)", [
    ["Requests", "One server, and so one pool", "One Redis"],
    ...modes.map(([{ name }, [muster]]) => [
      name,
      ...[muster!.serverMicros, muster!.redisMicros].map((micros) =>
        whole(Number((1e6 / micros).toPrecision(2))),
      ),
    ]),
  ]);

  if (!chart) return;
  const panels = modes.map(([mode, results]) => ({
    title: `Tasks a second, ${mode.name}`,
    bars: results.filter(({ name }) => name !== CEILING).map(({ name, rate }) => ({ name, value: rate })),
  }));
  writeFileSync(CHART, barChart("Tasks a second from submit to finish, for Muster and its peers", panels));
}
