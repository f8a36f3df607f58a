// Each process is killed at a set point of a transfer, which a gateway between it and the server sees.
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { createServer, request as forward } from "node:http";
import type { AddressInfo } from "node:net";
import { pipeline } from "node:stream";
import { expect, onTestFinished, test } from "vitest";
import { eventually, scratchDirectory } from "../bot/processes.ts";
import { farmOn } from "../cli/farm.ts";
import { freePort } from "../support/network.ts";
import { spawnServer } from "../support/process.ts";
import { startRedis } from "../support/redis.ts";
import { noise } from "../support/noise.ts";
import { startMinio } from "./minio.ts";
import { makeTree, readTree } from "./trees.ts";

const SIZE = 40_000_000;
const COPY = ["run", "-i", "input", "-o", "output", "--", "sh", "-c", "cat input input > output"];

async function startWatcher(port: number) {
  const bytes = { upload: 0, download: 0 };
  const traps = new Set<{ way: keyof typeof bytes; after: number; spring(): void }>();
  let mostBodyBytes = Infinity;
  function count(way: keyof typeof bytes, { length }: Buffer) {
    bytes[way] += length;
    for (const trap of traps)
      if (trap.way === way && bytes[way] > trap.after && traps.delete(trap)) trap.spring();
  }
  const server = createServer((request, reply) => {
    const { method, headers, url: path } = request;
    if (Number(headers["content-length"]) > mostBodyBytes)
      return void request.resume().on("end", () => reply.writeHead(413).end("<html>"));
    const upstream = forward({ host: "127.0.0.1", port, method, path, headers, agent: false }, (answer) => {
      if (path!.includes("/download")) answer.on("data", (chunk) => count("download", chunk));
      pipeline(answer, reply.writeHead(answer.statusCode!, answer.headers), () => {});
    });
    if (path!.includes("/upload")) request.on("data", (chunk) => count("upload", chunk));
    request.pipe(upstream.on("error", () => reply.destroy()));
    reply.on("close", () => upstream.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    bytes,
    refuseBodiesOver: (most: number) => (mostBodyBytes = most),
    /** Acts in the middle of a pack, once this many more bytes have passed. */
    after: (more: number, way: keyof typeof bytes, act: () => unknown) =>
      new Promise((resolve) => traps.add({ way, after: bytes[way] + more, spring: () => resolve(act()) })),
  };
}

async function startFarm(files: string[] = [], env = {}) {
  const redis = await startRedis();
  const setUp = {
    port: await freePort(),
    dataDir: scratchDirectory(),
    args: ["--redis", redis.url, ...files],
    env,
  };
  let server = await spawnServer(setUp);
  onTestFinished(() => server.kill().then(redis.stop));
  const watcher = await startWatcher(setUp.port);
  const farm = farmOn({ url: watcher.url, token: server.token });
  const input = noise("input", SIZE);
  const cwd = makeTree({ input });
  const cache = { XDG_CACHE_HOME: scratchDirectory() };
  return {
    ...farm,
    watcher,
    cwd,
    expected: readTree(makeTree({ input, output: Buffer.concat([input, input]) })),
    copy: () => farm.start(COPY, { cwd, env: cache }),
    crashServer: async () => void (server = await server.kill().then(() => spawnServer(setUp))),
  };
}

test.each(["a folder", "MinIO"])(
  "killing the server in each transfer loses nothing, with %s",
  async (store) => {
    const minio = store === "MinIO" ? await startMinio() : undefined;
    onTestFinished(() => minio?.stop());
    const farm = await startFarm(minio && ["--files", "s3://files"], minio?.env);
    const { watcher, crashServer } = farm;
    await farm.startBot();
    const crashes = [
      watcher.after(SIZE / 2, "upload", crashServer),
      watcher.after(SIZE / 2, "download", crashServer),
      watcher.after(SIZE * 1.9, "upload", crashServer),
      watcher.after(SIZE * 1.9, "download", crashServer),
    ];
    expect((await farm.copy().ended).code).toBe(0);
    await Promise.all(crashes);
    expect(readTree(farm.cwd)).toEqual(farm.expected);
    expect((await farm.client.listTasks({ pool: farm.pool })).items).toMatchObject([{ attempts: [{}] }]);
  },
);

test("killing the bot as it fetches and as it sends loses nothing, and it goes on from its cache", async () => {
  const { watcher, startBot, copy, cwd, expected, client, pool } = await startFarm();
  const workDir = scratchDirectory();
  const start = () => startBot("worker", ["--work-dir", workDir]);
  let bot = await start();
  const kill = () => (bot.child.kill("SIGKILL"), bot.ended);
  const killedFetching = watcher.after(SIZE * 0.75, "download", kill);
  const killedSending = watcher.after(SIZE * 1.5, "upload", kill);
  const run = copy();
  await killedFetching;
  bot = await start();
  await killedSending;
  const [task] = (await client.listTasks({ pool })).items;
  expect((await client.listFiles(task!.id)).items).toEqual([]);
  expect(watcher.bytes.download).toBeLessThan(SIZE * 1.4);
  bot = await start();
  expect((await run.ended).code).toBe(0);
  expect(readTree(cwd)).toEqual(expected);
  await eventually(() => expect(readdirSync(workDir)).toEqual([expect.stringMatching(/^muster-bot-/)]));
});

test("a muster run that is killed as it sends goes on from there, also through a proxy that takes 1 MB", async () => {
  const { watcher, startBot, copy, cwd, expected } = await startFarm();
  watcher.refuseBodiesOver(2 ** 20);
  const first = copy();
  await watcher.after(SIZE * 0.75, "upload", () => (first.child.kill("SIGKILL"), first.ended));
  const second = copy();
  await second.prints("has waited");
  expect(watcher.bytes.upload).toBeLessThan(SIZE * 1.1);
  await startBot();
  expect((await second.ended).code).toBe(0);
  expect(readTree(cwd)).toEqual(expected);
});
