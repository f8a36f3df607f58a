// Work on very many tasks at once, which must go in steps so that other pools are still served.
import { setTimeout as sleep } from "node:timers/promises";
import { LONGEST_HOLD_UP_MS, startBystander } from "../support/bystander.ts";
import { ask } from "../support/connection.ts";
import { atMost, medianOf, millis, printTable, ROUNDS, sized, timeMs, whole } from "../support/figures.ts";
import { submitMany, untilCounts } from "../support/pools.ts";
import { PAYLOAD } from "../support/shapes.ts";
import { startMuster, type System, using } from "../support/systems.ts";

const TASKS = sized(100_000);
const payload = JSON.parse(PAYLOAD);

async function listAll(muster: System, query: string): Promise<void> {
  let cursor: string | null = null;
  do
    ({ nextCursor: cursor } = await ask(
      muster,
      "GET",
      `/v1/tasks?${query}&limit=1000${cursor ? `&cursor=${cursor}` : ""}`,
    ));
  while (cursor);
}

interface Figures {
  name: string;
  ms: number;
  longestMs: number;
}

function round(): Promise<Figures[]> {
  return using(startMuster(), async (muster) => {
    const figures: Figures[] = [];
    const bystander = await startBystander(muster);
    async function measure(name: string, work: () => Promise<unknown>): Promise<void> {
      await bystander.longestMs();
      figures.push({ name, ms: await timeMs(work), longestMs: await bystander.longestMs() });
    }
    const fill = (pool: string, more: () => object): Promise<unknown> =>
      submitMany(muster, TASKS, () => ({ pool, payload, ...more() }));

    await measure("Submitting", () => fill("tagged", () => ({ tags: { build: "1" } })));
    const fillMs = figures[0]!.ms;
    await measure("Listing", () => listAll(muster, "pool=tagged"));
    await measure("Cancelling by a tag", () =>
      ask(muster, "POST", "/v1/tasks/cancel", { pool: "tagged", tags: { build: "1" } }),
    );

    const dueAt = Date.now() + fillMs * 1.5;
    const secsLeft = (): number => Math.max(dueAt - Date.now(), 1000) / 1000;
    await fill("overdue", () => ({ queueTimeoutSecs: secsLeft() }));
    await sleep(Math.max(dueAt - Date.now(), 0));
    await measure("Expiring", () => untilCounts(muster, "overdue", ({ expired }) => expired === TASKS));

    const { id } = await ask(muster, "POST", "/v1/tasks", { pool: "pipeline" });
    await fill("pipeline", () => ({ dependsOn: [id] }));
    await measure("A cascade from one cancelled dependency", async () => {
      await ask(muster, "POST", `/v1/tasks/${id}/cancel`);
      await untilCounts(muster, "pipeline", ({ blocked }) => blocked === 0);
    });
    bystander.stop();
    return figures;
  });
}

/** Each round has a server of its own, which its first tasks warm up. */
export async function bulk(): Promise<void> {
  const rounds: Figures[][] = [];
  while (rounds.length < ROUNDS) rounds.push(await round());
  printTable(`${whole(TASKS)} tasks at once`, [
    ["Work", "In all", "Another pool's slowest request", "Target", "Verdict"],
    ...rounds[0]!.map(({ name }, at) => {
      const secs = medianOf(rounds, (figures) => figures[at]!.ms) / 1000;
      const longestMs = medianOf(rounds, (figures) => figures[at]!.longestMs);
      return [name, `${secs.toFixed(1)} s`, ...atMost(longestMs, LONGEST_HOLD_UP_MS, millis)];
    }),
  ]);
}
