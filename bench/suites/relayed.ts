// What it costs to send all requests to a server that does not lead their pool.
import { overHttp } from "../support/contestant.ts";
import {
  atLeast,
  inTurns,
  medianOf,
  percent,
  printTable,
  ROUND_SECS,
  TARGET_COLUMNS,
  whole,
} from "../support/figures.ts";
import { startMuster, startRelayedMuster, usingAll } from "../support/systems.ts";
import { BATCHES, SINGLY } from "../support/workload.ts";

export async function relayed(): Promise<void> {
  const rows = [["Requests", "To the leader", "To another server", ...TARGET_COLUMNS]];
  for (const mode of [SINGLY, BATCHES]) {
    const starters = [startMuster, startRelayedMuster].map((start) => () => overHttp(start(), mode));
    const rounds = await usingAll(starters, (both) => inTurns(both.map((one) => () => one.run(ROUND_SECS))));
    const [direct, indirect] = rounds.map((own) => medianOf(own, ({ rate }) => rate));
    rows.push([mode.name, whole(direct!), whole(indirect!), ...atLeast(indirect! / direct!, 0.75, percent)]);
  }
  printTable("Tasks a second by the server that is asked", rows);
}
