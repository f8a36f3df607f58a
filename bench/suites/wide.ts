// Looks for slow spots: every route, command and view, then shapes that nothing was tuned to.
// BENCH_ONLY=pools,queues runs only those scenes, and BENCH_RELAYED=1 asks a server that does not lead.
import { startBystander } from "../support/bystander.ts";
import { printTable, sized } from "../support/figures.ts";
import { startMuster, startRelayedMuster, type System, using } from "../support/systems.ts";
import { everyCommand } from "../wide/every-command.ts";
import { everyRoute } from "../wide/every-route.ts";
import { everyView } from "../wide/every-view.ts";
import * as odd from "../wide/odd-shapes.ts";
import { Probe, PROBE_COLUMNS } from "../wide/probe.ts";

async function everything(probe: Probe, tasks: number, bots: number): Promise<void> {
  const subjects = await everyRoute(probe, tasks, bots);
  await everyCommand(probe, subjects);
  await everyView(probe, subjects);
}

const SCENES: Record<string, [title: string, (probe: Probe) => Promise<void>]> = {
  small: ["1,000 tasks and 10 bots", (probe) => everything(probe, 1000, 10)],
  large: ["1,000,000 tasks and 10,000 bots", (probe) => everything(probe, sized(1_000_000), sized(10_000))],
  payloads: ["payloads of 250 KB", odd.payloads],
  tags: ["64 tags on each task, all different", odd.tags],
  dimensions: ["100 dimensions", odd.dimensions],
  hostnames: ["a different hostname on each bot, and 100 queues that all match", odd.hostnames],
  followers: ["1,000 readers of events", odd.followers],
  dependencies: ["deep and wide dependencies", odd.dependencies],
  pools: ["500 pools", odd.pools],
  queues: ["a bot that matches nearly 100,000 queues", odd.queues],
  wishes: ["a different `prefer` on each task", odd.wishes],
  owners: ["10,000 owners in a fair pool", odd.owners],
  capped: ["2,000 queues behind a group that is full", odd.capped],
  costs: ["6,000 distinct costs", odd.costs],
  numbers: ["5,000 bots with distinct numbers, and 5,000 distinct comparisons", odd.numbers],
  largest: ["the largest requests", odd.largest],
};

export async function wide(): Promise<void> {
  for (const name of process.env.BENCH_ONLY?.split(",") ?? Object.keys(SCENES)) {
    const [title, play] = SCENES[name]!;
    await using<System, void>(
      process.env.BENCH_RELAYED ? startRelayedMuster() : startMuster(),
      async (muster) => {
        const bystander = await startBystander(muster);
        printTable(`${name}: ${title}`, [PROBE_COLUMNS]);
        await play(new Probe(muster, bystander)).finally(bystander.stop);
      },
    );
  }
}
