import { createInterface } from "node:readline";
import { request } from "undici";
import { describe, expect } from "vitest";
import { it, type Pool } from "./pool.ts";

/** Opens an event stream; the function that it returns reads so many events. */
async function follow(pool: Pool, query = "", lastId?: string) {
  const { url, token } = pool.server;
  const headers = { authorization: `Bearer ${token}`, "last-event-id": lastId };
  const { statusCode, body } = await request(url + pool.inPool("/v1/events", query), {
    headers,
    signal: pool.signal,
  });
  expect(statusCode).toBe(200);
  const reader = createInterface({ input: body }).on("error", () => {});
  const lines = reader[Symbol.asyncIterator]();
  return async (count: number) => {
    const events = [];
    const fields: Record<string, string> = {};
    while (events.length < count) {
      const [, name, value] = /^(\w*):? ?(.*)/.exec((await lines.next()).value)!;
      fields[name!] = value!;
      if (name === "data") events.push({ event: fields.event, id: fields.id, ...JSON.parse(value!) });
    }
    return events;
  };
}

const statesOf = (events: { state: string }[]) => events.map(({ state }) => state);

describe("events", () => {
  it("tell each change of state from now on, without the payload, on any server", async ({
    pool,
    second,
  }) => {
    await pool.cancel(await pool.submit());
    const next = await follow(second);
    const task = await pool.submit({
      name: "build",
      tags: { pr: "7" },
      payload: "secret",
      delaySecs: 1,
      maxAttempts: 2,
    });
    await pool.advance(1);
    await pool.run("a", "bot_error");
    await pool.run("b", "bot_error");
    const events = await next(6);
    expect(statesOf(events)).toEqual(["blocked", "queued", "running", "queued", "running", "failed"]);
    expect(events[2]).toMatchObject({ attempt: 1, bot: "a", reason: null });
    expect(events[5]).toEqual({
      event: "task",
      id: expect.any(String),
      task,
      state: "failed",
      reason: "bot_error",
      at: pool.timeIn(0),
      name: "build",
      tags: { pr: "7" },
      attempt: 2,
      bot: "b",
    });
  });

  it("start with the first task of a pool that does not exist yet", async ({ pool }) => {
    const next = await follow(pool);
    const task = await pool.submit();
    expect(await next(1)).toMatchObject([{ task, state: "queued" }]);
  });

  it("are filtered by tag or by task, to the end of one that is deleted", async ({ pool }) => {
    const [other, tagged] = await pool.batch([{ tags: { pr: "8" } }, { tags: { pr: "7" } }]);
    const feeds = [await follow(pool, "tag=pr:7"), await follow(pool, `task=${tagged}`)];
    await pool.cancel(other!);
    await pool.erase(tagged!);
    for (const next of feeds) expect(await next(1)).toMatchObject([{ task: tagged, state: "canceled" }]);
  });

  it("resume after Last-Event-ID on another server, even inside a batch", async ({ pool, second }) => {
    const next = await follow(pool);
    const ids = await pool.fill(5);
    const [, seen] = await next(2);
    await pool.cancel(ids[0]!);
    const missed = await (await follow(second, "", seen.id))(4);
    expect(missed.map(({ task }) => task)).toEqual([...ids.slice(2), ids[0]]);
  });

  it("say what happened at the time, when read later", async ({ pool }) => {
    const next = await follow(pool);
    await pool.submit();
    const [queued] = await next(1);
    await pool.release((await pool.take("a")).lease);
    await pool.run("b");
    expect(await (await follow(pool, "", queued.id))(4)).toMatchObject([
      { state: "running", bot: "a" },
      { state: "queued" },
      { state: "running", bot: "b" },
      { state: "succeeded", bot: "b" },
    ]);
  });

  it("begin with a gap when some are no longer kept", async ({ pool }) => {
    const next = await follow(pool, "tag=first:yes");
    await pool.submit({ tags: { first: "yes" } });
    const [first] = await next(1);
    await pool.fill(17_000, () => ({ queueTimeoutSecs: 1 }));
    await pool.advance(1);
    expect(await (await follow(pool, "", first.id))(2)).toMatchObject([
      { event: "gap", message: expect.any(String) },
      { event: "task" },
    ]);
  });
});
