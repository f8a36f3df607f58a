// Each way in which leading or relaying can go wrong, on its own.
import { expect } from "vitest";
import { HOUR_MS } from "../../src/core/units.ts";
import { putToRest } from "../../src/pools/resting.ts";
import { heartbeat, listed, poll, read, scenario, submit } from "./stage.ts";
import type { Server } from "./world/server.ts";
import { KEYS, POOL } from "./world/world.ts";

const leaderOn = (server: Server) => server.scheduler.gateway(POOL).leader!;

scenario("a request that never reached the leader is sent again", async ({ other, afflict }) => {
  afflict(other, "publish", "dropped", 1);
  expect((await submit(other)).status).toBe(201);
  expect(await listed(other)).toHaveLength(1);
});

scenario("a request whose answer was lost is sent again only if that is safe", async (stage) => {
  const { leader, other, afflict } = stage;
  afflict(leader, "publish", "dropped", 1);
  expect((await submit(other)).status).toBe(503);
  afflict(leader, "publish", "dropped", 1);
  expect((await submit(other, { idempotencyKey: "k" })).status).toBe(200);
  expect(await listed(other)).toHaveLength(2);
});

scenario("a server that cannot hear the leader gives its requests up", async (stage) => {
  const { leader, other, afflict, world } = stage;
  afflict(leader, "publish", "dropped");
  const answer = await Promise.race([other.send("GET", "/v1/tasks"), stage.sleep(25_000)]);
  expect(answer?.status).toBe(503);
  expect(world.loads).toBe(1);
});

for (const [fault, strike, longestMs] of [
  ["is stopped", (server: Server) => server.stop(), 300],
  ["is killed", (server: Server) => server.crash(), 500],
  ["freezes", (server: Server) => server.freeze(4000), 2500],
] as const)
  scenario(`when the leader ${fault}, requests wait ${longestMs} ms at most and run once`, async (stage) => {
    const { leader, other, third, world } = stage;
    const parked = await stage.park(third);
    const [struck, struckAt] = [strike(leader), world.time.now];
    const answers = await Promise.all([submit(other), submit(third)]);
    expect(answers).toMatchObject([{ status: 201 }, { status: 201 }]);
    expect((await parked.answer).body.tasks).toHaveLength(1);
    expect(world.time.now - struckAt).toBeLessThan(longestMs);
    await Promise.all([struck, stage.sleep(5000)]);
    expect(await listed(other)).toHaveLength(2);
  });

for (const end of ["stop", "crash"] as const)
  scenario(`a ${end} of a leader that is still loading fails no request`, async (stage) => {
    const { leader, other, third, afflict, sending, sleep } = stage;
    await leader.stop();
    void other.run(() => other.scheduler.tick(POOL).catch(() => {}));
    await sending(other, "read");
    afflict(other, "read", "slow");
    const waiting = submit(third);
    await sleep(10);
    await other[end]();
    expect((await waiting).status).toBe(201);
  });

scenario("a moment with no receivers changes no leader", async ({ other, afflict, sleep, world }) => {
  void sleep(60).then(afflict(other, "publish", "unheard"));
  expect((await submit(other)).status).toBe(201);
  expect(world.loads).toBe(1);
});

scenario("a task stays with its bot though Redis counted no receiver for its lease", async (stage) => {
  const { leader, other, afflict, sleep } = stage;
  const parked = await stage.park(other);
  afflict(leader, "publish", "uncounted", 2);
  await submit(leader);
  const [held] = (await parked.answer).body.tasks;
  afflict(other, "publish", "dropped", 1);
  await sleep(10_000);
  expect((await heartbeat(leader, held)).status).toBe(200);
});

scenario("a leader that can write but not hear is replaced", async ({ leader, other, world }) => {
  leader.link.listeners.clear();
  expect((await submit(other)).status).toBe(201);
  expect(world.leading).not.toBe(leader);
});

scenario("servers do not take the lead in turns while Redis stalls, or a load is long", async (stage) => {
  const { leader, other, third, afflict, world } = stage;
  await leader.send("POST", "/v1/tasks/batch", { tasks: Array(200).fill({ delaySecs: 600 }) });
  for (const server of [other, third]) afflict(server, "all", "slow");
  leader.crash();
  expect(await Promise.all([submit(other), submit(third)])).toMatchObject([{ status: 201 }, { status: 201 }]);
  expect(world.time.now).toBeGreaterThan(2500);
  expect(world.loads).toBe(2);
});

scenario("a takeover that outlasts a lease gives it a whole term", async ({ leader, other, sleep }) => {
  await submit(leader);
  const [held] = (await poll(leader, { leaseSecs: 5 })).body.tasks;
  await sleep(4500);
  void leader.freeze(10_000);
  await listed(other);
  await sleep(4500);
  expect((await heartbeat(other, held)).status).toBe(200);
});

scenario("a pool with work gets a new leader though nobody asks", async ({ leader, sleep, world }) => {
  await submit(leader, { queueTimeoutSecs: 1 });
  leader.crash();
  await sleep(5000);
  expect(world.store.data.run(["LLEN", KEYS.ended])).toBe(1);
});

scenario(
  "an empty pool is left without a leader, and the stats of all pools load none",
  async ({ other, third, sleep, world }) => {
    await third.stop();
    await sleep(HOUR_MS + 10_000);
    expect(world.store.look(KEYS).token).toBeUndefined();
    expect((await other.send("GET", "/v1/stats")).body.pools).toMatchObject([{ pool: POOL }]);
    expect(world.loads).toBe(1);
  },
  1,
);

scenario(
  "a request that comes as its pool is put to rest is answered",
  async ({ leader, sleep, world }) => {
    await sleep(300);
    void leader.run(() => putToRest(leaderOn(leader)));
    await sleep(world.random.between(0, 96) / 32);
    expect((await Promise.race([submit(leader), sleep(1000)]))?.status).toBe(201);
  },
  20,
);

scenario("a task that was given to a dead server's poll is released", async (stage) => {
  const { leader, other } = stage;
  await stage.park(other, { leaseSecs: 60 });
  other.crash();
  const { id } = (await submit(leader)).body;
  await stage.sleep(5000);
  expect(await read(leader, id)).toMatchObject({ state: "queued", attempts: [] });
});

scenario("or it is replayed, if the bot repeats its poll", async ({ leader, other, third, park, sleep }) => {
  await park(other, { claimId: "c" });
  other.crash();
  await submit(leader);
  const [held] = (await poll(third, { claimId: "c" })).body.tasks;
  await sleep(5000);
  expect((await heartbeat(third, held)).status).toBe(200);
});

scenario("a bot that hangs up is left with no task", async ({ leader, other, park, sleep, world }) => {
  const hangUp = new AbortController();
  await park(other, {}, hangUp.signal);
  void sleep(world.random.between(0, 4) / 32).then(() => hangUp.abort());
  const { id } = (await submit(leader)).body;
  await sleep(100);
  expect(await read(leader, id)).toMatchObject({ state: "queued", attempts: [] });
});

scenario("a poll whose server lost Redis for a moment is parked only once", async (stage) => {
  const { leader, other, afflict, sending, sleep } = stage;
  const parked = await stage.park(other);
  afflict(other, "publish", "lost", 2);
  await sending(other, "publish");
  await sleep(1200);
  const { id } = (await submit(leader)).body;
  expect((await Promise.race([parked.answer, sleep(1000)]))?.body.tasks).toMatchObject([{ id }]);
});

scenario("a server whose heap is too small for a pool leaves it to another", async (stage) => {
  const { leader, other, third, world } = stage;
  await leader.send("POST", "/v1/tasks/batch", { tasks: Array(100).fill({}) });
  await Promise.all([leader.stop(), other.stop(), third.stop()]);
  const small = await world.addServer(30_000);
  expect((await submit(small)).body.code).toBe("overloaded");
  const large = await world.addServer();
  expect((await submit(large)).status).toBe(201);
  expect((await submit(small)).status).toBe(201);
});

for (const mishap of ["slow", "delayed"] as const)
  scenario(`a stop fails no request whose answer is ${mishap}`, async (stage) => {
    const { leader, other, third, afflict, sending } = stage;
    await Promise.all([submit(other), submit(third)]);
    const answering = sending(leader, "publish");
    afflict(leader, "publish", mishap, 1);
    const answer = submit(other);
    await answering;
    await leader.stop();
    await submit(third);
    // This one finds that nobody listens, and so the server learns of the stop before that answer comes.
    expect(await Promise.all([answer, submit(other)])).toMatchObject([{ status: 201 }, { status: 201 }]);
  });
