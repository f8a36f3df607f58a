import { describe, expect } from "vitest";
import { bodyOf, eventually, it, type Pool, refusal } from "./pool.ts";

const sendRetry = (pool: Pool, id: string, fields = {}) => pool.server.post(`/v1/tasks/${id}/retry`, fields);
const step = (name: string, dependsOn: string[] = [], more = {}) => ({
  name,
  alias: name,
  dependsOn,
  ...more,
});
const becomes = (pool: Pool, id: string, status: string) =>
  eventually(async () => expect(await pool.status(id)).toBe(status));

/** Two shards that have failed, the deploy that this canceled, and a report that has failed too. */
async function redPipeline(pool: Pool) {
  const [a, b, deploy, report] = await pool.batch([
    step("a"),
    step("b"),
    step("deploy", ["a", "b"]),
    step("report", ["a", "b", "deploy"], { runIf: "ended" }),
  ]);
  for (const name of ["a", "b", "report"]) expect((await pool.run("bot", "failed")).name).toBe(name);
  return { a: a!, b: b!, deploy: deploy!, report: report! };
}

describe("a retry", () => {
  it("of a deploy whose tests failed is refused with the failed step, even by force", async ({ pool }) => {
    const [tests, , deploy] = await pool.batch([
      step("tests"),
      step("pack", ["tests"]),
      step("deploy", ["pack"]),
    ]);
    await pool.run("bot", "failed");
    await becomes(pool, deploy!, "canceled: dependency_failed");
    for (const fields of [{}, { dependents: true }, { force: true }])
      expect(await refusal(sendRetry(pool, deploy!, fields), 409, "wrong_state")).toContain(
        `${tests} ("tests")`,
      );
    expect(await pool.order()).toEqual([]);
  });

  it("of a deploy waits for the retry of its tests, and falls with it", async ({ pool }) => {
    const [tests, deploy] = await pool.batch([step("tests"), step("deploy", ["tests"])]);
    await pool.run("bot", "failed");
    const newTests = await pool.retry(tests!);
    const newDeploy = await pool.retry(deploy!);
    expect(await pool.task(newDeploy.id)).toMatchObject({ state: "blocked", dependsOn: [newTests.id] });
    await pool.run("bot", "failed");
    await becomes(pool, newDeploy.id, "canceled: dependency_failed");
  });

  it("is made once, however often and wherever it is asked for", async ({ pool, second }) => {
    const [tests] = await pool.batch([step("tests"), step("deploy", ["tests"])]);
    await pool.run("bot", "failed");
    const replies = await Promise.all(
      [pool, second, pool].map((each) => sendRetry(each, tests!, { dependents: true })),
    );
    expect(replies.map(({ status }) => status).sort()).toEqual([200, 200, 201]);
    for (const { body } of replies) expect(body).toEqual(replies[0]!.body);
    const { id, dependents } = replies[0]!.body;
    expect((await pool.task(tests!)).retriedAs).toBe(id);
    expect(await pool.order()).toEqual(["tests", "deploy"]);
    expect(await bodyOf(sendRetry(pool, tests!, { dependents: true }))).toMatchObject({
      id,
      state: "succeeded",
      dependents: [{ id: dependents[0].id }],
    });
    expect(await pool.order()).toEqual([]);
  });

  it("is what a new task gets when it depends on the old one", async ({ pool }) => {
    const tests = await pool.submit({ name: "tests" });
    await pool.run("bot", "failed");
    const { id } = await pool.retry(tests);
    const deploy = await pool.submit({ name: "deploy", dependsOn: [tests] });
    expect((await pool.task(deploy)).dependsOn).toEqual([id]);
    expect(await pool.order()).toEqual(["tests", "deploy"]);
  });
});

describe("two failed shards", () => {
  it("retried together give one deploy and one report", async ({ pool }) => {
    const { a, b, deploy } = await redPipeline(pool);
    const first = await pool.retry(a, { dependents: true });
    expect(first.skipped).toEqual([{ id: deploy, failed: b }]);
    expect((await pool.retry(b, { dependents: true })).skipped).toEqual([]);
    expect(await pool.order()).toEqual(["a", "b", "deploy", "report"]);
    expect(await pool.status(first.dependents[0].id)).toBe("canceled: superseded");
  });

  it("retried at the same moment do too", async ({ pool, second }) => {
    const { a, b } = await redPipeline(pool);
    await Promise.all([pool.retry(a, { dependents: true }), second.retry(b, { dependents: true })]);
    expect((await pool.order()).sort()).toEqual(["a", "b", "deploy", "report"]);
  });

  it("retried in turn give one deploy, and a report after each", async ({ pool }) => {
    const { a, b } = await redPipeline(pool);
    await pool.retry(a, { dependents: true });
    expect(await pool.order()).toEqual(["a", "report"]);
    await pool.retry(b, { dependents: true });
    expect(await pool.order()).toEqual(["b", "deploy", "report"]);
    const latest = (await pool.list("tasks")).filter((task) => !task.retriedAs);
    expect(latest.map((task) => task.state)).toEqual(Array(4).fill("succeeded"));
  });

  it("give one deploy when one is retried before the other fails", async ({ pool }) => {
    const [a, b] = await pool.batch([step("a"), step("b"), step("deploy", ["a", "b"])]);
    await pool.run("bot", "failed");
    const slow = await pool.take("slow");
    await pool.retry(a!, { dependents: true });
    await pool.finish(slow.lease, "failed");
    await pool.retry(b!, { dependents: true });
    expect(await pool.order()).toEqual(["a", "b", "deploy"]);
  });
});

describe("a step that may fail", () => {
  it("cancels nothing by failing or expiring, but does by being canceled", async ({ pool }) => {
    const may = { allowFailure: true };
    const [, , stopped, , never] = await pool.batch([
      step("fails", [], may),
      step("expires", [], { ...may, dimensions: { os: "none" }, queueTimeoutSecs: 5 }),
      step("stopped", [], may),
      step("deploy", ["fails", "expires"]),
      step("never", ["stopped"]),
    ]);
    await pool.cancel(stopped!);
    await pool.run("bot", "failed");
    await pool.advance(6);
    expect(await pool.order()).toEqual(["deploy"]);
    expect(await pool.status(never!)).toBe("canceled: dependency_failed");
  });

  it("renews the report on it when it is retried", async ({ pool }) => {
    const [lint] = await pool.batch([
      step("lint", [], { allowFailure: true }),
      step("deploy", ["lint"]),
      step("report", ["lint"], { runIf: "ended" }),
    ]);
    await pool.run("bot", "failed");
    expect(await pool.order()).toEqual(["deploy", "report"]);
    await pool.retry(lint!, { dependents: true });
    expect(await pool.order()).toEqual(["lint", "report"]);
  });
});

describe("under a concurrency key", () => {
  const commit = (pool: Pool, name: string, supersede: string) =>
    pool.batch([
      step(`build ${name}`),
      step(`deploy ${name}`, [`build ${name}`], { concurrency: { key: "prod", supersede } }),
    ]);

  it.for(["waiting", "all"])("that supersedes %s, an old commit needs force", async (supersede, { pool }) => {
    const [oldBuild] = await commit(pool, "old", supersede);
    await pool.run("bot", "failed");
    const [, newDeploy] = await commit(pool, "new", supersede);
    const refused = () => refusal(sendRetry(pool, oldBuild!, { dependents: true }), 409, "wrong_state");
    expect(await refused()).toContain(newDeploy);
    expect(await pool.order()).toEqual(["build new", "deploy new"]);
    expect(await refused()).toMatch(new RegExp(`${newDeploy} has superseded.*force`));
    expect(await pool.order()).toEqual([]);
    await pool.retry(oldBuild!, { dependents: true, force: true });
    expect(await pool.order()).toEqual(["build old", "deploy old"]);
    await pool.retry(newDeploy!);
    expect(await pool.order()).toEqual(["deploy new"]);
  });

  it("migrations run in the order of their batches, even if the newer build ends first", async ({ pool }) => {
    await commit(pool, "old", "none");
    await commit(pool, "new", "none");
    const oldBuild = await pool.take("slow");
    expect(await pool.order()).toEqual(["build new"]);
    await pool.finish(oldBuild.lease);
    expect(await pool.order()).toEqual(["deploy old", "deploy new"]);
  });

  it("a newer commit lets the running deploy finish, and skips those between", async ({ pool }) => {
    await commit(pool, "1", "waiting");
    await pool.run("bot");
    const deploy = await pool.take("deployer");
    await commit(pool, "2", "waiting");
    await commit(pool, "3", "waiting");
    expect(await pool.order()).toEqual(["build 2", "build 3"]);
    expect(await pool.heartbeat(deploy.lease)).toBeFalsy();
    await pool.finish(deploy.lease);
    expect(await pool.order()).toEqual(["deploy 3"]);
  });
});
