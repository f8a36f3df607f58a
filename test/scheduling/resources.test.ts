import { describe, expect } from "vitest";
import { bodyOf, idsOf, it, namesOf, refusal } from "./pool.ts";

const BOX = { capacity: 100, resources: { cpu: 32, gpu: ["0", "1"] } };
const GPU = { resources: { gpu: 1 } };

describe("resources", () => {
  it("each limit what a bot holds, as its capacity does", async ({ pool }) => {
    await pool.fill(9, () => ({ resources: { cpu: 8, memory_gb: 0.1 } }));
    expect(await pool.takeAll("cores", { resources: { cpu: 32, memory_gb: 64 } })).toHaveLength(4);
    expect(await pool.takeAll("memory", { resources: { cpu: 32, memory_gb: 0.3 } })).toHaveLength(3);
    expect(
      await pool.takeAll("one", { capacity: undefined, resources: { cpu: 32, memory_gb: 64 } }),
    ).toHaveLength(1);
    expect(await pool.takeAll("none")).toEqual([]);
  });

  it("give each task its own named units, whole, and take them back at its end", async ({ pool }) => {
    const ids = await pool.batch([{ resources: { gpu: 0.5, cpu: 2 } }, GPU, GPU]);
    const held = await pool.takeAll("a", BOX);
    expect(held.map((task) => task.resources)).toEqual([{ cpu: 2, gpu: ["0"] }, { gpu: ["1"] }]);
    expect((await pool.task(ids[1])).attempts).toMatchObject([{ units: { gpu: ["1"] } }]);
    await pool.finish(held[1].lease);
    expect(await pool.takeAll("a", BOX)).toMatchObject([{ id: ids[2], resources: { gpu: ["1"] } }]);
  });

  it("keep their units under a new leader", async ({ muster, pool }) => {
    const first = await muster.addServer();
    await pool.through(first).batch([GPU, GPU, GPU]);
    await pool.through(first).take("a", BOX);
    await first.stop();
    expect(await pool.takeAll("a", BOX)).toMatchObject([{ resources: { gpu: ["1"] } }]);
  });

  it("are never given twice when a bot changes its list", async ({ pool }) => {
    await pool.fill(4, () => GPU);
    await pool.take("a", BOX);
    const held = await pool.takeAll("a", { resources: { gpu: ["7", "0", 8] } });
    expect(held.map((task) => task.resources.gpu)).toEqual([["7"], ["8"]]);
  });

  it("are kept for a large task", async ({ pool }) => {
    await pool.submit({ resources: { cpu: 8 } });
    const { lease } = await pool.take("a", BOX);
    const [large] = await pool.batch([{ resources: { cpu: 32 } }, { resources: { cpu: 8 } }]);
    expect(await pool.idle("a", BOX)).toBe("reserved");
    expect((await pool.explain(large)).message).toContain("room for its cpu=32");
    await pool.finish(lease);
    expect(idsOf(await pool.takeAll("a", BOX))).toEqual([large]);
  });

  it("go whole to an oversize task in a runAlone pool", async ({ pool }) => {
    await pool.configure({ oversize: "runAlone" });
    await pool.batch([{ resources: { gpu: 3 } }, GPU]);
    expect(await pool.takeAll("a", BOX)).toMatchObject([{ resources: { gpu: ["0", "1"] } }]);
  });

  it.for([
    ["spread", "large"],
    ["pack", "small"],
  ])("decide where a task goes by %s", async ([placement, best], { pool }) => {
    await pool.configure({ placement });
    const polls = {};
    for (const [bot, cpu] of Object.entries({ middling: 16, small: 8, large: 32 }))
      polls[bot] = await pool.park(bot, { capacity: 100, resources: { cpu } });
    const task = { resources: { cpu: 4 } };
    expect((await pool.dryRun(task)).candidates[0]).toMatchObject({
      bot: best,
      resources: { cpu: { used: 0 } },
    });
    const id = await pool.submit(task);
    expect(await polls[best].ids()).toEqual([id]);
  });

  it("are counted for bots, stats and demand", async ({ pool }) => {
    await pool.fill(6, () => ({ resources: { gpu: 1, cpu: 2 } }));
    await pool.takeAll("a", BOX);
    expect((await pool.bot("a")).resources).toEqual({
      cpu: { total: 32, used: 4, units: null },
      gpu: { total: 2, used: 2, units: ["0", "1"] },
    });
    expect((await pool.stats()).resources).toEqual({
      cpu: { total: 32, used: 4, demand: 12 },
      gpu: { total: 2, used: 2, demand: 6 },
    });
    // Six GPUs are three such bots.
    expect(await pool.read("backlog", "bot=a")).toEqual({
      queued: 4,
      running: 2,
      demand: 300,
      resources: { cpu: 12, gpu: 6 },
    });
  });

  it("are named by an explanation when they are short", async ({ pool }) => {
    await pool.fill(2, () => GPU);
    await pool.takeAll("a", BOX);
    await pool.register("b", { capacity: 4, resources: { cpu: 64 } });
    const why = async (resources) => {
      const { reason, message } = await pool.dryRun({ resources });
      return `${reason}: ${message}`;
    };
    expect(await why({ cpu: 1, gpu: 1 })).toMatch(/^bots_busy: .* no room for its gpu=1/);
    expect(await why({ cpu: 65 })).toMatch(/^too_large: It takes cpu=65, .* more than 64/);
    expect(await why({ gpus: 1 })).toMatch(/^too_large: .* did you mean "gpu"\?/);
    expect(await why({ cpu: 64, gpu: 1 })).toMatch(/^too_large: .* all that it takes at once/);
  });

  it("mean the same however they are typed, and nothing at 0", async ({ pool }) => {
    const id = await pool.submit({ idempotencyKey: "k", resources: { " GPU ": 1, cpu: 0, constructor: 2 } });
    const again = pool.send.submit({ idempotencyKey: "k", resources: { constructor: 2, gpu: 1 } });
    expect((await bodyOf(again)).id).toBe(id);
    const plain = await pool.submit({ idempotencyKey: "plain" });
    expect(
      (await bodyOf(pool.send.submit({ idempotencyKey: "plain", resources: {}, preemptible: false }))).id,
    ).toBe(plain);
    expect(idsOf(await pool.takeAll("a", { resources: { Gpu: [0], constructor: 2 } }))).toEqual([id, plain]);
  });

  it("are refused with the cause when they make no sense", async ({ pool }) => {
    const ofTask = (resources) => refusal(pool.send.submit({ resources }), 400, "invalid_request");
    const ofBot = (resources) => refusal(pool.send.poll("a", { resources }), 400, "invalid_request");
    expect(await ofTask({ gpu: ["0"] })).toContain("resources.gpu must be a number");
    expect(await ofTask({ cpu: -1 })).toContain("resources.cpu must be a number from 0");
    expect(await ofTask({ cost: 1 })).toContain("beside resources");
    expect(await ofBot({ gpu: ["0", 0] })).toContain('the unit "0" twice');
    expect(await ofBot({ gpu: ["0,1"] })).toContain("list each unit by itself");
  });
});

describe("among equal bots", () => {
  const LINUX = { dimensions: { os: "linux" } };

  it.for([
    ["a dimension", { dimensions: { os: "linux", gpu: "t4" } }],
    ["a resource", { ...LINUX, resources: { gpu: ["0"] } }],
    ["a value", { dimensions: { os: ["linux", "wine"] } }],
  ])("one that has %s more is used last", async ([, scarce], { pool }) => {
    const [rare, plain] = [await pool.park("rare", scarce), await pool.park("plain", LINUX)];
    expect((await pool.dryRun(LINUX)).candidates.map(({ bot }) => bot)).toEqual(["plain", "rare"]);
    await pool.submit({ ...LINUX, name: "first" });
    await pool.submit({ ...LINUX, name: "second" });
    expect([...namesOf((await plain.reply).tasks), ...namesOf((await rare.reply).tasks)]).toEqual([
      "first",
      "second",
    ]);
  });
});
