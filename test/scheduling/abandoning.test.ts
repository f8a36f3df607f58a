import { describe, expect } from "vitest";
import { eventually, it } from "./pool.ts";

const followed = { abandonSecs: "5m" };
/** By a list, since a read of the task itself counts as following it. */
const statesIn = async (pool) =>
  (await pool.list("tasks")).reverse().map((task) => (task.cancelRequested ? "canceled" : task.state));

describe("a task with abandonSecs", () => {
  it("is canceled in any state once nobody has read it for that long", async ({ pool }) => {
    const [running, queued] = await pool.batch([followed, followed, { ...followed, delaySecs: 999 }, {}]);
    const { lease } = await pool.take("a", { leaseSecs: 3600 });
    await pool.advance(299);
    expect(await statesIn(pool)).toEqual(["running", "queued", "blocked", "queued"]);
    await pool.advance(1);
    expect(await statesIn(pool)).toEqual(["canceled", "canceled", "canceled", "queued"]);
    expect(await pool.heartbeat(lease)).toBe("canceled");
    for (const id of [running!, queued!])
      expect((await pool.task(id)).cancel).toMatchObject({
        by: "muster",
        reason: expect.stringMatching(/^Nobody followed/),
      });
  });

  it.for(["", "/output"])(
    "is kept by a read of tasks/{id}%s on any server",
    async (path, { pool, second }) => {
      const id = await pool.submit(followed);
      for (const { server } of [pool, second, pool]) {
        await pool.advance(299);
        expect((await server.get(`/v1/tasks/${id}${path}`)).status).toBe(200);
      }
      await pool.advance(299);
      expect(await statesIn(pool)).toEqual(["queued"]);
      await pool.advance(1);
      expect(await statesIn(pool)).toEqual(["canceled"]);
    },
  );

  it.for(["", "/output"])(
    "is kept while a read of tasks/{id}%s waits, until it hangs up",
    async (path, { pool, second }) => {
      const id = await pool.submit({ abandonSecs: 10 });
      const leaving = new AbortController();
      const wait = second.server
        .get(`/v1/tasks/${id}${path}?waitSecs=300`, { signal: leaving.signal })
        .catch(() => {});
      await eventually(async () =>
        expect((await second.server.get("/metrics")).text).toMatch(/^muster_watchers 1$/m),
      );
      await second.stats();
      await pool.advance(100);
      expect(await statesIn(pool)).toEqual(["queued"]);
      leaving.abort();
      await wait;
      await eventually(async () => {
        await pool.advance(1);
        expect(await statesIn(pool)).toEqual(["canceled"]);
      });
      expect(Date.parse(pool.timeIn(0)) - Date.parse((await pool.task(id)).createdAt)).toBeLessThan(250_000);
    },
  );

  it("gets a whole term after the server's outage", async ({ muster, pool }) => {
    await pool.submit(followed);
    muster.clock.outageMs += 600_000;
    await pool.advance(600);
    await pool.advance(299);
    expect(await statesIn(pool)).toEqual(["queued"]);
    await pool.advance(2);
    expect(await statesIn(pool)).toEqual(["canceled"]);
  });

  it("runs on while it holds a concurrency key, and does not wait on for one", async ({ pool }) => {
    const deploy = { ...followed, concurrency: { key: "prod" } };
    await pool.batch([deploy, deploy]);
    const { lease } = await pool.take("a", { leaseSecs: 3600 });
    await pool.advance(1000);
    expect(await statesIn(pool)).toEqual(["running", "canceled"]);
    expect((await pool.finish(lease)).state).toBe("succeeded");
  });

  it("does not pass it on to a retry, which nobody may follow", async ({ pool }) => {
    const id = await pool.submit(followed);
    await pool.advance(300);
    await pool.retry(id);
    await pool.advance(1000);
    expect(await statesIn(pool)).toEqual(["canceled", "queued"]);
  });
});
