import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import type { Redis } from "ioredis";

/** What the released code stored and answered. save-busy.ts says what is in it. */
export const saved = JSON.parse(
  String(gunzipSync(readFileSync(new URL("format-2-busy.json.gz", import.meta.url)))),
);

export const POOLS = ["default", "controlled", "hooks", "cascade", "tagged", ...Object.keys(saved.order)];

export async function restoreKeys(client: Redis, keys: Record<string, string>) {
  await client.flushall();
  await Promise.all(
    Object.entries(keys).map(([key, dump]) => client.restore(key, 0, Buffer.from(dump, "base64"))),
  );
}
