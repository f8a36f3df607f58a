import { describe, expect } from "vitest";
import { bodyOf, idsOf, it, refusal, times } from "./pool.ts";

describe("a task", () => {
  it("reads back with its defaults", async ({ pool, muster }) => {
    const { status, headers, body } = await pool.send.submit();
    expect({ status, state: body.state }).toEqual({ status: 201, state: "queued" });
    expect(await bodyOf(muster.get(headers.location!))).toMatchObject({
      id: body.id,
      pool: pool.name,
      state: "queued",
      reason: null,
      dimensions: {},
      payload: null,
      priority: 100,
      front: false,
      queueTimeoutSecs: 86_400,
      timeoutSecs: 21_600,
      maxAttempts: 3,
      retryDelaySecs: 0,
      waitForBot: true,
      cost: 1,
      runsOn: "execution",
      fallback: 0,
      result: null,
      createdAt: pool.timeIn(0),
      endedAt: null,
      attempts: [],
    });
  });

  it("goes from queued through running to succeeded", async ({ pool }) => {
    const request = { name: "build", tags: { pr: "7" }, payload: { command: "make" }, cost: 1.5 };
    const id = await pool.submit({ ...request, dimensions: { os: "linux" }, timeoutSecs: 60 });
    await pool.advance(2);
    const reply = await pool.poll("a", { dimensions: { os: "linux" } });
    expect(reply).toMatchObject({ finished: [], idle: null });
    expect(reply.tasks).toMatchObject([
      { ...request, id, attempt: 1, leaseSecs: 300, timeoutSecs: 60, dimensions: { os: ["linux"] } },
    ]);
    expect(await pool.status(id)).toBe("running");
    await pool.advance(3);
    const { lease } = reply.tasks[0];
    expect(await pool.finish(lease, "succeeded", { exitCode: 0 })).toEqual({ id, state: "succeeded" });
    const task = await pool.task(id);
    expect(task).toMatchObject({
      ...request,
      result: { exitCode: 0 },
      createdAt: pool.timeIn(-5),
      endedAt: pool.timeIn(0),
      attempts: [{ bot: "a", startedAt: pool.timeIn(-3), endedAt: pool.timeIn(0), outcome: "succeeded" }],
    });
    expect(JSON.stringify(task)).not.toContain(lease);
  });

  it("gives the bot the very same payload, through a retry", async ({ pool, muster }) => {
    const payload = '{"list":[],"map":{},"nothing":null,"big":9007199254740993,"text":"\\u0000é😀"}';
    await bodyOf(muster.post("/v1/tasks", `{"pool":"${pool.name}","payload":${payload}}`), 201);
    for (const attempt of [1, 2]) {
      const { text, body } = await pool.send.poll("a");
      expect(text).toContain(payload);
      expect(body.tasks[0].attempt).toBe(attempt);
      await pool.finish(body.tasks[0].lease, "bot_error");
    }
  });

  it.for([[[]], [{}], [""], [0], [false]])(
    "keeps %j as a payload and a result",
    async ([value], { pool }) => {
      const id = await pool.submit({ payload: value });
      const { lease, payload } = await pool.take("a");
      await pool.finish(lease, "succeeded", value);
      expect([payload, (await pool.task(id)).result]).toEqual([value, value]);
    },
  );

  it("is awaited until it is final, from any server", async ({ pool, second, muster }) => {
    const id = await pool.submit();
    const waits = [muster, second.server].map((server) => bodyOf(server.get(`/v1/tasks/${id}?waitSecs=200`)));
    await pool.run("a", "bot_error");
    await pool.run("a", "failed");
    expect(await Promise.all(waits)).toMatchObject([{ state: "failed" }, { state: "failed" }]);
    expect(await bodyOf(muster.get(`/v1/tasks/${id}?waitSecs=200`))).toMatchObject({ state: "failed" });
  });

  it("is shown as it stands when the wait runs out", async ({ pool, muster }) => {
    const id = await pool.submit();
    expect(await bodyOf(muster.get(`/v1/tasks/${id}?waitSecs=0.05`))).toMatchObject({ state: "queued" });
  });
});

describe("a pool at maxWaiting", () => {
  it("refuses tasks, and a batch whole, until there is room", async ({ pool }) => {
    await pool.configure({ maxWaiting: 3 });
    await pool.batch([{}, { delaySecs: 60 }]);
    await refusal(pool.send.batch([{}, {}]), 429, "pool_full");
    await pool.submit();
    const { status, headers } = await pool.send.submit();
    expect([status, Number(headers["retry-after"]) > 0]).toEqual([429, true]);
    expect((await pool.stats()).tasks).toMatchObject({ blocked: 1, queued: 2 });
    await pool.take("a");
    await pool.submit();
  });

  it("still answers a repeat", async ({ pool }) => {
    await pool.configure({ maxWaiting: 1 });
    const id = await pool.submit({ idempotencyKey: "k" });
    expect(await bodyOf(pool.send.submit({ idempotencyKey: "k" }))).toMatchObject({ id });
  });
});

describe("an idempotency key", () => {
  const request = { idempotencyKey: "build-7", payload: { commit: "abc" } };

  it("answers the same request with the first task, as it now stands", async ({ pool, second }) => {
    const id = await pool.submit(request);
    await pool.run("a");
    expect(await bodyOf(second.send.submit(request))).toMatchObject({ id, state: "succeeded" });
    expect(await pool.list("tasks")).toHaveLength(1);
  });

  it("makes one task of repeats that race", async ({ pool, second }) => {
    const replies = await Promise.all(times(20, (index) => (index % 2 ? pool : second).send.submit(request)));
    expect(new Set(replies.map((reply) => reply.body.id)).size).toBe(1);
    expect(replies.filter((reply) => reply.status === 201)).toHaveLength(1);
  });

  it.for([{ payload: { commit: "def" } }, { priority: 1 }, { tags: { a: "b" } }, { dimensions: { a: "b" } }])(
    "refuses a request that differs in %j",
    async (change, { pool }) => {
      await pool.submit(request);
      expect(
        await refusal(pool.send.submit({ ...request, ...change }), 409, "idempotency_conflict"),
      ).toContain("build-7");
    },
  );

  it("sees no difference in spelling or the order of fields", async ({ pool }) => {
    const id = await pool.submit({ ...request, dimensions: { os: "linux" }, tags: { a: "1", b: "2" } });
    const again = { tags: { b: "2", a: "1" }, dimensions: { OS: ["Linux"] }, priority: 100, ...request };
    expect(await bodyOf(pool.send.submit(again))).toMatchObject({ id });
  });

  it("sees no difference in a payload's spacing or the order of its keys", async ({ pool, muster }) => {
    const id = await pool.submit({ idempotencyKey: "k", payload: { a: 1, b: { c: 2, d: 3 } } });
    const again = `{"pool": "${pool.name}", "idempotencyKey": "k", "payload": {"b": {"d": 3, "c": 2}, "a": 1}}`;
    expect(await bodyOf(muster.post("/v1/tasks", again))).toMatchObject({ id });
  });

  it("belongs to its pool", async ({ pool }) => {
    expect(await pool.submit(request)).not.toBe(
      await pool.submit({ ...request, pool: `${pool.name}-other` }),
    );
  });

  it("is free again once its task is gone", async ({ pool }) => {
    const id = await pool.submit(request);
    await pool.erase(id);
    expect(await pool.submit(request)).not.toBe(id);
  });

  it("as a header covers a task or a whole batch", async ({ pool, muster }) => {
    const keyed = (path: string, body: unknown) =>
      muster.post(path, body, { headers: { "idempotency-key": path } });
    const task = { pool: pool.name };
    const { id } = await bodyOf(keyed("/v1/tasks", task), 201);
    expect(await bodyOf(keyed("/v1/tasks", task))).toMatchObject({ id });
    const first = await bodyOf(keyed("/v1/tasks/batch", { tasks: [task, task] }), 201);
    const again = await bodyOf(keyed("/v1/tasks/batch", { tasks: [task, task] }));
    expect(idsOf(again.tasks)).toEqual(idsOf(first.tasks));
    await refusal(keyed("/v1/tasks/batch", { tasks: [task] }), 409, "idempotency_conflict");
    expect((await pool.stats()).tasks.queued).toBe(3);
  });

  it("in a batch makes only the new tasks, or none if one conflicts", async ({ pool }) => {
    const id = await pool.submit(request);
    await refusal(pool.send.batch([{}, { ...request, priority: 1 }]), 409, "idempotency_conflict");
    expect(await pool.batch([{}, request])).toEqual([expect.any(String), id]);
    expect((await pool.stats()).tasks.queued).toBe(2);
  });
});

describe("a queue timeout", () => {
  it("expires a task that no bot took", async ({ pool }) => {
    const id = await pool.submit({ queueTimeoutSecs: 10 });
    await pool.advance(9.9);
    expect(await pool.status(id)).toBe("queued");
    await pool.advance(0.1);
    expect(await pool.status(id)).toBe("expired: queue_timeout");
  });

  it("keeps an overdue task from a poll that comes before the timer", async ({ pool, muster }) => {
    const [, patient] = await pool.batch([{ queueTimeoutSecs: 10 }, {}]);
    muster.clock.nowMs += 10_001;
    expect(await pool.take("a")).toMatchObject({ id: patient });
  });

  it("does not run while the task is blocked or running, and restarts on a retry", async ({ pool }) => {
    const id = await pool.submit({ queueTimeoutSecs: 10, delaySecs: 20 });
    await pool.advance(20);
    await pool.advance(9);
    const { lease } = await pool.take("a");
    await pool.advance(30);
    await pool.finish(lease, "bot_error");
    await pool.advance(9);
    expect(await pool.status(id)).toBe("queued");
    await pool.advance(1);
    expect(await pool.status(id)).toBe("expired: queue_timeout");
  });
});

describe("retention", () => {
  it("removes final tasks after retentionSecs, and keeps the totals", async ({ pool, muster }) => {
    await pool.configure({ retentionSecs: 60 });
    const [ended, waiting] = await pool.batch([{ tags: { pr: "1" }, idempotencyKey: "k" }, {}]);
    await pool.advance(30);
    await pool.run("a");
    await pool.advance(59);
    expect(await pool.status(ended!)).toBe("succeeded");
    await pool.advance(2);
    await refusal(muster.get(`/v1/tasks/${ended}`), 404, "not_found");
    expect(idsOf(await pool.list("tasks"))).toEqual([waiting]);
    expect(await pool.list("tasks", "tag=pr:1")).toEqual([]);
    expect((await pool.stats()).tasks.succeeded).toBe(1);
    await pool.submit({ idempotencyKey: "k" });
  });

  it("keeps the latest retentionTasks, and all of the last ten minutes", async ({ pool }) => {
    await pool.configure({ retentionTasks: 2 });
    const ids = await pool.fill(5);
    await pool.order();
    await pool.advance(599);
    expect(await pool.list("tasks")).toHaveLength(5);
    await pool.advance(2);
    expect(idsOf(await pool.list("tasks"))).toEqual([ids[4], ids[3]]);
  });
});
