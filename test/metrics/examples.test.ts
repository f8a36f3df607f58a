import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { httpClient, type Muster, startMuster } from "../support/api.ts";
import { killAtExit, outputMatching } from "../support/process.ts";

const example = (name: string) => readFileSync(`examples/monitoring/${name}`, "utf8");

let muster: Muster;
beforeAll(async () => void (muster = await startMuster()));
afterAll(() => muster.close());

/** Runs Prometheus on the example files, with their waits taken out. */
async function startPrometheus() {
  const dir = mkdtempSync(join(tmpdir(), "muster-prometheus-"));
  const { token } = (await muster.post("/v1/tokens", { name: "prometheus", role: "read" })).body;
  const config = example("prometheus.yml")
    .replaceAll("15s", "1s")
    .replace("127.0.0.1:8470", new URL(muster.url).host);
  writeFileSync(join(dir, "muster-token"), `${token}\n`);
  writeFileSync(join(dir, "prometheus.yml"), config);
  writeFileSync(join(dir, "alerts.yml"), example("alerts.yml").replace(/for: \w+/g, "for: 0s"));
  const flags = [
    "--config.file=prometheus.yml",
    "--storage.tsdb.path=data",
    "--web.listen-address=127.0.0.1:0",
  ];
  const child = killAtExit(spawn("prometheus", flags, { cwd: dir }));
  onTestFinished(async () => {
    if (child.kill("SIGKILL")) await once(child, "exit");
    rmSync(dir, { recursive: true, force: true });
  });
  const [[, address]] = await Promise.all([
    outputMatching(child, /"Listening on".* address=(\S+)\s/),
    outputMatching(child, /Server is ready/),
  ]);
  return httpClient(`http://${address}`);
}

test("promtool accepts the alert rules", () => {
  const check = spawnSync("promtool", ["check", "rules", "examples/monitoring/alerts.yml"], {
    encoding: "utf8",
  });
  expect(check).toMatchObject({ status: 0, stdout: expect.stringContaining("SUCCESS") });
});

test("Prometheus scrapes it, a stranded queue fires its alert, and every Grafana panel has data", async () => {
  await muster.redis.call("CONFIG", "SET", "maxmemory", "1gb");
  await muster.post("/v1/tasks", { pool: "ci", dimensions: { gpu: "a100" } });
  const prometheus = await startPrometheus();
  const query = async (expression: string) =>
    (await prometheus.get(`/api/v1/query?${new URLSearchParams({ query: expression })}`)).body.data.result;
  const firing = async () =>
    (await query('ALERTS{alertstate="firing"}')).map(({ metric }: { metric: object }) => metric);
  const patiently = { timeout: 45_000, interval: 200 };

  await expect.poll(firing, patiently).toMatchObject([{ alertname: "MusterQueueStranded", pool: "ci" }]);
  await muster.post("/v1/poll", { pool: "ci", bot: "gpu", dimensions: { gpu: "a100" } });
  await expect.poll(firing, patiently).toEqual([]);

  for (const { title, targets } of JSON.parse(example("grafana.json")).panels)
    for (const { expr } of targets) {
      const filledIn = expr.replaceAll("$pool", ".+").replaceAll("$__rate_interval", "1m");
      await expect.poll(() => query(filledIn), { ...patiently, message: title }).not.toEqual([]);
    }
}, 120_000);

test("the KEDA scaler's URL gives the demand for its kind of bot", async () => {
  const [, path, field] = /url: http:\/\/[^/]+(\S+).*valueLocation: (\w+)/s.exec(example("keda.yml"))!;
  await muster.post("/v1/tasks", { dimensions: { os: "linux" }, cost: 3 });
  await muster.post("/v1/tasks", { dimensions: { os: "macos" }, cost: 5 });
  expect((await muster.get(path!)).body[field!]).toBe(3);
});
