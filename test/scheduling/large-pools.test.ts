// Questions about thousands of queues take shortcuts, none of which may change the answer.
import { expect } from "vitest";
import { it, times } from "./pool.ts";

it("a backlog is the same whether a bot matches few of the queues or most", async ({ pool }) => {
  await pool.fill(6000, (n) => ({ cost: 1 + (n % 2), dimensions: { disk: `>=${n}` } }));
  await pool.submit({ runsOn: "control" });
  await pool.takeAll("small", { dimensions: { disk: 9 }, maxTasks: 4 });
  await pool.takeAll("large", {
    dimensions: { disk: 9000 },
    task: await pool.submit({ dimensions: { disk: 9000 } }),
  });

  expect(await pool.read("backlog", "dimension=disk:99")).toEqual({ queued: 96, running: 4, demand: 150 });
  expect(await pool.read("backlog", "dimension=disk:5899")).toEqual({
    queued: 5896,
    running: 4,
    demand: 8850,
  });
  expect((await pool.stats()).strandedQueues).toBe(1);

  await pool.configure({ groups: { all: { dimensions: {}, maxRunning: 2505 } } });
  expect((await pool.read("backlog", "dimension=disk:5899")).demand).toBe(6 + 3750);
});

it("a list of queues passes over those that have emptied", async ({ pool }) => {
  await pool.fill(900, (n) => ({ dimensions: { n }, tags: { keep: `${n % 100 === 0}` } }));
  await pool.cancelAll({ tags: { keep: "false" } });
  const listed = await pool.list("queues", "limit=2");
  expect(listed.map(({ dimensions }) => dimensions.n[0]).sort()).toEqual(times(9, (n) => `${n * 100}`));
});
