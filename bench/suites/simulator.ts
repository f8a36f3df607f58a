// The simulator's speed, and what backfill makes of a real log in the Standard Workload Format.
import { readFileSync } from "node:fs";
import { type Line, simulate } from "../../src/simulator/index.ts";
import { atMost, printTable, sized, TARGET_COLUMNS, whole } from "../support/figures.ts";

const PROCESSORS = 100;

interface Job {
  atSecs: number;
  runSecs: number;
  askedSecs: number;
  cost: number;
  owner: string;
}

function readJobs(path: string): Job[] {
  return readFileSync(path, "utf8")
    .split("\n")
    .filter((line) => /^\s*\d/.test(line))
    .map((line) => {
      const field = (place: number): number => Number(line.trim().split(/\s+/)[place - 1]);
      const [askedSecs, cost] = [field(9), field(8) > 0 ? field(8) : field(5)];
      return {
        atSecs: field(2),
        runSecs: Math.min(field(4), askedSecs),
        askedSecs,
        cost,
        owner: `${field(12)}`,
      };
    })
    .filter(({ runSecs, cost }) => runSecs > 0 && cost > 0 && cost <= PROCESSORS);
}

/** Gives the report, and the seconds of processor time that reading the lines and replaying them took. */
function timed(lines: Line[]): [ReturnType<typeof simulate>, number] {
  const text = lines.map((line) => JSON.stringify(line));
  const before = process.cpuUsage();
  const report = simulate(text, { withTasks: true });
  const { user, system } = process.cpuUsage(before);
  return [report, (user + system) / 1e6];
}

const tenths = (value: number): string => value.toFixed(1);
const secs = (value: number): string => `${tenths(value)} s`;

function replayLog(path: string): void {
  const jobs = readJobs(path);
  const given = ({ cost, askedSecs }: Job): object => ({ cost, expectedSecs: askedSecs });
  const learned = ({ cost, askedSecs, owner }: Job): object => ({ cost, owner, timeoutSecs: askedSecs });
  const row = (name: string, backfill: boolean, taskOf: (job: Job) => object, target?: number): string[] => {
    const [{ replayed, tasks }, cpuSecs] = timed([
      { settings: { backfill } },
      { bot: { bot: "cluster", capacity: PROCESSORS } },
      ...jobs.map((job) => ({ atSecs: job.atSecs, runSecs: job.runSecs, task: taskOf(job) })),
    ]);
    const slowdown =
      jobs.reduce(
        (sum, { runSecs }, at) =>
          sum + Math.max(1, (tasks![at]!.waitSecs! + runSecs) / Math.max(10, runSecs)),
        0,
      ) / jobs.length;
    const { mean, longest } = replayed.waitSecs!;
    const verdict = target === undefined ? [slowdown.toFixed(2), "", ""] : atMost(slowdown, target, tenths);
    return [name, `${whole(mean)} s`, `${whole(longest)} s`, secs(cpuSecs), ...verdict];
  };
  printTable(`Bounded slowdown of ${whole(jobs.length)} jobs (the targets are for KTH-SP2)`, [
    ["Policy", "Mean wait", "Longest wait", "Processor time", ...TARGET_COLUMNS],
    row("No backfill", false, given),
    row("Backfill, with the log's estimates", true, given, 70),
    row("Backfill, with learned estimates", true, learned, 65),
  ]);
}

/** Ten queues and twenty owners keep the fleet about 95% busy. */
function largeFleet(name: string, capacity: number | undefined, costs: number[]): string[] {
  const [tasks, bots] = [sized(1_000_000), sized(1000)];
  let seed = 1;
  const random = (range: number): number => (seed = (seed * 48_271) % 2_147_483_647) % range;
  const meanCost = costs.reduce((sum, cost) => sum + cost) / costs.length;
  const secsApart = (300 * meanCost) / (0.95 * bots * (capacity ?? 1));
  const tools = Array.from({ length: 10 }, (_, tool) => `t${tool}`);
  const [, cpuSecs] = timed([
    { bot: { bot: "linux", dimensions: { os: "linux", tool: tools }, capacity }, count: bots },
    ...Array.from({ length: tasks }, (_, at) => ({
      atSecs: Math.round(at * secsApart),
      runSecs: 1 + random(599),
      task: {
        name: `step ${random(100)}`,
        owner: `team-${random(20)}`,
        dimensions: { os: "linux", tool: tools[random(10)]! },
        cost: costs[random(costs.length)],
      },
    })),
  ]);
  return [`${whole(tasks)} tasks on ${whole(bots)} bots, ${name}`, ...atMost(cpuSecs, 60, secs)];
}

/** Bots are mostly part full, of a backlog in which a task that takes little of one resource takes much of another. */
function manyShapes(shapes: number): string[] {
  const tasks = sized(50_000);
  const [, cpuSecs] = timed([
    {
      bot: { bot: "linux", capacity: 64, resources: { cpu: 64, memory_gb: 64, disk_gb: 64 } },
      count: sized(1000),
    },
    ...Array.from({ length: tasks }, (_, at) => {
      const part = Math.round((((at * 7919) % shapes) / shapes) * 20_000);
      const resources = {
        cpu: (1000 + part) / 1000,
        memory_gb: (21_000 - part) / 1000,
        disk_gb: 1 + (part % 7),
      };
      return { atSecs: 0, runSecs: 60 + ((at * 31) % 541), task: { resources } };
    }),
  ]);
  return [whole(shapes), `${whole((cpuSecs / tasks) * 1e6)} µs`];
}

export async function simulator({ log }: { log?: string }): Promise<void> {
  if (log !== undefined) replayLog(log);
  printTable("The simulator's processor time", [
    ["History", ...TARGET_COLUMNS],
    largeFleet("a task each", undefined, [1]),
    largeFleet("of capacity 8, with costs of 1 to 8", 8, [1, 1, 1, 2, 2, 4, 8]),
  ]);
  printTable("Three resources on a full fleet", [
    ["Distinct shapes", "Processor time a task"],
    ...[100, 1000, 10_000].map(manyShapes),
  ]);
}
