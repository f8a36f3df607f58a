import { expect, test } from "vitest";
import { Memory } from "../../src/pools/memory.ts";
import type { Link } from "../../src/store/link.ts";
import { PoolKeys } from "../../src/store/pool/keys.ts";

/** The room of each pool, in a Redis with a ceiling of 1,000 that measures 1,100. */
async function roomsOf(sizes: number[]) {
  const pools = sizes.map((storeBytes, at) => ({
    keys: new PoolKeys("muster", `p${at}`),
    storeBytes,
    heapBytes: 0,
  }));
  const link = { nodeOf: () => "", memory: async () => ({ used: 1100, ceiling: 1000 }) } as unknown as Link;
  const memory = new Memory(link, { known: () => pools, refresh: async () => {} });
  await memory.readingFor(pools[0]!.keys).renew();
  return pools.map((pool) => Math.max(Math.round(memory.roomFor(pool)), 0));
}

test("requests in transit for a full pool take no room from the small pools, which share a reserve", async () => {
  expect(await roomsOf([800, 10, 20])).toEqual([0, 50, 50]);
  expect(await roomsOf([400, 400, 10])).toEqual([0, 0, 70]);
  expect(await roomsOf([800, 50, 40])).toEqual([0, 0, 0]);
});

test("there is no reserve in a Redis that something else has filled", async () => {
  expect(await roomsOf([100, 10])).toEqual([0, 0]);
});
