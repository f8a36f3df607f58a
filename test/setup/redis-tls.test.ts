import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import tls from "node:tls";
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { primariesOf } from "../../src/store/redis-clients.ts";
import { connect, forThisTest, serveOn } from "../production/fixtures.ts";
import { freePort, makeCertificate } from "../support/network.ts";
import { startRedis } from "../support/redis.ts";
import { startCluster, startSentinelGroup, until } from "../support/redis-topologies.ts";

const dir = mkdtempSync(join(tmpdir(), "muster-tls-"));
afterAll(() => rmSync(dir, { recursive: true }));

/** For a name alone, while the nodes announce 127.0.0.1. */
const files = makeCertificate(dir, "DNS:localhost");
const stranger = makeCertificate(dir, "DNS:stranger", "stranger");
const trust = `tlsCa=${files.cert}`;
const login = `${trust}&tlsCert=${files.cert}&tlsKey=${files.key}`;

describe.each([
  ["one Redis", async () => startRedis({ port: await freePort(), tls: files })],
  ["Sentinel", () => startSentinelGroup({ tls: files })],
  ["a Cluster", () => startCluster({ replicas: false, tls: files })],
])("%s over TLS", (_, start) => {
  test("runs a task with a client certificate, names every node, and says what a bad URL lacks", async () => {
    const byAddress = (await forThisTest(start())).url.replace("redis", "rediss");
    const byName = byAddress.replaceAll("127.0.0.1", "localhost");
    const open = (url) => connect(url, { minReplicas: 0 });

    await expect(open(byName)).rejects.toThrow(/not trusted.*tlsCa/);
    await expect(open(`${byName}?${trust}`)).rejects.toThrow(/client certificate.*tlsCert and tlsKey/);
    await expect(open(`${byName}?${trust}&tlsCert=${stranger.cert}&tlsKey=${stranger.key}`)).rejects.toThrow(
      "trusts the URL's tlsCert",
    );
    await expect(open(`${byAddress}?${login}`)).rejects.toThrow(
      /is for DNS:localhost, not for 127.0.0.1.*tlsServerName/,
    );
    await expect(open(`${byAddress}?${login}&tlsServerName=other`)).rejects.toThrow("not for other or");
    expect(await (await open(`${byAddress}?${login}&tlsServerName=localhost`)).isReady()).toBe(true);

    const dial = vi.spyOn(tls, "connect");
    onTestFinished(() => dial.mockRestore());
    for (const node of primariesOf((await open(`${byName}?${login}`)).client)) {
      const copy = node.duplicate();
      await copy.connect();
      expect(await copy.ping().finally(() => copy.disconnect())).toBe("PONG");
    }
    expect(new Set(dial.mock.calls.map(([options]) => options.servername))).toEqual(new Set(["localhost"]));

    const server = await serveOn(`${byName}?${login}`, { args: ["--min-replicas", "0"] });
    await until("the server is ready", server.isReady);
    const id = await server.submit();
    await server.finish((await server.poll({ bot: "bot" }))[0].lease);
    expect((await server.task(id)).state).toBe("succeeded");
  });
});

test.each(["rediss://HOST", "rediss+sentinel://HOST/main", "rediss+cluster://HOST"])(
  "a proxy in front of %s is told the name",
  async (form) => {
    const names = new Set();
    const pem = { cert: readFileSync(files.cert), key: readFileSync(files.key) };
    const proxy = tls.createServer(pem, (socket) => void (names.add(socket.servername), socket.destroy()));
    onTestFinished(() => void proxy.close());
    await once(proxy.listen(0, "127.0.0.1"), "listening");
    const host = `localhost:${(proxy.address() as AddressInfo).port}`;
    await expect(connect(`${form.replace("HOST", host)}?${trust}`)).rejects.toThrow("Cannot use Redis");
    expect(names).toEqual(new Set(["localhost"]));
  },
);

test("a file that is missing or no PEM is named before anything is dialled", async () => {
  await expect(connect(`rediss://localhost?tlsCa=${dir}/absent`)).rejects.toThrow(/PEM files.*absent/);
  await expect(connect(`rediss://localhost?tlsCert=${files.key}&tlsKey=${files.key}`)).rejects.toThrow("PEM");
});
