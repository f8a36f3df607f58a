import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { type AddressInfo, createServer as createTcpServer, type Server } from "node:net";
import { build } from "esbuild";
import { expect, onTestFinished, test, vi } from "vitest";
import { connect } from "../../src/client/index.ts";
import { proxyFor } from "../../src/outbound/outbound.ts";
import { eventually, scratchDirectory } from "../bot/processes.ts";
import { farmOn, useFarm } from "../cli/farm.ts";
import { spawnServer } from "../support/process.ts";
import { startGateway } from "./gateway.ts";

const newFarm = useFarm();
const PROXY = "http://proxy.test:3128";
const userAgent = expect.stringMatching(/^muster\/\d+\.\d+\.\d+/);

async function listen(server: Server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

test.each([
  ["http://ci.test", { http_proxy: PROXY }, PROXY],
  ["http://ci.test", { http_proxy: "", HTTP_PROXY: " proxy.test:3128\r" }, PROXY],
  ["https://ci.test", { HTTPS_PROXY: PROXY }, PROXY],
  ["https://ci.test", { http_proxy: PROXY }, undefined],
  ["http://ci.test", { https_proxy: PROXY }, undefined],
])("%s with %j goes through %s", (url, env, proxy) => {
  expect(proxyFor(url, env)).toBe(proxy);
});

test.each([
  ["", ["localhost", "a.localhost.", "127.8.0.1:1", "[::1]", "[::ffff:127.0.0.1]"], ["127.0.0.1.test"]],
  ["a.test, .B.test *.c.test", ["a.test", "x.a.test", "b.test", "x.c.test:1"], ["xa.test", "test"]],
  ["a.test:80,[fd00::1]:81", ["a.test", "[fd00::1]:81"], ["a.test:81", "[fd00::1]"]],
  ["10.0.0.0/8,fd00::/8,192.0.2.1", ["10.2.3.4", "[fd00::5]", "192.0.2.1"], ["11.0.0.1", "192.0.2.2"]],
  ["10.0.0.0/,10.0.0.0/99,,.", [], ["10.0.0.1", "a.test"]],
  ["a.test, *", ["b.test", "10.0.0.1"], []],
])("no_proxy=%j spares %j and not %j", (NO_PROXY, spared, proxied) => {
  const isSpared = (host: string) => !proxyFor(`http://${host}`, { http_proxy: PROXY, NO_PROXY });
  expect([...spared, ...proxied].filter(isSpared)).toEqual(spared);
});

test("a proxy that is no URL is named, and its password is not", () => {
  expect(() => proxyFor("https://ci.test", { https_proxy: "http://me:hunter2@" })).toThrow(
    /^https_proxy must be a URL such as \S+3128$/,
  );
});

test("a bot and `muster run` work through http_proxy", async () => {
  const { server, start, startBot } = newFarm();
  const { address, seen } = await startGateway(server.url);
  const env = { MUSTER_URL: "http://muster.test", http_proxy: `me:p%40ss@${address}`, no_proxy: "none" };
  await startBot("worker", [], { env });
  expect(await start(["run", "echo", "hello"], { env }).ended).toMatchObject({ code: 0, stdout: "hello\n" });
  for (const { url, headers } of seen) {
    expect(url).toMatch(/^http:\/\/muster.test\/v1\//);
    expect(headers).toMatchObject({
      "user-agent": userAgent,
      "proxy-authorization": `Basic ${btoa("me:p@ss")}`,
    });
  }
});

test("events stream through a proxy, and end with their signal", async () => {
  const { server, pool, submit } = newFarm();
  vi.stubEnv("http_proxy", (await startGateway(server.url)).address);
  onTestFinished(() => void vi.unstubAllEnvs());
  const stop = new AbortController();
  const client = connect({ url: "http://muster.test", token: server.token });
  const events = client.events({ pool }, { signal: stop.signal, onOpen: () => void submit() });
  expect((await events.next()).value).toMatchObject({ data: { state: "queued" } });
  const next = events.next();
  stop.abort();
  await expect(next).rejects.toMatchObject({ name: "AbortError" });
});

test("https_proxy gets a tunnel, and the certificate is still checked", async () => {
  const pem = `${scratchDirectory()}/muster.pem`;
  const request = `req -x509 -nodes -newkey rsa:2048 -subj /CN=muster.test -out ${pem} -keyout ${pem}`;
  execFileSync("openssl", request.split(" "), { stdio: "ignore" });
  const target = createTlsServer({ cert: readFileSync(pem), key: readFileSync(pem) }, (_request, reply) =>
    reply.end("figures\n"),
  );
  const { address, seen } = await startGateway(await listen(target));
  const stats = (MUSTER_URL: string) =>
    newFarm().start(["stats"], { env: { MUSTER_URL, https_proxy: address, NODE_EXTRA_CA_CERTS: pem } }).ended;
  expect(await stats("https://muster.test")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("figures"),
  });
  expect(seen).toMatchObject([
    { method: "CONNECT", url: "muster.test:443", headers: { "user-agent": userAgent } },
  ]);
  expect(await stats("https://other.test")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("cert"),
  });
});

test("a proxy that never opens its tunnel is given up on in time", async () => {
  vi.stubEnv("https_proxy", await listen(createTcpServer((socket) => socket.unref())));
  onTestFinished(() => void vi.unstubAllEnvs());
  const client = connect({ url: "https://muster.test", token: "t", timeoutSecs: 0.1, retrySecs: 0 });
  await expect(client.stats()).rejects.toThrow("no answer in 0.1 s");
});

test("loopback is reached directly, with a User-Agent", async () => {
  const { server, start } = newFarm();
  const [front, proxy] = [await startGateway(server.url), await startGateway(server.url)];
  const env = { MUSTER_URL: front.address, http_proxy: proxy.address };
  expect((await start(["stats"], { env }).ended).code).toBe(0);
  expect([front.seen[0]!.headers["user-agent"], proxy.seen]).toEqual([userAgent, []]);
});

test("a webhook goes through the server's proxy", async () => {
  const { address, seen } = await startGateway(await listen(createServer((_request, reply) => reply.end())));
  const server = await spawnServer({ env: { http_proxy: address } });
  onTestFinished(async () => void (await server.stop()));
  const { client, pool, submit } = farmOn(server);
  await client.patchPool(pool, {
    webhook: { url: "http://hooks.test/ended?from=muster", secret: `whsec_${btoa("s".repeat(32))}` },
  });
  await client.cancelTask(await submit());
  await eventually(() =>
    expect(seen).toMatchObject([
      { url: "http://hooks.test/ended?from=muster", headers: { "user-agent": userAgent } },
    ]),
  );
});

test("a bot rides out a gateway's refusals of every call, and its task runs once", async () => {
  const { server, startBot, submit, client, outputOf } = newFarm();
  const gateway = await startGateway(server.url);
  await startBot("worker", [], { env: { MUSTER_URL: gateway.address } });
  gateway.refuseFirst(429, 524);
  const id = await submit({ payload: { command: "sleep 0.3; echo done" } });
  expect((await client.waitForTask(id)).attempts).toMatchObject([{ outcome: "succeeded" }]);
  expect(await outputOf(id)).toBe("done\n");
});

test("the package's client still bundles for a browser", async () => {
  const { errors } = await build({
    entryPoints: ["src/client/index.ts"],
    bundle: true,
    format: "esm",
    write: false,
  });
  expect(errors).toEqual([]);
});
