import { describe, expect } from "vitest";
import { bodyOf, eventually, idsOf, it, type Pool, refusal, times } from "./pool.ts";

const ask = (pool: Pool, path: string) => bodyOf(pool.server.get(`/v1/tasks/${path}`));
const aliasesOf = ({ first }: { first: { alias: string }[] }) => first.map(({ alias }) => alias);
const CHAIN = [
  { alias: "build" },
  { alias: "test", dependsOn: ["build"] },
  { alias: "deploy", dependsOn: ["test"] },
  { alias: "report", dependsOn: ["deploy"], runIf: "ended" },
];

describe("a cancel's preview", () => {
  it("names the dependents that would fall, and changes nothing", async ({ pool, second }) => {
    const [build] = await pool.batch(CHAIN);
    const preview = await ask(second, `${build}/cancel-preview`);
    expect([preview.canceled, preview.dependents].map(aliasesOf)).toEqual([["build"], ["test", "deploy"]]);
    await pool.take("a");
    expect(aliasesOf((await ask(pool, `${build}/cancel-preview`)).stopped)).toEqual(["build"]);
    expect((await pool.stats()).tasks).toMatchObject({ running: 1, blocked: 3 });
  });

  it("of a queue counts each task once, as the cancel then does", async ({ pool }) => {
    await pool.submit();
    await pool.take("a");
    const [root] = await pool.batch([{ alias: "root" }, { dependsOn: ["root"] }]);
    await pool.fill(600, () => ({ dependsOn: [root], dimensions: { os: "mac" } }));
    const { queue } = await pool.task(root!);
    const preview = await ask(pool, `cancel-preview?queue=${queue}`);
    expect(preview).toMatchObject({ canceled: { count: 2 }, dependents: { count: 600 }, leftRunning: 1 });
    expect(preview.dependents.first).toHaveLength(10);
    expect(await pool.cancelAll({ queue })).toEqual({ canceled: 2, dependents: 600, stillRunning: 1 });
    await eventually(async () => expect((await pool.stats()).tasks.canceled).toBe(602));
  });

  it("needs a filter, like the cancel", async ({ pool }) => {
    const sent = pool.server.get(pool.inPool("/v1/tasks/cancel-preview"));
    expect(await refusal(sent, 400, "invalid_request")).toContain("must say what to cancel");
  });
});

it("a removal's preview tells last attempts from the others", async ({ pool }) => {
  await pool.batch([...CHAIN.with(0, { alias: "build", maxAttempts: 1 } as never), { alias: "lint" }]);
  await pool.takeAll("a");
  const { retried, ended, dependents } = await pool.read("bots/a/remove-preview");
  expect([retried, ended, dependents].map(aliasesOf)).toEqual([["lint"], ["build"], ["test", "deploy"]]);
});

describe("a retry's preview", () => {
  it("points to the failed step, names what would run, and then points to the retry", async ({ pool }) => {
    const [build, , deploy] = await pool.batch(CHAIN);
    await pool.run("a", "failed");
    expect(await ask(pool, `${deploy}/retry-preview`)).toMatchObject({
      renewed: { count: 0 },
      refusal: { cause: { id: build, state: "failed" }, canForce: false },
    });
    const preview = await ask(pool, `${build}/retry-preview?dependents`);
    const { id, dependents } = await pool.retry(build!, { dependents: true });
    expect(aliasesOf(preview.renewed)).toEqual(["build", "test", "deploy", "report"]);
    expect(preview).toMatchObject({
      renewed: { count: dependents.length + 1 },
      refusal: null,
      isWhole: true,
    });
    expect(await ask(pool, `${build}/retry-preview?dependents`)).toMatchObject({
      retriedAs: { id },
      renewed: { count: 0 },
    });
  });

  it("says what force would undo", async ({ pool }) => {
    const concurrency = { key: "prod", supersede: "waiting" };
    await pool.submit({ concurrency });
    await pool.take("a");
    const [older, newer] = [await pool.submit({ concurrency }), await pool.submit({ concurrency })];
    expect(await ask(pool, `${older}/retry-preview`)).toMatchObject({
      renewed: { count: 1 },
      refusal: { cause: { id: newer }, canForce: true },
    });
  });

  it("stops counting at 2,000, as a pipeline does at 1,000", async ({ pool }) => {
    const root = await pool.submit();
    await pool.fill(2100, () => ({ dependsOn: [root] }));
    await pool.run("a", "failed");
    await eventually(async () => expect((await pool.stats()).tasks.blocked).toBe(0));
    expect((await ask(pool, `${root}/retry-preview?dependents`)).isWhole).toBe(false);
    const { steps, isWhole } = await ask(pool, `${root}/pipeline`);
    expect([steps.length, isWhole]).toEqual([1000, false]);
  });
});

describe("a pipeline", () => {
  it("has each step's latest version, and what a failure canceled", async ({ pool, second }) => {
    await pool.submit({ name: "unrelated", dimensions: { os: "none" } });
    const ids = await pool.batch(CHAIN);
    await pool.run("a");
    await pool.run("a", "failed");
    const { id } = await pool.retry(ids[1]!);
    for (const asked of [...ids, id]) {
      expect((await ask(second, `${asked}/pipeline`)).steps).toMatchObject([
        { id: ids[0], state: "succeeded", version: 1, dependsOn: [] },
        { id, alias: "test", state: "queued", version: 2, dependsOn: [ids[0]] },
        { id: ids[2], state: "canceled", dependsOn: [id], canceledBy: id },
        { id: ids[3], state: "queued", canceledBy: null },
      ]);
    }
  });

  it("takes in all of a batch that has a key, or that spans pages, and later dependents", async ({
    pool,
  }) => {
    const tasks = [{ pool: pool.name }, { pool: pool.name }];
    const keyed = pool.server.post("/v1/tasks/batch", { tasks }, { headers: { "idempotency-key": "k" } });
    const pair = idsOf((await bodyOf(keyed, 201)).tasks);
    const wide = await pool.batch([
      { alias: "root", priority: 1 },
      ...times(700, () => ({ dependsOn: ["root"] })),
    ]);
    await pool.run("a");
    await pool.advance(1);
    const later = await pool.submit({ dependsOn: [pair[1]] });
    expect(idsOf((await ask(pool, `${pair[0]}/pipeline`)).steps)).toEqual([...pair, later]);
    for (const asked of [wide[0], wide.at(-1)])
      expect(idsOf((await ask(pool, `${asked}/pipeline`)).steps)).toEqual(wide);
  });
});
