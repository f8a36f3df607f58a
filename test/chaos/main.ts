import { Command, Option } from "commander";
import { wholeNumber } from "../../src/cli/program/values.ts";
import { runChaos } from "./run.ts";
import { runSoak } from "./soak.ts";
import { TOPOLOGIES, type Topology } from "./stage.ts";

const count = wholeNumber(0, 2 ** 31);
const options = new Command("npm run chaos --")
  .description("Breaks real servers and stores under load, then checks that no task was lost.")
  .option("--seed <number>", "chooses the faults and the load", count, 1)
  .option("--tasks <count>", "the least number of tasks, in all", count, 100_000)
  .option("--faults <count>", "the least number of faults, in all", count, 100)
  .option("--max-secs <seconds>", "fail a topology that takes longer", wholeNumber(1, 86_400), 900)
  .option("--soak-secs <seconds>", "how long the soak lasts, or 0 for none", wholeNumber(0, 86_400), 600)
  .addOption(
    new Option("--only <part>", "one store, or the soak").choices([...Object.keys(TOPOLOGIES), "soak"]),
  )
  .parse()
  .opts();

// Leaving through exit() ends the processes that the run has started.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

const isChosen = (part: string) => (options.only ?? part) === part;
const topologies = Object.keys(TOPOLOGIES).filter(isChosen) as Topology[];
const rows = {};
let failed = false;
for (const topology of topologies) {
  const startedAt = Date.now();
  const { faults, violations, ...counts } = await runChaos({
    topology,
    seed: options.seed,
    maxSecs: options.maxSecs,
    tasks: Math.ceil(options.tasks / topologies.length),
    faults: Math.ceil(options.faults / topologies.length),
    onFault: (name, finished) => console.log(`${topology}: ${finished} tasks finished; ${name}`),
  });
  for (const violation of violations.slice(0, 20)) console.error(`${topology}: VIOLATION: ${violation}`);
  const secs = Math.round((Date.now() - startedAt) / 1000);
  rows[topology] = { ...counts, faults: faults.length, violations: violations.length, secs };
  failed ||= violations.length > 0;
}
if (topologies.length > 0) console.table(rows);

if (isChosen("soak") && options.soakSecs > 0) {
  console.log(`soak: ${options.soakSecs} seconds`);
  const { violations, memory, ...counts } = await runSoak({ secs: options.soakSecs, maxMegabytes: 64 });
  for (const violation of violations.slice(0, 20)) console.error(`soak: VIOLATION: ${violation}`);
  console.log(counts, "\nMegabytes held: the median of each half of the soak, and the peak:");
  console.table(memory);
  failed ||= violations.length > 0;
}
console.log(`Seed ${options.seed}: ${failed ? "FAILED" : "every acknowledged task is accounted for"}.`);
process.exit(failed ? 1 : 0);
