// How soon an operator's questions are answered in a large, busy pool.
import { ask } from "../support/connection.ts";
import {
  atMost,
  inTurns,
  median,
  millis,
  printTable,
  sized,
  TARGET_COLUMNS,
  timeMs,
  whole,
} from "../support/figures.ts";
import { enlist } from "../support/pools.ts";
import { OVERLAPPING, taskJson } from "../support/shapes.ts";
import { startMuster, using } from "../support/systems.ts";
import { Workload } from "../support/workload.ts";

const [TASKS, BOTS] = [sized(1_000_000), sized(10_000)];

export function insight(): Promise<void> {
  return using(startMuster(), async (muster) => {
    await new Workload(muster, OVERLAPPING).preload(TASKS + BOTS);
    await enlist(muster, BOTS, (n) => JSON.parse(`{${OVERLAPPING.bot(n)}}`));
    const task = JSON.parse(taskJson(OVERLAPPING, 0));
    const { id } = await ask(muster, "POST", "/v1/tasks", task);
    const questions = {
      Stats: () => ask(muster, "GET", "/v1/stats?pool=default"),
      Backlog: () => ask(muster, "GET", "/v1/backlog?bot=bot-0"),
      Explain: () => ask(muster, "GET", `/v1/tasks/${id}/explain`),
      "Dry run": () => ask(muster, "POST", "/v1/tasks/dry-run", task),
    };
    const rounds = await inTurns(Object.values(questions).map((question) => () => timeMs(question)));
    printTable(`Questions to a pool of ${whole(BOTS)} bots and ${whole(TASKS)} tasks in 1,000 queues`, [
      ["Question", ...TARGET_COLUMNS],
      ...Object.keys(questions).map((name, at) => [name, ...atMost(median(rounds[at]!), 50, millis)]),
    ]);
  });
}
