// Pools in shapes that the usual benchmarks do not have.
import { setTimeout as sleep } from "node:timers/promises";
import { ask, repeat } from "../support/connection.ts";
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
  await probe.once("Idle for 3 s", () => sleep(3000));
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
}
