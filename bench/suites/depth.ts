// Whether a deep queue is as quick as a shallow one.
import {
  atLeast,
  inTurns,
  medianOf,
  percent,
  printTable,
  ROUND_SECS,
  sized,
  TARGET_COLUMNS,
  whole,
} from "../support/figures.ts";
import { ONE_QUEUE } from "../support/shapes.ts";
import { startMuster, usingAll } from "../support/systems.ts";
import { BACKLOG, BATCHES, SINGLY, Workload } from "../support/workload.ts";

const DEPTHS = [BACKLOG, sized(1_000_000)];

export async function depth(): Promise<void> {
  const rows = [["Requests", ...DEPTHS.map((tasks) => `${whole(tasks)} queued`), ...TARGET_COLUMNS]];
  await usingAll([startMuster, startMuster], async (systems) => {
    const workloads = await Promise.all(
      systems.map((system, at) => new Workload(system, ONE_QUEUE).preload(DEPTHS[at]!)),
    );
    for (const mode of [SINGLY, BATCHES]) {
      const rounds = await inTurns(workloads.map((workload) => () => workload.run(mode, ROUND_SECS)));
      const [shallow, deep] = rounds.map((own) => medianOf(own, ({ rate }) => rate));
      rows.push([mode.name, whole(shallow!), whole(deep!), ...atLeast(deep! / shallow!, 0.9, percent)]);
    }
  });
  printTable("Tasks a second by the depth of the queue", rows);
}
