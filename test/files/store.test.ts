import { randomUUID } from "node:crypto";
import { appendFileSync, cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pino } from "pino";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import type { MusterClient } from "../../src/client/index.ts";
import { type FileSettings, FileStore } from "../../src/files/file-store.ts";
import type { ObjectStore } from "../../src/files/object-store.ts";
import { openStore } from "../../src/files/open-store.ts";
import { connectRedis, type RedisConnection } from "../../src/store/connection.ts";
import { FileCatalog } from "../../src/store/file-catalog.ts";
import { fetchFiles } from "../../src/tree/fetch-files.ts";
import { hashOf, layOutPack } from "../../src/tree/pack.ts";
import { uploadInputs } from "../../src/tree/upload-inputs.ts";
import { scratchDirectory } from "../bot/processes.ts";
import { startRedis, type TestRedis } from "../support/redis.ts";
import { noise } from "../support/noise.ts";
import { startMinio } from "./minio.ts";
import { makeTree, ODD_TREE, readTree, type Tree } from "./trees.ts";

let redis: TestRedis;
let connection: RedisConnection;
let minio: Awaited<ReturnType<typeof startMinio>>;

beforeAll(async () => {
  [redis, minio] = await Promise.all([startRedis(), startMinio()]);
  connection = await connectRedis({ url: redis.url, log: pino({ level: "silent" }) });
});
afterAll(() => Promise.all([connection?.close(), redis?.stop(), minio?.stop()]));

const inFolder = () => scratchDirectory();
const inMinio = () => `s3://files/a folder+é/${randomUUID()}`;

/** Servers on one Redis prefix, whose tasks are the hashes in `named`. No upload is held unless asked. */
function deployment(location: string) {
  vi.stubEnv("XDG_CACHE_HOME", scratchDirectory());
  const prefix = randomUUID();
  const catalog = new FileCatalog(connection, prefix);
  const named = new Set<string>();
  const logs: string[] = [];

  async function addServer(settings: Partial<FileSettings> = {}, place = location) {
    const objects = await openStore(place, minio.env);
    const log = pino({}, { write: (line: string) => void logs.push(line) });
    const namedManifests = vi.fn(async () => [...named]);
    const store = new FileStore({ objects, catalog, log, namedManifests, holdMs: 0, ...settings });
    onTestFinished(() => store.close());
    const moved = { up: 0, down: 0 };
    type InPool = { pool: string };
    const calls = {
      checkManifest: async (hash: string, { pool }: InPool) => ({ missing: await store.missing(pool, hash) }),
      uploadChunks: (hash: string, pack: Buffer, { pool }: InPool) => (
        (moved.up += pack.length),
        store.upload(pool, hash, pack)
      ),
      async downloadChunks(hash: string, request: { chunks: string[]; verify: boolean }, { pool }: InPool) {
        const pack = await store.download(pool, hash, request, async () => {});
        return ((moved.down += pack.length), pack);
      },
    };
    const client = calls as unknown as MusterClient;
    const send = (tree: Tree | string, pool = "p") =>
      uploadInputs(["."], { client, pool, directory: typeof tree === "string" ? tree : makeTree(tree) });
    async function fetch(hash: string, pool = "p", to = scratchDirectory()) {
      await fetchFiles(hash, to, { client, pool });
      return readTree(to);
    }
    return { store, objects, namedManifests, calls, moved, send, fetch };
  }

  async function stored(objects: ObjectStore, id?: string) {
    const packs = await objects.list(`${id ?? (await catalog.storeId())}/pools/p`);
    return packs.reduce((sum, { name }) => sum + Number(name.split("-")[1]), 0);
  }
  return { prefix, catalog, named, logs, addServer, stored };
}

describe.each([
  ["a folder", inFolder],
  ["MinIO", inMinio],
])("in %s", (_, place) => {
  test("a tree comes back as it was through another server, and only in its pool", async () => {
    const { addServer } = deployment(place());
    const [first, second] = [await addServer(), await addServer()];
    const root = makeTree(ODD_TREE);
    const hash = await first.send(root);
    expect(await second.fetch(hash)).toEqual(readTree(root));
    await expect(second.fetch(hash, "other")).rejects.toMatchObject({ code: "files_missing" });
    expect(await second.store.missing("other", hash)).toEqual([hash]);
  });

  test("only what changed is sent and fetched", async () => {
    const { send, fetch, moved } = await deployment(place()).addServer();
    const small = Array.from({ length: 300 }, (_, at) => [`src/${at}`, noise(at, 10_000)]);
    const root = makeTree({ ...Object.fromEntries(small), big: noise("big", 5_000_000) });
    const copy = scratchDirectory();
    await fetch(await send(root), "p", copy);
    Object.assign(moved, { up: 0, down: 0 });
    appendFileSync(join(root, "src/7"), "an edit");
    appendFileSync(join(root, "big"), "an edit");
    expect(await fetch(await send(root), "p", copy)).toEqual(readTree(root));
    expect(Math.max(moved.up, moved.down)).toBeLessThan(400_000);
  });

  test("a file lasts as long as a task names it, also in a pack with others", async () => {
    const { addServer, named, stored, catalog } = deployment(place());
    const [first, second] = [await addServer(), await addServer()];
    const old = await first.send({ kept: noise(1, 100_000), gone: noise(2, 200_000) });
    const root = makeTree({ kept: noise(1, 100_000) });
    const hash = await first.send(root);
    const id = await catalog.storeId();
    named.add(old).add(hash);
    await second.store.collect();
    expect(await stored(first.objects)).toBeGreaterThan(300_000);

    named.delete(old);
    await second.store.collect();
    expect(await stored(first.objects)).toBeLessThan(101_000);
    expect(await first.fetch(hash)).toEqual(readTree(root));
    await expect(first.fetch(old)).rejects.toMatchObject({ code: "files_missing" });

    named.clear();
    await first.store.collect();
    expect([await stored(first.objects, id), await catalog.pools()]).toEqual([0, []]);
  });
});

describe("the collector", () => {
  const shared = { shared: noise("shared", 50_000) };

  test("spares an upload that no task names yet", async () => {
    const { send, fetch, store } = await deployment(inFolder()).addServer({ holdMs: 60_000 });
    const hash = await send({ a: "1" });
    await store.collect();
    expect(await fetch(hash)).toEqual({ a: "1" });
  });

  test("spares a chunk that an upload counts on after it was found unused", async () => {
    const { addServer, catalog } = deployment(inFolder());
    const [collector, other] = [await addServer(), await addServer()];
    await other.send({ ...shared, old: "1" });
    const root = makeTree({ ...shared, new: "2" });
    let hash = "";
    const retire = catalog.retire.bind(catalog);
    vi.spyOn(catalog, "retire").mockImplementationOnce(async (...args) => {
      hash = await other.send(root);
      return retire(...args);
    });
    await collector.store.collect();
    expect(other.moved.up).toBeLessThan(60_000);
    expect(await other.fetch(hash)).toEqual(readTree(root));
  });

  test("spares what a retry names, when the older task is erased under its first read", async () => {
    const { addServer, named } = deployment(inFolder());
    const { send, fetch, store, namedManifests } = await addServer();
    const hash = await send({ a: "1" });
    namedManifests.mockImplementationOnce(async () => (named.add(hash), []));
    await store.collect();
    expect(await fetch(hash)).toEqual({ a: "1" });
  });

  test("deletes nothing while the tasks cannot be read", async () => {
    const { send, fetch, store, namedManifests } = await deployment(inFolder()).addServer();
    const hash = await send({ a: "1" });
    namedManifests.mockRejectedValue(new Error("no leader"));
    await store.collect();
    expect(await fetch(hash)).toEqual({ a: "1" });
  });

  test("loses nothing when two run at once, beside a download, on chunks that are stored twice", async () => {
    const { addServer, named } = deployment(inFolder());
    const servers = [await addServer({ holdMs: 0 }), await addServer({ holdMs: 0 })];
    for (let round = 0; round < 12; round++) {
      const tree = (name: string) => ({ ...shared, [name]: noise(round % 3, 1000), round: String(round) });
      const roots = [makeTree(tree("a")), makeTree(tree("b"))];
      // Sent at once, so that both servers store a copy of the same chunks.
      const hashes = await Promise.all(servers.map(({ send }, at) => send(roots[at]!)));
      named.clear();
      named.add(hashes[0]!);
      const collected = Promise.all(servers.map(({ store }) => store.collect()));
      expect(await servers[1]!.fetch(hashes[0]!)).toEqual(readTree(roots[0]!));
      await collected;
      expect(await servers[0]!.store.missing("p", hashes[0]!)).toEqual([]);
    }
  });

  test("takes back packs that an older Redis does not list, and clears away half-written ones", async () => {
    const folder = inFolder();
    const { addServer, named, prefix, catalog } = deployment(folder);
    const { send, fetch, store } = await addServer();
    const hash = await send({ a: "1" });
    named.add(hash);
    const packs = join(folder, (await catalog.storeId())!, "pools/p");
    writeFileSync(join(packs, "cut-short.draft"), "");
    await redis.call("DEL", `${prefix}:{@files}:packs:p`);
    await vi.waitFor(async () => {
      await store.collect();
      expect(readdirSync(packs)).not.toContain("cut-short.draft");
    });
    expect(await fetch(hash)).toEqual({ a: "1" });
  });
});

describe("refusals", () => {
  test("past the ceiling, nothing but the list of files is sent, and room comes back", async () => {
    const { addServer, named } = deployment(inFolder());
    const { send, moved, store } = await addServer({ maxBytes: 1_000_000 });
    named.add(await send({ a: noise(1, 700_000) }));
    moved.up = 0;
    await expect(send({ b: noise(2, 700_000) })).rejects.toThrow(/would pass its ceiling/);
    expect(moved.up).toBeLessThan(1000);
    await store.collect();
    named.clear();
    await store.collect();
    await send({ b: noise(2, 700_000) });
  });

  test("the last tenth is kept for pools that hold little", async () => {
    const { addServer } = deployment(inFolder());
    const { send } = await addServer({ maxBytes: 1_000_000, holdMs: 60_000 });
    await send({ a: noise(1, 880_000) });
    await expect(send({ b: noise(2, 50_000) })).rejects.toThrow(/kept for pools that hold little/);
    await send({ b: noise(2, 50_000) }, "quiet");
  });

  test("a chunk that does not match its hash is not stored", async () => {
    const { store } = await deployment(inFolder()).addServer();
    const hash = hashOf("true");
    const { pack, offsets } = layOutPack([{ hash, size: 4 }]);
    pack.write("lies", offsets[0]!);
    await expect(store.upload("p", hash, pack)).rejects.toThrow(/does not match its hash/);
    await expect(store.upload("p", hash, pack.subarray(0, -1))).rejects.toThrow(/not a pack/);
    expect(await store.missing("p", hash)).toEqual([hash]);
  });

  test("one manifest gives no chunk of another", async () => {
    const { send, store } = await deployment(inFolder()).addServer();
    const [, own] = [await send({ theirs: "secret" }), await send({ ours: "1" })];
    const request = { chunks: [hashOf("secret")], verify: false };
    await expect(store.download("p", own, request, async () => {})).rejects.toThrow(/must all belong/);
  });

  test("a server with another store says so and touches nothing, until it has a copy", async () => {
    const [right, wrong] = [inFolder(), inFolder()];
    const { addServer, named, logs } = deployment(right);
    const [first, stray] = [await addServer(), await addServer({}, wrong)];
    const hash = await first.send({ a: "1" });
    named.add(hash);
    for (const step of [() => stray.send({ b: "2" }), () => stray.fetch(hash), () => stray.store.collect()])
      await expect(step()).rejects.toThrow(/same --files/);
    expect(logs.filter((line) => line.includes("not their store of files"))).toHaveLength(1);
    cpSync(right, wrong, { recursive: true });
    expect([await first.fetch(hash), await stray.fetch(hash)]).toEqual([{ a: "1" }, { a: "1" }]);
  });

  test.each([
    ["s3://absent", {}, /Cannot keep files in s3:\/\/absent\/ \(HTTP 404 NoSuchBucket\)/],
    ["s3://files", { AWS_SECRET_ACCESS_KEY: "wrong" }, /HTTP 403 SignatureDoesNotMatch/],
    ["s3://files", { AWS_ACCESS_KEY_ID: " " }, /Set AWS_ACCESS_KEY_ID/],
    ["s3://key:secret@files", {}, /^--files must be s3:\/\/BUCKET/],
    ["gs://files", {}, /must be a folder, or s3/],
  ])("%s with %j does not open", async (location, env, cause) => {
    await expect(openStore(location, { ...minio.env, ...env })).rejects.toThrow(cause);
  });
});

describe("damage", () => {
  async function storeWith(root: string) {
    const folder = inFolder();
    const { addServer, catalog } = deployment(folder);
    const server = await addServer({ isOnlyServer: true });
    const hash = await server.send(root);
    return { ...server, addServer, hash, folder, packs: join(folder, (await catalog.storeId())!, "pools/p") };
  }

  test("a chunk that rots in the store is never written out, and the next upload mends it", async () => {
    const root = makeTree({ a: noise(1, 50_000), b: noise(2, 50_000) });
    const { send, fetch, moved, hash, packs } = await storeWith(root);
    const pack = join(
      packs,
      readdirSync(packs).find((name) => name.startsWith("2-"))!,
    );
    writeFileSync(pack, readFileSync(pack).fill(0, 90_000));
    const to = scratchDirectory();
    await expect(fetch(hash, "p", to)).rejects.toMatchObject({ code: "files_missing" });
    expect(readTree(to)).toEqual({});
    moved.up = 0;
    expect(await fetch(await send(root))).toEqual(readTree(root));
    expect(moved.up).toBeLessThan(51_000);
  });

  test("the only server carries on after its folder is deleted", async () => {
    const root = makeTree({ a: "1" });
    const { addServer, folder } = await storeWith(root);
    rmSync(folder, { recursive: true });
    const { send, fetch } = await addServer({ isOnlyServer: true });
    expect(await fetch(await send(root))).toEqual({ a: "1" });
  });

  test("a file that changes while it is sent is read again", async () => {
    const { send, fetch, calls } = await deployment(inFolder()).addServer();
    const root = makeTree({ a: "before" });
    const { checkManifest } = calls;
    vi.spyOn(calls, "checkManifest").mockImplementationOnce((...args) => {
      writeFileSync(join(root, "a"), "after!");
      return checkManifest(...args);
    });
    expect(await fetch(await send(root))).toEqual({ a: "after!" });
  });

  test("a download that broke off goes on from where it was", async () => {
    const root = makeTree({ big: noise(1, 20_000_000) });
    const { fetch, calls, hash } = await storeWith(root);
    const { downloadChunks } = calls;
    let count = 0;
    const spy = vi.spyOn(calls, "downloadChunks");
    spy.mockImplementation((...args) =>
      ++count > 7 ? Promise.reject(new Error("cut")) : downloadChunks(...args),
    );
    const to = scratchDirectory();
    await expect(fetch(hash, "p", to)).rejects.toThrow("cut");
    expect(readTree(to)).toEqual({});
    spy.mockClear().mockImplementation(downloadChunks);
    expect(await fetch(hash, "p", to)).toEqual(readTree(root));
    // Of six packs, three were whole and three under way.
    expect(spy.mock.calls.length).toBeLessThanOrEqual(3);
  });
});
