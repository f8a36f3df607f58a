import { chmodSync, mkdirSync, readdirSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { BotStorage } from "../../src/bot/storage.ts";
import { Pace } from "../../src/tree/pace.ts";
import { hashOf, layOutPack, readHeader } from "../../src/tree/pack.ts";
import { scratchDirectory } from "../bot/processes.ts";

test("the caches that were used longest ago go first", async () => {
  const storage = new BotStorage("bot", { workDir: scratchDirectory(), keepFreeBytes: 0 });
  const names = Array.from({ length: 202 }, (_, at) => `cache-${at}`);
  names.forEach((name, at) => {
    mkdirSync(storage.placeOf(name));
    utimesSync(storage.placeOf(name), 1000 - at, 1000 - at);
  });
  await storage.trim();
  expect(storage.cacheNames().sort()).toEqual(names.slice(0, 200).sort());
});

test("on a short disk, fetched chunks stay only while a task needs them", async () => {
  const storage = new BotStorage("bot", { workDir: scratchDirectory(), keepFreeBytes: Infinity });
  const chunk = { hash: hashOf("x"), size: 1 };
  const { pack, offsets } = layOutPack([chunk]);
  pack.write("x", offsets[0]!);
  await storage.withChunks(async (cache) => {
    await cache.add(pack, readHeader(pack));
    await storage.trim();
    expect(cache.read(chunk.hash).toString()).toBe("x");
  });
  await storage.trim();
  expect(await storage.withChunks((cache) => cache.lacking([chunk], new Pace()))).toEqual([chunk]);
});

test("a folder that others could have filled is neither advertised nor used", () => {
  const workDir = scratchDirectory();
  const storage = new BotStorage("bot", { workDir });
  mkdirSync(storage.placeOf("npm"));
  expect(storage.cacheNames()).toEqual(["npm"]);
  chmodSync(join(workDir, readdirSync(workDir)[0]!), 0o777);
  expect(storage.cacheNames()).toEqual([]);
  expect(() => storage.placeOf("npm")).toThrow(/not this user's alone/);
});
