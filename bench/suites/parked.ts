// What a large idle fleet costs one server. It needs `ulimit -n` above the number of polls.
import { setTimeout as sleep } from "node:timers/promises";
import { ask } from "../support/connection.ts";
import {
  atMost,
  inTurns,
  median,
  medianOf,
  millis,
  percent,
  printTable,
  ROUND_SECS,
  sized,
  TARGET_COLUMNS,
  times,
  whole,
} from "../support/figures.ts";
import { ParkedFleet } from "../support/fleet.ts";
import { cpuSecs, residentBytes, startMuster, type System, usingAll } from "../support/systems.ts";

const [FEW, MANY] = [100, sized(15_000)];

async function parkAll(system: System, bots: number): Promise<ParkedFleet> {
  const fleet = await new ParkedFleet(system).park(bots);
  while ((await ask(system, "GET", "/v1/stats?pool=default")).pools[0].bots.idle < bots) await sleep(200);
  return fleet;
}

async function idleShareOfCore(system: System): Promise<number> {
  const secs = ROUND_SECS * 2;
  const before = await cpuSecs(system);
  await sleep(secs * 1000);
  const after = await cpuSecs(system);
  return (after.server + after.redis - before.server - before.redis) / secs;
}

export function parked(): Promise<void> {
  return usingAll([startMuster, startMuster], async ([small, large]) => {
    const emptyBytes = residentBytes(large!);
    const fleets = [await parkAll(small!, FEW), await parkAll(large!, MANY)];
    const [idle] = await inTurns([() => idleShareOfCore(large!)]);
    const bytesPerPoll = (residentBytes(large!) - emptyBytes) / MANY;
    const rounds = await inTurns(fleets.map((fleet) => () => fleet.dispatchFor(ROUND_SECS)));
    fleets.forEach((fleet) => fleet.close());
    const [few, many] = rounds.map((own) => medianOf(own, median));
    printTable(`${whole(MANY)} parked polls on one server`, [
      ["Measure", ...TARGET_COLUMNS],
      [
        `Submit to a bot: ${millis(many!)}, against ${millis(few!)} with ${FEW} polls`,
        ...atMost(many! / few!, 1.5, times),
      ],
      [
        "The server's resident memory for a poll",
        ...atMost(bytesPerPoll / 1000, 20, (kb) => `${kb.toFixed(1)} KB`),
      ],
      ["Server and Redis while they wait, of one core", ...atMost(median(idle!), 0.05, percent)],
    ]);
  });
}
