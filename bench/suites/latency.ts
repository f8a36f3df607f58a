// From a submit to a parked bot's having the task, at a light load.
import {
  atLeast,
  HEADLINE_ROUNDS,
  inTurns,
  medianOf,
  millis,
  printTable,
  quantile,
  ROUND_SECS,
  TARGET_COLUMNS,
  times,
} from "../support/figures.ts";
import { ParkedFleet } from "../support/fleet.ts";
import { startMuster, startPeer, usingAll } from "../support/systems.ts";

const BOTS = 10;

export async function latency(): Promise<void> {
  const rounds = await usingAll([startMuster, () => startPeer("bullmq")], async (systems) => {
    const fleets = await Promise.all(systems.map((system) => new ParkedFleet(system).park(BOTS)));
    // So few requests take a long while to warm a process up.
    await Promise.all(fleets.map((fleet) => fleet.dispatchFor(ROUND_SECS * 10)));
    return inTurns(
      fleets.map((fleet) => () => fleet.dispatchFor(ROUND_SECS)),
      HEADLINE_ROUNDS,
    ).finally(() => fleets.forEach((fleet) => fleet.close()));
  });
  const row = (name: string, share: number, target: number): string[] => {
    const [muster, bullmq] = rounds.map((own) => medianOf(own, (samples) => quantile(samples, share)));
    return [name, millis(muster!), millis(bullmq!), ...atLeast(bullmq! / muster!, target, times)];
  };
  printTable("From submit to a parked bot", [
    ["Time", "Muster", "BullMQ behind Fastify", ...TARGET_COLUMNS],
    row("Median", 0.5, 1.7),
    row("p99", 0.99, 1),
  ]);
}
