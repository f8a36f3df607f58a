import { expect, test } from "vitest";
import { runChaos } from "./run.ts";
import { runSoak } from "./soak.ts";

// Every fault of each store once, and every fault of the servers and one pair on the single Redis.
test.each([
  ["single", 12],
  ["sentinel", 3],
  ["cluster", 3],
])("a short chaos run on %s loses nothing", { timeout: 300_000 }, async (topology, faults) => {
  const outcome = await runChaos({ topology, faults, seed: 1, tasks: 1000, maxSecs: 240 });
  expect(outcome.violations).toEqual([]);
  expect(new Set(outcome.faults).size).toBe(faults);
  expect(outcome.tasks).toBeGreaterThanOrEqual(1000);
  expect(outcome.repeatedRequests).toBeGreaterThan(0);
});

test("a short soak fills Redis, and the quiet pool does not notice", { timeout: 120_000 }, async () => {
  const outcome = await runSoak({ secs: 5, maxMegabytes: 8 });
  expect(outcome.violations).toEqual([]);
  expect(outcome.quietTasks).toBeGreaterThan(0);
});
