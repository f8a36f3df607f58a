import { describe, expect, onTestFinished, vi } from "vitest";
import { putToRest } from "../../src/pools/resting.ts";
import { eventually, idsOf, it, times } from "./pool.ts";

const leaderOf = (pool) => pool.server.scheduler.gateway(pool.name).leader;

describe("when a pool's leader stops", () => {
  it("no request fails, and no task runs twice", async ({ muster, pool }) => {
    const first = pool.through(await muster.addServer());
    await first.register("maker");
    expect(leaderOf(first)).toBeDefined();
    const [submitted, finished] = [[], []];
    let stopped;
    await Promise.all(
      times(8, async (bot) => {
        for (let n = 0; n < 25; n++) {
          submitted.push(await pool.submit());
          if (submitted.length === 60) stopped = first.server.stop();
          finished.push((await pool.run(`bot-${bot}`)).id);
        }
      }),
    );
    await stopped;
    expect(leaderOf(pool)).toBeDefined();
    expect(finished.toSorted()).toEqual(submitted.toSorted());
    expect(new Set(finished).size).toBe(200);
  });

  it("order, leases, keys and parked polls carry on", async ({ muster, pool }) => {
    const first = pool.through(await muster.addServer());
    const keyed = await first.submit({ idempotencyKey: "once" });
    const { lease } = await first.take("working");
    const [late, early] = await first.batch([{ priority: 9 }, { priority: 1 }]);
    const parked = await pool.park("control", { dimensions: { os: "mac" }, onlyFor: ["os"] });
    await first.server.stop();

    expect(await pool.submit({ dimensions: { os: "mac" } })).toBe((await parked.ids())[0]);
    expect((await pool.send.submit({ idempotencyKey: "once" })).body.id).toBe(keyed);
    expect(idsOf(await pool.takeAll("other"))).toEqual([early, late]);
    expect(await pool.finish(lease)).toMatchObject({ state: "succeeded" });
  });
});

it("a pool at rest is loaded by a submit, and not by the stats", async ({ pool }) => {
  const done = await pool.submit();
  await pool.cancel(done);
  await putToRest(leaderOf(pool));
  expect((await pool.stats()).tasks).toMatchObject({ canceled: 1 });
  expect(leaderOf(pool)).toBeUndefined();
  await pool.submit();
  expect((await pool.stats()).tasks).toMatchObject({ canceled: 1, queued: 1 });
  expect(await pool.status(done)).toMatch(/^canceled/);
});

describe("what the server fails on is logged and set aside", () => {
  const quiet = () => {
    const printed = vi.spyOn(console, "error").mockImplementation(() => {});
    onTestFinished(() => printed.mockRestore());
  };
  const fieldOf = (id) => id.split("-").at(-1);
  const logged = (server, id) =>
    server.logs.filter((line) => line.includes("set aside") && line.includes(fieldOf(id)));

  it("a stored task whose timer throws", async ({ muster, pool }) => {
    quiet();
    const first = pool.through(await muster.addServer());
    const [before, damaged, after] = await first.batch([
      { queueTimeoutSecs: 5 },
      { queueTimeoutSecs: 5, waitForBot: true, fallbacks: [{ dimensions: { os: "mac" } }] },
      { queueTimeoutSecs: 6 },
    ]);
    await first.server.stop();
    const key = `muster:{${pool.name}}:pool:requests`;
    const record = await muster.redis.call("HGET", key, fieldOf(damaged));
    await muster.redis.call(
      "HSET",
      key,
      fieldOf(damaged),
      record.replace(/"queue":"[^"]+","needs":"(\\.|[^"])*"/, '"queue":"lost","needs":"{"'),
    );

    await pool.stats();
    await pool.advance(10);
    await eventually(async () =>
      expect(await pool.statuses([before, after])).toEqual(times(2, () => "expired: queue_timeout")),
    );
    expect(logged(muster, damaged)).toHaveLength(1);
    expect(await pool.stats()).toMatchObject({ setAside: 1 });
    await pool.erase(damaged);
    await eventually(async () => expect(await pool.stats()).toMatchObject({ setAside: 0 }));
  });

  it("a record that cannot be read", async ({ muster, pool }) => {
    quiet();
    const first = pool.through(await muster.addServer());
    const [damaged, sound] = await first.batch([{}, {}]);
    await first.server.stop();
    await muster.redis.call("HSET", `muster:{${pool.name}}:pool:requests`, fieldOf(damaged), "cut short");
    expect(idsOf(await pool.takeAll("bot"))).toEqual([sound]);
    expect(logged(muster, damaged)).toHaveLength(1);
  });
});
