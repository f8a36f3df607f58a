import { readdirSync, readFileSync } from "node:fs";
import { Redis } from "ioredis";
import { expect, test } from "vitest";
import { poolOn } from "../scheduling/pool.ts";
import { startMuster } from "../support/api.ts";
import { auditPool } from "../support/audit.ts";
import { startRedis } from "../support/redis.ts";

const files = readdirSync(import.meta.dirname).filter((file) => file.endsWith(".json"));

test.for(files)(
  "a store saved as %s opens whole, and its work goes on",
  async (file, { onTestFinished, signal }) => {
    const saved = JSON.parse(readFileSync(new URL(file, import.meta.url), "utf8"));
    const redis = await startRedis();
    const client = new Redis({ path: redis.socket });
    for (const [key, dump] of Object.entries<string>(saved.keys))
      await client.restore(key, 0, Buffer.from(dump, "base64"));
    const muster = await startMuster({ redis });
    onTestFinished(async () => {
      client.disconnect();
      await muster.close();
      await redis.stop();
    });

    for (const [path, answer] of Object.entries<object>(saved.answers))
      expect((await muster.get(path)).body, path).toMatchObject(answer);
    expect((await muster.get(`/v1/tasks/${saved.running}/output`, { token: saved.token })).text).toBe(
      "compiling",
    );

    const pool = poolOn(muster, "default", signal);
    await pool.finish(saved.lease);
    await muster.advance(61);
    expect(await pool.order({ dimensions: { os: "linux" } })).toEqual(["deploy", "urgent", "mac", "later"]);
    expect(await pool.status(await pool.submit({ reuse: true, payload: "r" }))).toBe("succeeded: reused");
    await auditPool(client, "muster", "default");
  },
);
