import { expect } from "vitest";
import { it, refusal, times } from "./pool.ts";

it("the group that holds tasks back is named, not one that is merely full", async ({ pool }) => {
  const [linux, win] = [{ os: "linux" }, { os: "win" }];
  await pool.configure({
    groups: { linux: { dimensions: linux, budget: 5 }, win: { dimensions: win, maxRunning: 1 } },
  });
  await pool.batch([{ dimensions: win }, ...times(3, () => ({ dimensions: linux, cost: 3 }))]);
  await pool.takeAll("w", { dimensions: win });
  await pool.takeAll("l", { dimensions: linux });
  await pool.submit({ dimensions: linux, cost: 1 });
  expect((await pool.stats()).concerns).toEqual([{ kind: "group_limit", subject: "linux", count: 2 }]);
});

it("a pool whose bots are all out of service needs attention, and has nothing free", async ({ pool }) => {
  await pool.register("gone");
  await pool.advance(121);
  await pool.register("a", { capacity: 8 });
  expect(await pool.stats()).toMatchObject({ concerns: [], capacity: { free: 8 } });
  await pool.drain("a");
  expect(await pool.stats()).toMatchObject({
    concerns: [{ kind: "no_bots_in_service", count: 2 }],
    capacity: { total: 8, used: 0, free: 0 },
  });
});

it("a minute keeps its peak, and does not count canceled tasks as completed", async ({ pool }) => {
  await pool.advance(60 - new Date(pool.timeIn(0)).getSeconds());
  await pool.fill(400, () => ({ tags: { a: "b" } }));
  await pool.advance(40);
  await pool.run("a");
  await pool.cancelAll({ tags: { a: "b" } });
  await pool.advance(30);
  expect((await pool.read("stats/series")).points).toMatchObject([
    { queued: 0, peakQueued: 400, ended: 400, completed: 1 },
    { peakQueued: 0, completed: 0 },
  ]);
});

it("queues are sorted as a whole, and searched", async ({ pool }) => {
  await pool.register("a", { dimensions: { n: times(12, String) } });
  await pool.batch(times(12, (n) => times(n + 1, () => ({ dimensions: { n } }))).flat());
  await pool.submit({ dimensions: { cores: ">=8" } });
  const depths = (await pool.list("queues", "sort=depth&limit=5")).map(({ queued }) => queued);
  expect(depths).toEqual([1, ...times(12, (n) => 12 - n)]);
  expect(await pool.list("queues", "search=Cores>=8")).toMatchObject([{ stranded: true }]);
  expect(await pool.read("bots", "dimension=n:3")).toMatchObject({ total: 1 });
});

it("a dry run gives each excluded bot its reason", async ({ pool }) => {
  const dimensions = { os: "linux", gpu: "t4" };
  await pool.register("gone", { dimensions });
  await pool.advance(121);
  await pool.register("mac", { dimensions: { os: "macos" } });
  await pool.submit();
  await pool.take("busy", { dimensions, capacity: 4 });
  await pool.register("small", { dimensions, capacity: 2 });
  await pool.register("kept", { dimensions, onlyFor: ["gpu"] });
  for (const bot of ["drained", "good"]) await pool.register(bot, { dimensions });
  await pool.drain("drained", "disk swap");
  const { candidates, excluded, excludedBots } = await pool.dryRun({ dimensions: { os: "linux" }, cost: 4 });
  expect([candidates.length, excludedBots]).toEqual([1, 6]);
  expect(excluded.map(Object.values)).toEqual([
    ["gone", "offline", "It has stopped polling."],
    ["small", "too_small", "Its whole capacity is 2, and the task costs 4."],
    ["kept", "only_for", 'It is kept for tasks that ask for "gpu".'],
    ["drained", "draining", '"admin" drained it: disk swap'],
    ["busy", "busy", "It has 3 of 4 free, and the task costs 4."],
    ["mac", "unmet_need", "It does not meet os=linux: it has os=macos."],
  ]);
});

it("a patch with ifCurrent undoes nobody's change, and can be repeated", async ({ pool }) => {
  const patch = (from: number, to: number) => ({
    groups: { Macs: { maxRunning: to } },
    ifCurrent: { groups: { Macs: { maxRunning: from } } },
  });
  await pool.configure({ groups: { macs: { maxRunning: 1, budget: 8 } } });
  await pool.configure(patch(1, 2));
  expect((await pool.configure(patch(1, 2))).groups.macs).toMatchObject({ maxRunning: 2, budget: 8 });
  const conflict = () => refusal(pool.send.configure(patch(1, 3)), 409, "wrong_state");
  expect(await conflict()).toContain("groups.macs.maxRunning is now 2");
  await pool.configure({ groups: { macs: null } });
  expect(await conflict()).toContain("groups.macs no longer exists");
  expect((await pool.configure({})).groups).toEqual({});
});

it("a task remembers its last ten released runs", async ({ pool }) => {
  const id = await pool.submit();
  for (const bot of times(11, String)) {
    const { lease } = await pool.take(bot);
    await pool.advance(1);
    await pool.release(lease);
  }
  const { releasedRuns } = await pool.task(id);
  expect(releasedRuns).toHaveLength(10);
  expect(releasedRuns.at(-1)).toEqual({ bot: "10", startedAt: pool.timeIn(-1), endedAt: pool.timeIn(0) });
});
