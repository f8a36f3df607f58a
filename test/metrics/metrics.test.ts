import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { Histogram } from "../../src/server/metrics/histogram.ts";
import { type SendOptions, startMuster, type TestServer } from "../support/api.ts";
import { namesOf, seriesOf } from "./support.ts";

async function start() {
  const muster = await startMuster();
  onTestFinished(() => muster.close());
  return muster;
}

const scrape = async (server: TestServer, options?: SendOptions) =>
  seriesOf((await server.get("/metrics", options)).text);

test("a histogram's buckets include their bound and all below", () => {
  const histogram = new Histogram([1, 5]);
  for (const value of [0, 1, 1.5, 99]) histogram.observe(value);
  histogram.observe(5, 2);
  expect(histogram.samples().map(({ suffix, labels, value }) => [labels.le ?? suffix, value])).toEqual([
    ["1", 2],
    ["5", 5],
    ["+Inf", 6],
    ["_sum", 111.5],
    ["_count", 6],
  ]);
});

test("a pool's figures are the same on each server, and a server's are its own", async () => {
  const muster = await start();
  const other = await muster.addServer();
  await muster.patch("/v1/pools/ci", { groups: { 'say "hi"': { maxRunning: 3 } } });
  const linux = { pool: "ci", dimensions: { os: "linux" } };
  await muster.post("/v1/tasks/batch", { tasks: [linux, linux, { pool: "ci", dimensions: { os: "linx" } }] });
  await muster.advance(7);
  const { tasks } = (await muster.post("/v1/poll", { ...linux, bot: "a", capacity: 4, maxTasks: 2 })).body;
  await muster.advance(20);
  await muster.post(`/v1/leases/${tasks[0].lease}/finish`, { outcome: "failed" });
  await muster.get("/v1/tasks/unknown");
  await muster.advance(0);

  const ofPool = {
    'muster_tasks{pool="ci",state="queued"}': 1,
    'muster_tasks{pool="ci",state="running"}': 1,
    'muster_tasks_ended_total{pool="ci",state="failed"}': 1,
    'muster_oldest_queued_seconds{pool="ci"}': 27,
    'muster_stranded_queues{pool="ci"}': 1,
    'muster_demand{pool="ci"}': 2,
    'muster_bots{pool="ci",state="busy"}': 1,
    'muster_capacity{pool="ci"}': 4,
    'muster_capacity_used{pool="ci"}': 1,
    'muster_group_max_running{pool="ci",group="say \\"hi\\""}': 3,
    muster_store_up: 1,
  };
  expect(await scrape(other)).toMatchObject({ ...ofPool, 'muster_task_queued_seconds_count{pool="ci"}': 0 });
  const own = await scrape(muster);
  expect(own).toMatchObject({
    ...ofPool,
    'muster_task_queued_seconds_bucket{pool="ci",le="5"}': 0,
    'muster_task_queued_seconds_bucket{pool="ci",le="10"}': 2,
    'muster_task_run_seconds_sum{pool="ci"}': 20,
    'muster_http_requests_total{method="POST",route="/v1/leases/:lease/finish",status="200"}': 1,
    'muster_http_requests_total{method="GET",route="/v1/tasks/:id",status="404"}': 1,
    'muster_http_request_duration_seconds_count{method="POST",route="/v1/poll"}': 1,
  });
  for (const name of ["script_duration_seconds", "script_operations", "claim_queues_examined"])
    expect(own[`muster_${name}_count`], name).toBeGreaterThan(0);
});

test("parked polls, their dispatch and lost leases are counted", async () => {
  const muster = await start();
  const polled = muster.post("/v1/poll", { bot: "a", leaseSecs: 10 });
  await muster.parked(1);
  expect(await scrape(muster)).toMatchObject({ muster_parked_polls: 1 });
  await muster.post("/v1/tasks", {});
  await polled;
  await muster.advance(13);
  const series = await scrape(muster);
  expect(series).toMatchObject({
    muster_parked_polls: 0,
    'muster_dispatch_delay_seconds_count{pool="default"}': 1,
    'muster_leases_lost_total{pool="default"}': 1,
  });
  expect(series.muster_timer_lateness_seconds_sum).toBeGreaterThanOrEqual(3);
});

test("nothing that users invent makes a new series", async () => {
  const muster = await start();
  async function invent(word: string) {
    const dimensions = { [word]: word };
    await muster.post("/v1/tasks", { dimensions, tags: dimensions, owner: word });
    const [{ lease }] = (await muster.post("/v1/poll", { bot: word, dimensions })).body.tasks;
    await muster.post(`/v1/leases/${lease}/finish`, { outcome: "succeeded" });
    await muster.patch(`/v1/pools/${word}`, { paused: true });
    await scrape(muster);
    await muster.del(`/v1/pools/${word}`);
    for (const path of [`/${word}`, `/v1/bots/${word}`, `/v1/stats?pool=no-${word}`]) await muster.get(path);
    return Object.keys(await scrape(muster));
  }
  const first = await invent("first");
  expect(await invent("second")).toEqual(first);
  expect(first.join()).not.toContain("first");
});

test("a token sees only its own pools", async () => {
  const muster = await start();
  for (const pool of ["ours", "theirs"]) await muster.post("/v1/tasks", { pool });
  const { token } = (await muster.post("/v1/tokens", { name: "p", role: "read", pools: ["ours"] })).body;
  const { text } = await muster.get("/metrics", { token });
  expect([text.includes('pool="ours"'), text.includes("theirs")]).toEqual([true, false]);
});

test("without Redis, a scrape says so and keeps the server's own figures", async () => {
  const muster = await start();
  await muster.post("/v1/tasks", {});
  await muster.redis.kill();
  expect(await scrape(muster)).toMatchObject({
    muster_store_up: 0,
    'muster_http_requests_total{method="POST",route="/v1/tasks",status="201"}': 1,
  });
  await muster.redis.restart();
  await expect.poll(async () => (await scrape(muster)).muster_store_up, { timeout: 20_000 }).toBe(1);
});

test("the names follow Prometheus's rules, and the docs and examples agree with them", async () => {
  const muster = await start();
  await muster.post("/v1/tasks", {});
  const { text, headers } = await muster.get("/metrics");
  expect(headers["content-type"]).toBe("text/plain; version=0.0.4; charset=utf-8");
  expect(spawnSync("promtool", ["check", "metrics"], { input: text, encoding: "utf8" })).toMatchObject({
    status: 0,
    stderr: "",
  });

  const namedIn = (file: string) => [
    ...new Set(
      readFileSync(file, "utf8")
        .match(/muster_\w+/g)!
        .map((name) => name.replace(/_bucket$/, "")),
    ),
  ];
  expect(namedIn("docs/monitoring.md").sort()).toEqual(namesOf(text).sort());
  for (const example of ["alerts.yml", "grafana.json"])
    expect(namesOf(text)).toEqual(expect.arrayContaining(namedIn(`examples/monitoring/${example}`)));
});
