// Each way in which a commit can go wrong, on its own.
import { expect } from "vitest";
import { Timer } from "../../src/core/timers.ts";
import { finish, listed, poll, read, scenario, submit } from "./stage.ts";
import { KEYS, POOL } from "./world/world.ts";

scenario("the commit of a leader that has been replaced is refused", async (stage) => {
  const { leader, other, world } = stage;
  const { id } = (await submit(leader)).body;
  // The first thing that it does as it wakes is to give the task away.
  const [, late] = await Promise.all([leader.freeze(3000), poll(leader, { bot: "late" }), poll(other)]);
  expect(late.body.tasks).toEqual([]);
  expect((await read(other, id)).attempts).toMatchObject([{ bot: "b0" }]);
  expect(world.leading).not.toBe(leader);
});

scenario("a commit that is sent twice is applied once", async ({ leader, afflict, world }) => {
  afflict(leader, "commit", "repeated");
  await submit(leader);
  await finish(leader, (await poll(leader)).body.tasks[0]);
  expect(world.store.data.run(["LLEN", KEYS.ended])).toBe(1);
  expect(world.loads).toBe(1);
});

scenario(
  "a store that has lost commits is loaded again, and gives no id twice",
  async ({ leader, world }) => {
    const kept = (await submit(leader)).body.id;
    const backup = world.store.journal.length;
    const lost = (await submit(leader)).body.id;
    world.store.rollBack(backup);
    const next = (await submit(leader)).body.id;
    expect(next).not.toBe(lost);
    expect(await listed(leader)).toMatchObject([{ id: next }, { id: kept }]);
  },
);

scenario(
  "too few replicas mean 503 and another wait, not a load",
  async ({ leader, other, afflict, world }) => {
    afflict(leader, "commit", "repeated");
    const heal = afflict(leader, "confirm", "unreplicated");
    expect((await submit(leader, { idempotencyKey: "k" })).status).toBe(503);
    // Neither a repeat nor a read changes anything, but each would show what is not safe.
    expect((await submit(leader, { idempotencyKey: "k" })).status).toBe(503);
    expect((await leader.send("GET", "/v1/tasks")).status).toBe(503);
    heal();
    expect((await submit(other, { idempotencyKey: "k" })).status).toBe(200);
    expect(world.loads).toBe(1);
  },
);

scenario("a lead that the replicas lack is not used", async ({ leader, other, third, afflict, world }) => {
  await Promise.all([leader.stop(), third.stop()]);
  afflict(other, "confirm", "unreplicated");
  expect((await other.send("GET", "/v1/tasks")).status).toBe(503);
  expect(world.loads).toBe(1);
});

scenario("a leader on a demoted primary acknowledges nothing, and soon shows nothing", async (stage) => {
  const { leader, other, world } = stage;
  leader.link.stale = world.store.fork();
  const { id } = (await submit(other)).body;
  await stage.sleep(1000);
  expect((await leader.send("GET", `/v1/tasks/${id}`)).status).toBe(503);
  expect((await submit(leader)).status).toBe(503);
  leader.link.stale = undefined;
  expect(await listed(leader)).toMatchObject([{ id }]);
});

scenario(
  "a cascade of more tasks than a script takes arguments outlives its leader",
  async ({ leader, other, sending, sleep }) => {
    const { id } = (await submit(leader)).body;
    const tasks = Array.from({ length: 1000 }, () => ({ dependsOn: [id] }));
    await Promise.all([1, 2, 3, 4, 5].map(() => leader.send("POST", "/v1/tasks/batch", { tasks })));
    void leader.send("POST", `/v1/tasks/${id}/cancel`, {});
    await sending(leader, "confirm");
    leader.crash();
    await sleep(3000);
    const [stats] = (await other.send("GET", "/v1/stats")).body.pools;
    expect(stats.tasks).toMatchObject({ blocked: 0, queued: 0, canceled: 5001 });
  },
  1,
);

for (const [mishap, count] of [
  ["lost", 0],
  ["late", 0],
  ["reply lost", 1],
] as const)
  scenario(`after a commit that fails as "${mishap}", the pool is what the store has`, async (stage) => {
    const { leader, afflict, world, sleep } = stage;
    afflict(leader, "commit", mishap, 1);
    expect((await submit(leader)).status).toBe(503);
    expect(await listed(leader)).toHaveLength(count);
    await sleep(3000);
    await leader.stop();
    expect(await listed(stage.other)).toHaveLength(count);
    expect(world.loads).toBe(3);
  });

scenario("a timer that throws is logged and set aside, and the others go on", async (stage) => {
  const { leader, other, world, sleep } = stage;
  const { id } = (await submit(leader, { delaySecs: 2 })).body;
  const { timers, now } = leader.scheduler.gateway(POOL).leader!.pool;
  timers.fireBy(new Timer("bot broken", () => JSON.parse("{")), now + 1);
  await sleep(5000);
  expect((await read(other, id)).state).toBe("queued");
  expect(world.errors.splice(0)).toEqual([expect.stringContaining("bot broken")]);
});

scenario("a scan that misses fields without an error is made again", async ({ leader, other, world }) => {
  await leader.send("POST", "/v1/tasks/batch", { tasks: Array(8).fill({ delaySecs: 60 }) });
  await leader.stop();
  const { data } = world.store;
  const run = data.run.bind(data);
  data.run = (command) => {
    if (command[0] !== "HSCAN" || command[1] !== KEYS.progress) return run(command);
    data.run = run;
    return ["0", (run(command) as string[][])[1]!.slice(4)];
  };
  expect(await listed(other)).toHaveLength(8);
  expect(data.run).toBe(run);
});

scenario(
  "a repeated submit finds its task, though that ends between the read of its key and its step",
  async ({ leader, other, sleep, world }) => {
    const { id } = (await submit(leader, { idempotencyKey: "k" })).body;
    const [held] = (await poll(leader)).body.tasks;
    await sleep(2000);
    const ending = sleep(world.random.between(0, 128) / 32).then(() => finish(leader, held));
    const [repeat] = await Promise.all([submit(other, { idempotencyKey: "k" }), ending]);
    expect(repeat).toMatchObject({ status: 200, body: { id } });
  },
  30,
);

scenario(
  "a submit that races the deletion of its pool is kept",
  async ({ leader, other, sleep, world }) => {
    const deleting = sleep(world.random.between(0, 64) / 32).then(() =>
      leader.send("DELETE", "/v1/pools/default"),
    );
    const [{ status, body }] = await Promise.all([submit(leader, { idempotencyKey: "k" }), deleting]);
    expect(status).toBe(201);
    expect(await listed(other)).toMatchObject([{ id: body.id }]);
  },
  20,
);

scenario(
  "a step that two failures canceled is renewed, though the leader changed between them",
  async (stage) => {
    const { leader, other } = stage;
    const tasks = [{ alias: "a" }, { alias: "b" }, { dependsOn: ["a", "b"] }];
    const [a, b, deploy] = (await leader.send("POST", "/v1/tasks/batch", { tasks })).body.tasks;
    const shards = (await poll(leader, { capacity: 2, maxTasks: 2 })).body.tasks;
    await finish(leader, shards[0], "failed");
    await leader.stop();
    await finish(other, shards[1], "failed");
    const retry = async ({ id }: { id: string }) =>
      (await other.send("POST", `/v1/tasks/${id}/retry`, { dependents: true })).body;
    expect((await retry(a)).skipped).toEqual([{ id: deploy.id, failed: b.id }]);
    expect((await retry(b)).dependents).toMatchObject([{ retryOf: deploy.id }]);
  },
);

scenario(
  "a retry that races the deletion of its tasks brings neither back",
  async ({ leader, other, sleep, world }) => {
    const payload = "x".repeat(world.random.pick([1, 2000]));
    const tasks = [{ alias: "a" }, { dependsOn: ["a"], payload }];
    const steps = (await leader.send("POST", "/v1/tasks/batch", { tasks })).body.tasks;
    await finish(leader, (await poll(leader)).body.tasks[0], "failed");
    await sleep(5000);
    const erased = `/v1/tasks/${world.random.pick<{ id: string }>(steps).id}`;
    const [retry] = await Promise.all([
      other.send("POST", `/v1/tasks/${steps[0].id}/retry`, { dependents: true }),
      sleep(world.random.between(0, 8)).then(() => leader.send("DELETE", erased)),
    ]);
    expect([201, 404]).toContain(retry.status);
    expect((await leader.send("DELETE", erased)).status).toBe(404);
  },
  40,
);

scenario("a task whose fallback has no bot does not expire while a result for it is read", async (stage) => {
  const { leader, sleep } = stage;
  const source = (await submit(leader, { reuse: true })).body.id;
  const fallbacks = [{ dimensions: { os: "mac" }, waitForBot: false }];
  const { id } = (await submit(leader, { reuse: true, waitForBot: true, queueTimeoutSecs: 10, fallbacks }))
    .body;
  await finish(leader, (await poll(leader)).body.tasks[0]);
  await sleep(11_000);
  expect(await read(leader, id)).toMatchObject({ state: "succeeded", reusedFrom: source });
});
