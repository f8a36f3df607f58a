import { expect, test } from "vitest";
import type { TaskInput } from "../../src/client/index.ts";
import { useFarm } from "./farm.ts";

const newFarm = useFarm();
const lines = (text: string) => text.trimEnd().split("\n");

/** A farm on which the test plays the bot. */
function setUp() {
  const farm = newFarm();
  const { client, pool, start } = farm;
  const take = async (bot = "bot") => (await client.poll({ pool, bot, waitSecs: 20 })).tasks[0]!;
  async function run(name: string, outcome: "succeeded" | "failed" = "succeeded") {
    const task = await take();
    expect(task.name).toBe(name);
    await client.finish(task.lease, { outcome });
  }
  async function batch(steps: Record<string, TaskInput>) {
    const tasks = Object.entries(steps).map(([name, task]) => ({
      pool,
      name,
      alias: name,
      tags: { run: "1" },
      ...task,
    }));
    return (await client.submitBatch(tasks)).tasks.map(({ id }) => id);
  }
  async function redPipeline() {
    const report = { dependsOn: ["a", "b", "deploy"], runIf: "ended" } as const;
    const ids = await batch({ a: {}, b: {}, deploy: { dependsOn: ["a", "b"] }, report });
    for (const name of ["a", "b", "report"]) await run(name, "failed");
    return ids as [string, string, string, string];
  }
  /** As `muster retry … | muster wait`, with the steps that are then to run. */
  async function retryAndWait(args: string[], names: string[]) {
    const retried = await farm.muster("retry", ...args);
    const waiting = start(["wait"], { input: retried.stdout });
    for (const name of names) await run(name);
    return { retried, waited: await waiting.ended };
  }
  const deploys = async () =>
    (await client.listTasks({ pool })).items
      .filter(({ name }) => name === "deploy")
      .map(({ state }) => state);
  return { ...farm, take, run, batch, redPipeline, retryAndWait, deploys };
}

test("two shards retried together give one deploy, and every way to wait gives 0", async () => {
  const { redPipeline, retryAndWait, deploys, muster, json } = setUp();
  const ids = await redPipeline();
  expect((await muster("wait", "--tag", "run=1")).code).toBe(1);
  const { retried, waited } = await retryAndWait(
    ["--dependents", ids[0], ids[1]],
    ["a", "b", "deploy", "report"],
  );
  expect(retried).toMatchObject({ code: 0, stderr: "" });
  expect(waited).toMatchObject({ code: 0, stderr: expect.stringContaining("4 tasks ended: 4 succeeded") });
  expect(lines(waited.stdout)).toHaveLength(4);
  expect(await deploys()).toEqual(["succeeded", "canceled"]);
  expect((await muster("wait", ...ids)).code).toBe(0);
  expect(await json("wait", "--tag", "run=1")).toMatchObject(Array(4).fill({ state: "succeeded" }));
});

test("in turn they give one deploy too, and the first says what it skipped", async () => {
  const { redPipeline, retryAndWait, deploys, muster } = setUp();
  const [a, b, deploy] = await redPipeline();
  const first = await retryAndWait(["--dependents", a], ["a", "report"]);
  expect(first.retried.stderr).toBe(
    `muster: Skipped ${deploy}, which also needs ${b}: muster retry --dependents ${b}\n`,
  );
  expect(first.waited.code).toBe(0);
  expect((await muster("wait", "--tag", "run=1")).code).toBe(1);
  expect((await retryAndWait(["--dependents", b], ["b", "deploy", "report"])).waited.code).toBe(0);
  expect(await deploys()).toEqual(["succeeded", "canceled"]);
  expect((await muster("wait", "--tag", "run=1")).code).toBe(0);
});

test("a refusal names the failed step, and fails a wait down the pipe", async () => {
  const { redPipeline, retryAndWait } = setUp();
  const [a, b, deploy] = await redPipeline();
  const { retried, waited } = await retryAndWait([deploy, a], []);
  expect(retried).toMatchObject({ code: 1, stdout: "" });
  expect(retried.stderr).toMatch(
    new RegExp(`${deploy}: .*${b} \\("b"\\).*with --dependents.*\n.*${a} is retried as`),
  );
  expect(waited.code).toBe(1);
  expect((await retryAndWait([deploy, a, b], ["a", "b", "deploy"])).waited.code).toBe(0);
});

test("a repeat prints the same id, and says which to retry next", async () => {
  const { batch, run, muster } = setUp();
  const [id] = await batch({ deploy: {} });
  await run("deploy", "failed");
  const { stdout } = await muster("retry", id!);
  await run("deploy", "failed");
  const next = stdout.trim();
  expect(await muster("retry", id!)).toEqual({
    code: 0,
    stdout,
    stderr: `muster: ${id} was already retried as ${next} (failed). To run it once more, retry ${next}.\n`,
  });
  expect((await muster("tasks", id!)).stdout).toMatch(new RegExp(`^retried as +${next}$`, "m"));
});

test("an old commit is deployed again only with --force", async () => {
  const { batch, run, muster, retryAndWait } = setUp();
  const steps = {
    build: {},
    deploy: { dependsOn: ["build"], concurrency: { key: "prod", supersede: "waiting" } },
  };
  const [old] = await batch(steps);
  await run("build", "failed");
  await batch(steps);
  for (const name of ["build", "deploy"]) await run(name);
  const refused = await muster("retry", "--dependents", old!);
  expect(refused).toEqual({ code: 1, stdout: "", stderr: expect.stringContaining("with --force") });
  expect((await retryAndWait(["--dependents", "--force", old!], ["build", "deploy"])).waited.code).toBe(0);
});

test("a wait that is under way heeds the retry of a step that it saw fail", async () => {
  const { batch, take, run, start, client } = setUp();
  const [, flaky] = await batch({ slow: {}, flaky: {} });
  const slow = await take("other");
  await run("flaky", "failed");
  const waiting = start(["wait", "--tag", "run=1"]);
  await waiting.prints("flaky  failed");
  await client.retryTask(flaky!);
  await client.finish(slow.lease, { outcome: "succeeded" });
  await run("flaky");
  expect(await waiting.ended).toMatchObject({ code: 0, stderr: expect.stringContaining("2 succeeded") });
});

test("an allowed failure is shown and passes, but its cancel does not", async () => {
  const { batch, run, muster, client } = setUp();
  const [lint, stopped] = await batch({ lint: { allowFailure: true }, stopped: { allowFailure: true } });
  await run("lint", "failed");
  await client.cancelTask(stopped!);
  expect(await muster("wait", lint!)).toMatchObject({ code: 0, stdout: `${lint}  lint  failed (allowed)\n` });
  expect((await muster("wait", stopped!)).code).toBe(1);
});

test.each(["run", "logs"])("%s starts the output again after a release, and says so", async (command) => {
  const { start, submit, take, client } = setUp();
  const follower = start(command === "run" ? ["run", "--", "make"] : ["logs", "-f", await submit()]);
  const first = await take("first");
  await client.appendOutput(first.lease, Buffer.from("first\n"));
  await follower.prints("first\n");
  await client.release(first.lease);
  const second = await take("second");
  await client.appendOutput(second.lease, Buffer.from("the second bot's start\n"));
  await client.finish(second.lease, { outcome: "succeeded" });
  const { code, stdout } = await follower.ended;
  expect(stdout).toMatch(/^first\n\n\[muster: .*starts again\]\nthe second bot's start\n$/);
  expect(code).toBe(0);
});

test("stranded tasks are counted, listed and canceled, and a removed bot's drain stays", async () => {
  const { client, pool, batch, muster, json } = setUp();
  await client.poll({ pool, bot: "small", capacity: 4, maxTasks: 0, waitSecs: 0 });
  const [oversize] = await batch({ oversize: { cost: 64 }, fits: {} });
  expect((await muster("stats")).stdout).toMatch(/STRANDED[^]*\(1 stranded\)/);
  expect(await json("tasks", "--stranded")).toMatchObject([{ id: oversize }]);
  expect((await muster("cancel", "--stranded")).stdout).toBe("Canceled 1 task.\n");
  await client.drainBot("small", { pool });
  expect(await muster("bots", "small", "--remove")).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("drain stays"),
  });
});
