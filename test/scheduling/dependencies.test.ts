import { describe, expect } from "vitest";
import { eventually, idsOf, it, namesOf, refusal, times } from "./pool.ts";

const step = (name: string, dependsOn: string[] = [], more = {}) => ({
  name,
  alias: name,
  dependsOn,
  ...more,
});
const DOOMED = "canceled: dependency_failed";

describe("a delay", () => {
  it("blocks a task until it is over", async ({ pool }) => {
    const id = await pool.submit({ delaySecs: 1.5 });
    await pool.advance(1.4);
    expect([await pool.status(id), await pool.idle("a")]).toEqual(["blocked", "no_work"]);
    await pool.advance(0.1);
    await pool.take("a");
  });

  it("and dependencies must both be over", async ({ pool }) => {
    const [, short, long] = await pool.batch([
      step("a"),
      step("b", ["a"], { delaySecs: 5 }),
      step("c", ["a"], { delaySecs: 20 }),
    ]);
    await pool.advance(10);
    expect(await pool.status(short!)).toBe("blocked");
    await pool.run("a");
    expect(await pool.statuses([short!, long!])).toEqual(["queued", "blocked"]);
    await pool.advance(10);
    expect(await pool.status(long!)).toBe("queued");
  });
});

describe("dependencies", () => {
  it("run first, in whatever order the batch lists them, and the bot is told of them", async ({ pool }) => {
    const [, left, right] = await pool.batch([
      step("deploy", ["left", "right"]),
      step("left", ["build"]),
      step("right", ["build"]),
      step("build"),
    ]);
    for (const wave of [["build"], ["left", "right"]]) {
      const tasks = await pool.takeAll("a");
      expect(namesOf(tasks)).toEqual(wave);
      for (const { lease } of tasks) await pool.finish(lease);
    }
    expect((await pool.take("a")).dependencies).toEqual([
      { id: left, alias: "left", state: "succeeded" },
      { id: right, alias: "right", state: "succeeded" },
    ]);
  });

  it("hold a task while one is being retried", async ({ pool }) => {
    const [, id] = await pool.batch([step("build"), step("test", ["build"])]);
    await pool.run("a", "bot_error");
    expect(await pool.status(id!)).toBe("blocked");
  });

  it.for(["fails", "is cancelled", "expires", "is deleted"])(
    "cancel all below one that %s, but for runIf ended",
    async (ending, { pool }) => {
      const [build, ...rest] = await pool.batch([
        step("build", [], { queueTimeoutSecs: 10 }),
        step("test", ["build"]),
        step("deploy", ["test"]),
        step("report", ["build", "deploy"], { runIf: "ended" }),
      ]);
      if (ending === "fails") await pool.run("a", "failed");
      else if (ending === "is cancelled") await pool.cancel(build!);
      else if (ending === "expires") await pool.advance(10);
      else await pool.erase(build!);
      expect(await pool.statuses(rest)).toEqual([DOOMED, DOOMED, "queued"]);
      expect((await pool.take("a")).dependencies[1]).toMatchObject({ alias: "deploy", state: "canceled" });
    },
  );

  it("may have ended before the submit", async ({ pool }) => {
    await pool.fill(2);
    const [good, bad] = [(await pool.run("a")).id, (await pool.run("a", "failed")).id];
    const ids = await pool.batch([
      { dependsOn: [good] },
      { dependsOn: [good, bad] },
      { dependsOn: [bad], runIf: "ended" },
    ]);
    expect(await pool.statuses(ids)).toEqual(["queued", DOOMED, "queued"]);
  });

  it("still count once retention has removed them", async ({ pool }) => {
    await pool.configure({ retentionSecs: 1 });
    const [early, , last] = await pool.batch([step("early"), step("late"), step("last", ["early", "late"])]);
    await pool.run("a");
    await pool.advance(5);
    await pool.run("a");
    const task = await pool.take("a");
    expect([task.id, task.dependencies[0]]).toMatchObject([last, { id: early, state: "succeeded" }]);
  });

  it("that are unknown or circular refuse the whole batch", async ({ pool }) => {
    const gone = await pool.submit();
    await pool.erase(gone);
    const foreign = await pool.submit({ pool: `${pool.name}-other` });
    for (const name of [gone, foreign, "biuld"])
      expect(
        await refusal(pool.send.batch([step("build"), step("test", [name])]), 400, "invalid_request"),
      ).toContain(name);
    await refusal(pool.send.batch([step("a", ["b"]), step("b", ["a"])]), 400, "invalid_request");
    expect(await pool.list("tasks")).toEqual([]);
  });

  it("cascade down a chain of 3,000", async ({ pool }) => {
    const root = await pool.submit();
    let last = root;
    for (let batch = 0; batch < 3; batch++)
      last = (await pool.batch(times(1000, (n) => step(`s${n}`, [n === 0 ? last : `s${n - 1}`])))).at(-1)!;
    await pool.cancel(root);
    await eventually(async () =>
      expect((await pool.stats()).tasks).toMatchObject({ blocked: 0, canceled: 3001 }),
    );
  });

  it("release 10,000 tasks, in their order", async ({ pool }) => {
    const root = await pool.submit();
    const ids = await pool.fill(10_000, () => ({ dependsOn: [root] }));
    await pool.run("a");
    await eventually(async () =>
      expect((await pool.stats()).tasks).toMatchObject({ blocked: 0, queued: 10_000 }),
    );
    expect(idsOf(await pool.takeAll("a", { maxTasks: 100 }))).toEqual(ids.slice(0, 100));
    await pool.cancelAll({ queue: (await pool.task(root)).queue });
  });
});

describe("reuse", () => {
  const request = { reuse: true, dimensions: { os: "*" }, payload: { commit: "abc" } };
  const LINUX = { dimensions: { os: "linux" } };

  it("ends a task with the result of an equal success", async ({ pool }) => {
    const source = await pool.submit(request);
    await pool.finish((await pool.take("a", LINUX)).lease, "succeeded", { url: "build.tar" });
    const [id, next] = await pool.batch([
      { ...request, alias: "build", priority: 1 },
      { dependsOn: ["build"] },
    ]);
    await pool.erase(source);
    expect(await pool.task(id!)).toMatchObject({
      state: "succeeded",
      reason: "reused",
      reusedFrom: source,
      result: { url: "build.tar" },
      attempts: [],
    });
    expect(await pool.status(next!)).toBe("queued");
  });

  it("needs the same needs and payload, and reuse on both sides", async ({ pool }) => {
    await pool.batch([request, { ...request, payload: "plain", reuse: false }]);
    await pool.order(LINUX);
    const changes = [{ payload: { commit: "def" } }, LINUX, { reuse: false }, { payload: "plain" }];
    const ids = await pool.batch(changes.map((change) => ({ ...request, ...change })));
    expect(await pool.statuses(ids)).toEqual(times(4, () => "queued"));
  });

  it("sees no difference in the order of a payload's keys", async ({ pool }) => {
    await pool.submit({ reuse: true, payload: { a: 1, b: 2 } });
    await pool.run("a");
    expect(await pool.status(await pool.submit({ reuse: true, payload: { b: 2, a: 1 } }))).toBe(
      "succeeded: reused",
    );
  });

  it("takes nothing from a failure, or from a task that is gone", async ({ pool }) => {
    await pool.submit(request);
    await pool.run("a", "failed", LINUX);
    const id = await pool.submit(request);
    await pool.run("a", "succeeded", LINUX);
    await pool.erase(id);
    expect(await pool.status(await pool.submit(request))).toBe("queued");
  });

  it("is decided when the task would be queued", async ({ pool }) => {
    const [, id] = await pool.batch([request, { ...request, delaySecs: 5 }]);
    await pool.run("a", "succeeded", LINUX);
    expect(await pool.status(id!)).toBe("blocked");
    await pool.advance(5);
    expect(await pool.status(id!)).toBe("succeeded: reused");
  });
});

describe("running a task again", () => {
  it("makes a new one from its request, without its key, delay or reuse", async ({ pool }) => {
    const kept = { name: "test", tags: { pr: "7" }, payload: [1], priority: 5, cost: 2 };
    const dependsOn = [await pool.submit({ delaySecs: 99 })];
    const old = await pool.submit({ ...kept, idempotencyKey: "k", delaySecs: 60, reuse: true, dependsOn });
    await pool.cancel(old);
    const { id, state } = await pool.retry(old);
    expect(state).toBe("blocked");
    expect(await pool.task(id)).toMatchObject({
      ...kept,
      dependsOn,
      retryOf: old,
      idempotencyKey: null,
      delaySecs: 0,
      reuse: false,
    });
    expect(await pool.status(old)).toBe("canceled: requested");
  });

  it("starts from its own needs, with its fallbacks and preferences", async ({ pool }) => {
    const [own, other] = ["a", "b"].map((letter) => letter.repeat(5000));
    const request = {
      dimensions: { gpu: "*" },
      payload: own,
      prefer: [{ zone: "a" }],
      fallbacks: [{ dimensions: {}, payload: other }],
    };
    const old = await pool.submit(request);
    expect((await pool.run("plain", "failed")).payload).toBe(other);
    await pool.register("gpu", { dimensions: { gpu: "t4" } });
    const { id } = await pool.retry(old);
    const { dimensions, payload, prefer, fallbacks } = await pool.task(old);
    await pool.erase(old);
    expect(await pool.task(id)).toMatchObject({ fallback: 0, dimensions, payload, prefer, fallbacks });
    await pool.advance(300);
    expect((await pool.take("plain")).payload).toBe(other);
  });

  it("is refused until it is final", async ({ pool, muster }) => {
    await refusal(muster.post(`/v1/tasks/${await pool.submit()}/retry`), 409, "wrong_state");
  });

  it("supersedes nothing", async ({ pool }) => {
    const concurrency = { key: "main", supersede: "all" };
    const [old, newer] = [await pool.submit({ concurrency }), await pool.submit({ concurrency })];
    expect((await pool.retry(old, { force: true })).state).toBe("blocked");
    expect(await pool.status(newer)).toBe("queued");
  });

  it("with dependents renews what its failure cancelled, in order", async ({ pool }) => {
    const [, test, deploy, notify, dropped] = await pool.batch([
      step("build"),
      step("test", ["build"]),
      step("deploy", ["build", "test"]),
      step("notify", ["deploy", "test"]),
      step("dropped", ["test"]),
    ]);
    await pool.cancel(dropped!);
    await pool.run("a");
    await pool.run("a", "failed");
    const { dependents } = await pool.retry(test!, { dependents: true });
    expect(dependents).toMatchObject([deploy, notify].map((retryOf) => ({ retryOf, state: "blocked" })));
    expect(await pool.order()).toEqual(["test", "deploy", "notify"]);
  });

  it("does not start a dependent whose other dependency also failed", async ({ pool }) => {
    const [left] = await pool.batch([step("left"), step("right"), step("deploy", ["left", "right"])]);
    await pool.run("a", "failed");
    await pool.run("a", "failed");
    await pool.retry(left!, { dependents: true });
    expect(await pool.order()).toEqual(["left"]);
  });

  it("of each failed shard in turn lets their dependent run once", async ({ pool }) => {
    const [left, right] = await pool.batch([step("left"), step("right"), step("deploy", ["left", "right"])]);
    await pool.run("a", "failed");
    await pool.run("a", "failed");
    await pool.retry(left!, { dependents: true });
    await pool.retry(right!, { dependents: true });
    expect(await pool.order()).toEqual(["left", "right", "deploy"]);
  });
});
