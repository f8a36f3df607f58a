// What matching and policy cost, against one plain queue.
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
import {
  FAIR,
  MANY_OWNERS,
  GROUPS,
  ONE_QUEUE,
  OVERLAPPING,
  PINNED,
  REPEATABLE,
  RESOURCES,
  type Shape,
} from "../support/shapes.ts";
import { startMuster, usingAll } from "../support/systems.ts";
import { BATCHES, type Mode, SINGLY } from "../support/workload.ts";

async function compare(mode: Mode, others: Shape[]): Promise<void> {
  const starters = [ONE_QUEUE, ...others].map((shape) => () => overHttp(startMuster(), mode, shape));
  const rounds = await usingAll(starters, async (contestants) => {
    // Nothing is finished until every bot has had its first turn.
    for (const { run } of contestants) while ((await run(0.1)).tasks === 0);
    return inTurns(
      contestants.map(
        ({ run }) =>
          () =>
            run(ROUND_SECS),
      ),
    );
  });
  const [plain, ...rates] = rounds.map((own) => medianOf(own, ({ rate }) => rate));
  printTable(`Shapes of work: ${mode.name}`, [
    ["Shape", "Tasks a second", ...TARGET_COLUMNS],
    [ONE_QUEUE.name, whole(plain!), "", "", ""],
    ...rates.map((rate, at) => [
      others[at]!.name,
      whole(rate),
      ...atLeast(rate / plain!, others[at] === RESOURCES ? 0.7 : 0.8, percent),
    ]),
  ]);
}

export async function shapes(): Promise<void> {
  await compare(SINGLY, [OVERLAPPING, PINNED, FAIR, MANY_OWNERS, GROUPS, REPEATABLE, RESOURCES]);
  // A pinned bot has one task waiting, so it has no batch to take.
  await compare(BATCHES, [OVERLAPPING, FAIR, MANY_OWNERS, GROUPS, REPEATABLE]);
}
