// These files need systemd, Docker or Kubernetes to run, so they are only read.
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { ACCESS } from "../../src/server/access.ts";

const text = (file) => readFileSync(file, "utf8");
const yaml = (file) =>
  parseAllDocuments(text(file)).map((document) => (expect(document.errors).toEqual([]), document.toJS()));

test.runIf(process.platform === "linux")("systemd accepts the units, which have a user each", () => {
  const units = ["muster", "muster-bot"].map((name) => `examples/systemd/${name}.service`);
  const { status, stderr } = spawnSync("systemd-analyze", ["verify", ...units], { encoding: "utf8" });
  // An unknown setting is only a warning, and the system's own units may have some.
  expect([status, stderr.match(/.*muster.*/g)]).toEqual([0, null]);
  expect(units.map((unit) => /^User=(.*)/m.exec(text(unit))![1])).toEqual(["muster", "muster-bot"]);
});

test("the image starts under an init that it installs", () => {
  expect(text("Dockerfile")).toMatch(/apt-get install .* tini\b.*^ENTRYPOINT \["tini", "--", "muster"\]/ms);
});

test("the compose file's bot has time to stop, and neither the admin token nor a way to Redis", () => {
  const { bot, redis } = yaml("docker-compose.yml")[0].services;
  expect(bot.stop_grace_period).toBe("10m");
  expect(JSON.stringify(bot)).not.toMatch(/ADMIN|volumes|env_file/);
  expect(bot.networks.filter((network) => redis.networks.includes(network))).toEqual([]);
});

test("the Kubernetes example agrees with itself, the server's routes and the KEDA scaler", () => {
  const [service, servers, bots] = yaml("examples/kubernetes/muster.yml");
  const [login, scaler] = yaml("examples/monitoring/keda.yml");
  const [server, bot] = [servers, bots].map(({ spec }) => spec.template.spec.containers[0]);
  const { name, namespace } = service.metadata;
  const [{ port }] = service.spec.ports;
  const origin = `http://${name}.${namespace}.svc:${port}`;

  for (const { metadata } of [servers, bots, login, scaler]) expect(metadata.namespace).toBe(namespace);
  for (const { spec } of [servers, bots])
    expect(spec.selector.matchLabels).toEqual(spec.template.metadata.labels);
  expect(service.spec.selector).toEqual(servers.spec.template.metadata.labels);
  expect(text("Dockerfile")).toContain(`MUSTER_PORT=${port}`);
  for (const { httpGet } of [server.readinessProbe, server.livenessProbe])
    expect([ACCESS[`GET ${httpGet.path}`], httpGet.port]).toEqual(["public", port]);
  expect(bot.env).toEqual([{ name: "MUSTER_URL", value: origin }]);
  expect(bot.envFrom).not.toEqual(server.envFrom);

  const { url, targetValue } = scaler.spec.triggers[0].metadata;
  expect([new URL(url).origin, scaler.spec.scaleTargetRef.name]).toEqual([origin, bots.metadata.name]);
  expect(bot.args).toEqual(["bot", "--capacity", targetValue]);
});
