// Pools in shapes that the usual benchmarks do not have.
import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { request } from "undici";
import { ask, type Connection, type Json, openConnections, repeat } from "../support/connection.ts";
import { ROUNDS, sized } from "../support/figures.ts";
import { enlist, submitMany, untilCounts } from "../support/pools.ts";
import type { Probe } from "./probe.ts";

const linux = { dimensions: { os: "linux" } };
const listOf = <T>(length: number, item: (n: number) => T): T[] => Array.from({ length }, (_, n) => item(n));
const mapOf = (length: number, value: (n: number) => string): object =>
  Object.fromEntries(listOf(length, (n) => [`key-${n}`, value(n)]));

const fill = (probe: Probe, count: number, task: (n: number) => object, batch?: number): Promise<string[]> =>
  probe.once(`Submitting ${count}`, () => submitMany(probe.muster, count, task, batch));
const staff = (probe: Probe, count: number, poll: (n: number) => object): Promise<void> =>
  probe.once(`Registering ${count} bots`, () => enlist(probe.muster, count, poll));

const oneByOne = (probe: Probe, note: string, task: (n: number) => object): Promise<unknown> =>
  probe.time(`100 single tasks ${note}`, async (round) => {
    for (let n = 0; n < 100; n++) await ask(probe.muster, "POST", "/v1/tasks", task(round * 100 + n));
  });

/** Each bot waits for one task. */
async function whileParked(
  { muster }: Probe,
  pool: string,
  bots: number,
  dimensions: (n: number) => object,
  work: () => Promise<void>,
): Promise<void> {
  const connections: Connection[] = [];
  while (connections.length < bots) {
    for (const connection of await openConnections(muster, Math.min(250, bots - connections.length))) {
      const n = connections.push(connection) - 1;
      const poll = { pool, bot: `bot-${n}`, dimensions: dimensions(n), waitSecs: 300 };
      connection.post("/v1/poll", poll).catch(() => {});
    }
  }
  while ((await ask(muster, "GET", `/v1/stats?pool=${pool}`)).pools[0].bots.idle < bots) await sleep(100);
  await work().finally(() => connections.forEach((connection) => connection.close()));
}

export async function payloads(probe: Probe): Promise<void> {
  const task = { payload: "x".repeat(250_000), tags: { size: "large" } };
  await fill(probe, sized(600), () => task, 15);
  await staff(probe, 1, () => ({}));
  await probe.questions(task);
  await probe.poll("1,000 tasks", { maxTasks: 1000 });
  await probe.once("Cancelling all", () =>
    ask(probe.muster, "POST", "/v1/tasks/cancel", { tags: task.tags }),
  );
}

export async function tags(probe: Probe): Promise<void> {
  await fill(probe, sized(5000), (n) => ({ tags: mapOf(64, (key) => `${key}-${n}`) }));
  await probe.route("GET /v1/tasks?limit=1000");
  await probe.route("GET /v1/tasks?tag=key-63:63-0");
  await probe.poll("1,000 tasks", { maxTasks: 1000 });
}

export async function dimensions(probe: Probe): Promise<void> {
  // 128 kinds, which differ in their last 7 keys.
  const kind = (n: number): object => ({
    dimensions: mapOf(100, (key) => `v${key < 93 ? 0 : (n >> (key - 93)) & 1}`),
  });
  await fill(probe, sized(10_000), kind);
  await staff(probe, sized(2000), kind);
  await probe.questions(kind(0));
  await probe.poll("1,000 tasks", { ...kind(1), maxTasks: 1000 });
}

export async function hostnames(probe: Probe): Promise<void> {
  const task = (n: number): object => ({ dimensions: { os: "linux", disk: `>=${n % 100}` } });
  await fill(probe, sized(20_000), task);
  await staff(probe, sized(10_000), (n) => ({
    dimensions: { os: "linux", disk: 500, hostname: `host-${n}` },
  }));
  await probe.questions(task(0));
  await probe.route("POST /v1/tasks/dry-run", { dimensions: { hostname: "hots-1" } }, [], "a mistyped value");
  await probe.time("100 new queues", (round) =>
    submitMany(probe.muster, 100, (n) => ({ dimensions: { disk: `>${round * 100 + n}` } })),
  );
  await probe.time("100 new queues, each for one hostname", (round) =>
    submitMany(probe.muster, 100, (n) => ({ dimensions: { hostname: `host-${round * 100 + n}` } })),
  );
  await probe.route("GET /v1/stats", undefined, [], "with those queues");
  await probe.once("Idle for 3 s", () => sleep(3000));

  const bot = (n: number): object => ({ os: "linux", hostname: `host-${n}`, rack: n % 1000 });
  await whileParked(probe, "parked", sized(5000), bot, async () => {
    await oneByOne(probe, "that any parked bot may run", () => ({ pool: "parked", ...linux }));
    await oneByOne(probe, "that prefer one hostname each", (n) => ({
      pool: "parked",
      prefer: [{ hostname: `host-${1000 + n}` }],
    }));
    await oneByOne(probe, "that need one of 1,000 racks", (n) => ({
      pool: "parked",
      dimensions: { rack: n },
    }));
    await oneByOne(probe, "that compare racks", () => ({ pool: "parked", dimensions: { rack: ">=0" } }));
  });
}

export async function followers(probe: Probe): Promise<void> {
  const { url, token } = probe.muster;
  const ending = new AbortController();
  setMaxListeners(0, ending.signal);
  const follow = async (query: string): Promise<void> => {
    const headers = { authorization: `Bearer ${token}` };
    const { body } = await request(`${url}/v1/events?${query}`, { headers, signal: ending.signal });
    body.on("error", () => {}).resume();
  };
  const load = async (who: string): Promise<void> => {
    const task = (n: number): object => ({ name: "test", tags: { build: `${n % 1000}` } });
    await oneByOne(probe, `followed by ${who}`, task);
    await probe.time("5,000 tasks in batches", async () => {
      await submitMany(probe.muster, 5000, task);
      await sleep(500);
    });
  };
  await load("nobody");
  for (let n = 0; n < sized(1000); n++) await follow(`tag=build:${n}`);
  await load("1,000 readers of one tag each");
  for (let n = 0; n < sized(50); n++) await follow("");
  await load("those, and 50 readers of all");
  ending.abort();
}

export async function dependencies(probe: Probe): Promise<void> {
  const { muster } = probe;
  const chain = [(await ask(muster, "POST", "/v1/tasks", {})).id];
  await probe.time(
    "Adding 1,000 to a chain",
    async () => {
      const link = (n: number): object => ({
        alias: `t${n}`,
        dependsOn: [n === 0 ? chain.at(-1) : `t${n - 1}`],
      });
      chain.push(...(await submitMany(muster, 1000, link)));
    },
    5,
  );
  await probe.route("GET /v1/tasks/{}/explain", undefined, [chain.at(-1)], "at its end");
  await probe.once("Cancelling its first", async () => {
    await ask(muster, "POST", `/v1/tasks/${chain[0]}/cancel`);
    await untilCounts(muster, "default", ({ blocked }) => blocked === 0);
  });
  await probe.once("Retrying it with dependents", () =>
    ask(muster, "POST", `/v1/tasks/${chain[0]}/retry`, { dependents: true }),
  );

  const shards = await submitMany(muster, 10_000, () => linux);
  const joins = listOf(10, (n) => ({ dependsOn: shards.slice(n * 1000, (n + 1) * 1000) }));
  const [{ tasks }] = await probe.route(
    "POST /v1/tasks/batch",
    { tasks: joins },
    [],
    "10 with 1,000 dependencies each",
  );
  await probe.route("GET /v1/tasks/{}/explain", undefined, [tasks[0].id], "with 1,000 dependencies");
  const polls = await probe.poll("1,000 tasks", { ...linux, maxTasks: 1000 });
  await probe.time("Finishing them in one poll", (round) => {
    const finished = polls[round].tasks.map(({ lease }: { lease: string }) => ({
      lease,
      outcome: "succeeded",
    }));
    return ask(muster, "POST", "/v1/poll", { bot: "probe", maxTasks: 0, finished });
  });
}

export async function pools(probe: Probe): Promise<void> {
  await probe.once("Making 500, each with a busy bot", () =>
    repeat(
      probe.muster,
      500,
      async (connection, n) => {
        await connection.post("/v1/tasks/batch", { tasks: Array(10).fill({ pool: `pool-${n}` }) });
        await connection.post("/v1/poll", { pool: `pool-${n}`, bot: "bot", waitSecs: 0 });
      },
      10,
    ),
  );
  for (const path of ["/v1/pools", "/v1/stats", "/v1/stats?pool=pool-1", "/metrics"])
    await probe.route(`GET ${path}`);
  await probe.once("Idle for 3 s", () => sleep(3000));
}

export async function queues(probe: Probe): Promise<void> {
  const task = (n: number): object => ({ dimensions: { disk: `>=${n}` } });
  const bot = { dimensions: { disk: 100_000 } };
  // The first thousand are for other bots, so that this one must look past them.
  await fill(probe, sized(99_000), (n) => task(n < 1000 ? 200_000 + n : n));
  await staff(probe, 1, () => bot);
  await probe.questions(task(5000));
  await probe.poll("one task", bot);
  await probe.poll("100 tasks", { ...bot, maxTasks: 100 });
  await probe.poll("matching nothing", { bot: "other" });
}

export async function wishes(probe: Probe): Promise<void> {
  const task = (n: number): object => ({ ...linux, prefer: [{ cache: `commit-${n}` }] });
  await staff(probe, 100, () => linux);
  await fill(probe, sized(50_000), task);
  await probe.questions(task(0));
  await probe.poll("one task", linux);
  await probe.poll("100 tasks", { ...linux, maxTasks: 100 });
}

export async function owners(probe: Probe): Promise<void> {
  await ask(probe.muster, "PATCH", "/v1/pools/default", { order: "fair" });
  await fill(probe, sized(10_000) * ROUNDS, (n) => ({ owner: `user-${n % sized(10_000)}` }));
  await staff(probe, 1, () => ({}));
  await probe.questions({ owner: "user-0" });
  await probe.poll("one task", {});
  await probe.poll("100 tasks", { maxTasks: 100 });
}

export async function capped(probe: Probe): Promise<void> {
  const groups = { all: { dimensions: {}, maxRunning: 1 } };
  await ask(probe.muster, "PATCH", "/v1/pools/default", { groups });
  await fill(probe, sized(2000), (n) => ({ dimensions: { disk: `>=${n}` } }));
  const bot = { dimensions: { disk: 100_000 } };
  await staff(probe, 1, () => bot);
  await probe.poll("held back by the group", bot);
  await probe.questions({ dimensions: { disk: ">=0" } });

  const pool = "parked";
  const poll = (finished: object[]): Promise<Json> =>
    ask(probe.muster, "POST", "/v1/poll", { pool, bot: "working", waitSecs: 0, finished });
  await ask(probe.muster, "PATCH", `/v1/pools/${pool}`, { groups });
  await submitMany(probe.muster, 1000, () => ({ pool }));
  let { tasks } = await poll([]);
  await whileParked(
    probe,
    pool,
    sized(5000),
    () => ({}),
    async () => {
      await probe.time("100 results, with 5,000 parked polls behind the group", async () => {
        for (let n = 0; n < 100; n++)
          ({ tasks } = await poll([{ lease: tasks[0].lease, outcome: "succeeded" }]));
      });
    },
  );
}

export async function costs(probe: Probe): Promise<void> {
  await staff(probe, 1, () => ({ capacity: 100, maxTasks: 0 }));
  await fill(probe, 6000, (n) => ({ cost: 2 + n / 1000 }));
  await probe.poll("with room for none", { capacity: 1 });
  await probe.poll("with room for 100", { capacity: 500, maxTasks: 100 });
  await probe.questions({ cost: 50 });
}

export async function numbers(probe: Probe): Promise<void> {
  const task = (n: number): object => ({ dimensions: { disk: `>=${n}` } });
  await staff(probe, sized(5000), (n) => ({ dimensions: { disk: n } }));
  await fill(probe, sized(5000), task);
  await probe.questions(task(2500));
  await probe.poll("one task", { dimensions: { disk: 2500 } });
  await whileParked(
    probe,
    "parked",
    sized(5000),
    (n) => ({ disk: n }),
    async () => {
      await fill(probe, sized(5000), (n) => ({ pool: "parked", ...task(9999 - n * 2) }));
    },
  );
}

/** Each request is as large as a limit lets it be. */
export async function largest(probe: Probe): Promise<void> {
  const batch = (note: string, count: number, task: (n: number) => object): Promise<unknown> =>
    probe.time(`A batch of ${note}`, (round) =>
      submitMany(probe.muster, count, (n) => task(round * count + n)),
    );
  await batch("1,000 new queues of 128 keys", 1000, (n) => ({
    dimensions: mapOf(128, (key) => `v${n}-${key}`),
  }));
  await batch("1,000 with 64 tags", 1000, (n) => ({
    tags: mapOf(64, (key) => `${key}-${n}`.padEnd(40, "x")),
  }));
  await batch("1,000 with 7 fallbacks and 16 wishes", 1000, (n) => ({
    fallbacks: listOf(7, (step) => ({ dimensions: { step: `${n}-${step}` } })),
    prefer: listOf(16, (wish) => ({ cache: `${n}-${wish}` })),
  }));
  await batch("15 payloads of 100,000 numbers", 15, (n) => ({
    idempotencyKey: `key-${n}`,
    reuse: true,
    payload: listOf(100_000, (at) => at % 10),
  }));
  await probe.poll("a bot with 128 keys of 256 values", {
    dimensions: Object.fromEntries(listOf(128, (key) => [`key-${key}`, listOf(256, (n) => `v${n}-${key}`)])),
  });
}
