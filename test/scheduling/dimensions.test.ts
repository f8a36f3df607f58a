import { describe, expect } from "vitest";
import { it, namesOf } from "./pool.ts";

const HAS = {
  os: ["linux", "ubuntu-24.04"],
  cores: 16,
  xcode: "15.10",
  arch: "x64",
  docker: true,
  kernel: "6.1.0-18-amd64",
  node: "v20.11.0",
  disk: "512MB",
};

describe("a bot", () => {
  it.for([
    {},
    { os: "linux" },
    { os: ["linux", "ubuntu-24.04"] },
    { os: "macos|linux" },
    { os: "linux", docker: "true", cores: "16" },
    { cores: ">=16" },
    { cores: ">8" },
    { cores: "<=16" },
    { cores: "<100" },
    { cores: [">=8", "<32"] },
    { cores: "<4|>8" },
    { xcode: ">15.2" },
    { kernel: ">=5.4", node: ">=18" },
    { kernel: "<6.2", node: "<v21" },
    { arch: "!arm64" },
    { gpu: "!nvidia" },
    { os: "*" },
    { id: "Builder-1" },
  ])("gets a task that needs %j", async (dimensions, { pool }) => {
    const id = await pool.submit({ dimensions });
    expect(await pool.take("builder-1", { dimensions: HAS })).toMatchObject({ id });
  });

  it.for([
    { os: "macos" },
    { os: "linu" },
    { os: ["linux", "docker"] },
    { os: "macos|windows" },
    { os: "linux", gpu: "nvidia" },
    { cores: ">16" },
    { cores: "<16" },
    { cores: ">=17" },
    { cores: "<=2" },
    { xcode: "<15.2" },
    { kernel: ">6.1" },
    { node: ">=20.12" },
    { disk: ">=100" },
    { os: ">=1" },
    { arch: "!x64" },
    { gpu: "*" },
    { id: "builder-2" },
  ])("does not get a task that needs %j", async (dimensions, { pool }) => {
    await pool.submit({ dimensions });
    expect(await pool.idle("builder-1", { dimensions: HAS })).toBe("no_work");
  });

  it("is matched by what its latest poll says", async ({ pool }) => {
    await pool.register("a", { dimensions: { os: "linux" } });
    await pool.batch([
      { name: "linux", dimensions: { os: "linux" } },
      { name: "macos", dimensions: { os: "macos" } },
    ]);
    expect(namesOf(await pool.takeAll("a", { dimensions: { os: "macos" } }))).toEqual(["macos"]);
    expect((await pool.bot("a")).dimensions).toEqual({ id: ["a"], os: ["macos"] });
  });

  it("gets a task for its name that a look-alike does not", async ({ pool }) => {
    await pool.batch([
      { name: "for b", dimensions: { id: "b" } },
      { name: "not a", dimensions: { id: "!a" } },
      { name: "a or c", dimensions: { id: "a|c" } },
    ]);
    expect(namesOf(await pool.takeAll("a"))).toEqual(["a or c"]);
    expect(namesOf(await pool.takeAll("b"))).toEqual(["for b", "not a"]);
  });

  it("with onlyFor takes only tasks that ask for one of those keys", async ({ pool }) => {
    await pool.batch([
      { name: "plain", dimensions: { os: "linux" } },
      { name: "training", dimensions: { os: "linux", gpu: "*" } },
    ]);
    const gpuBot = { dimensions: { os: "linux", gpu: "a100" }, onlyFor: ["GPU", "tpu"] };
    expect(await pool.order(gpuBot)).toEqual(["training"]);
  });

  it.for(["__proto__", "constructor", "1", "a/b c", "日本", '"%s"'])(
    "may use %s as any name",
    async (name, { pool }) => {
      const named = (value: unknown) => Object.fromEntries([[name, value]]);
      const dimensions = named(name);
      await pool.configure({
        order: "fair",
        costs: named(2),
        weights: named(3),
        groups: named({ dimensions, maxRunning: 1 }),
      });
      const task = { dimensions, tags: dimensions, kind: name, owner: name, concurrency: { key: name } };
      const [first, second] = await pool.batch([task, task]);
      expect(await pool.idle("plain")).toBe("no_work");
      expect(await pool.takeAll(name, { dimensions })).toMatchObject([{ id: first, cost: 2 }]);
      expect((await pool.explain(second!)).message).toContain(`group ${JSON.stringify(name)}`);
      expect((await pool.bot(encodeURIComponent(name))).tasks).toEqual([first]);
      expect(await pool.list("tasks", `tag=${encodeURIComponent(`${name}:${name}`)}`)).toHaveLength(2);
    },
  );

  it("gets nothing from another pool", async ({ pool }) => {
    await pool.submit();
    expect(await pool.idle("a", { pool: `${pool.name}-other` })).toBe("no_work");
  });
});

describe("a number that no bot has", () => {
  it.for([
    ["cores", "8", [">=8"], "did you mean cores>=8?"],
    ["node", "v18.04", [">=18.04"], "did you mean node>=18.04?"],
    ["node", "20.11", ["v20.11.0"], "did you mean node=v20.11.0?"],
    ["cores", "26", [], "(they have 16 and 2)"],
  ] as const)("%s=%s is answered with %j", async ([key, value, nearest, advice], { pool }) => {
    await pool.register("large", { dimensions: HAS });
    await pool.register("small", { dimensions: { cores: 2 } });
    expect(await pool.explain(await pool.submit({ dimensions: { [key]: value } }))).toMatchObject({
      dimensions: [{ nearest }],
      message: expect.stringContaining(advice),
    });
  });
});

describe("a queue", () => {
  it("is the same however its needs are spelt", async ({ pool }) => {
    await pool.submit({ dimensions: { os: "linux", tools: ["caf\u00e9", "git"] } });
    await pool.submit({ dimensions: { Tools: ["GIT", "cafe\u0301", "git"], " OS": ["Linux "] } });
    expect((await pool.stats()).queues).toMatchObject([
      { dimensions: { os: ["linux"], tools: ["caf\u00e9", "git"] }, queued: 2 },
    ]);
    const dimensions = { OS: "Linux ", tools: ["Git", "CAF\u00c9"] };
    expect(await pool.takeAll("a", { dimensions })).toHaveLength(2);
  });

  it("is not shared by needs that differ only in where a separator stands", async ({ pool }) => {
    const needs = [{ a: "b:c" }, { "a:b": "c" }, { a: "b,c" }, { a: ["b", "c"] }];
    await pool.batch(needs.map((dimensions, index) => ({ name: `${index}`, dimensions })));
    expect((await pool.stats()).queueCount).toBe(4);
    for (const [index, dimensions] of [...needs.entries()].reverse())
      expect(await pool.order({ dimensions })).toEqual([`${index}`]);
  });
});
