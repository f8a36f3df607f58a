// An audit that cannot fail would prove nothing.
import { Redis } from "ioredis";
import { Packr } from "msgpackr";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type Muster, startMuster } from "../support/api.ts";
import { auditPool } from "../support/audit.ts";
import { unpack } from "../support/audit/layouts.ts";

let muster: Muster;
let client: Redis;

beforeAll(async () => {
  muster = await startMuster();
  client = new Redis(muster.redis.socket);
  const tasks = [
    { alias: "build", payload: "x".repeat(500), concurrency: { key: "main" }, idempotencyKey: "build-1" },
    { dependsOn: ["build"] },
    { dimensions: { os: "macos" } },
    {},
  ];
  await muster.post("/v1/tasks/batch", { tasks });
  await muster.post("/v1/poll", { bot: "b0", claimId: "c1", capacity: 2, maxTasks: 2, waitSecs: 0 });
  await muster.stop();
});

afterAll(async () => {
  client.disconnect();
  await muster.close();
});

/** Audits a copy of the pool, so that each test damages its own. */
async function auditAfter(damage: (key: string) => Promise<unknown>) {
  for (const key of await client.keys("muster:{default}:*"))
    await client.copy(key, key.replace("muster", "copy"), "REPLACE");
  await damage("copy:{default}:pool");
  return auditPool(client, "copy", "default").finally(async () => client.del(await client.keys("copy:*")));
}

test("a sound pool passes", async () => {
  await expect(auditAfter(async () => {})).resolves.toBeUndefined();
});

test("a counter that is off by one is named", async () => {
  const audit = auditAfter(async (key) => {
    const state = unpack<{ tasks: { queued: number } }>((await client.hgetBuffer(key, "state"))!);
    state.tasks.queued++;
    await client.hset(key, "state", new Packr({ useRecords: false }).pack(state));
  });
  await expect(audit).rejects.toThrow("the count of queued tasks is 2, but should be 1");
});

test.each([
  ["heads", /heads\[.*\] is undefined/],
  ["depths", /depths\[.*\] is undefined/],
  ["timers", /the timer of queued \w+ is due at Infinity/],
  ["held:b0", /what b0 holds lacks/],
  ["claims", /live leases of claims/],
  ["texts", /the length of texts/],
  ["idempotency", /kept tasks of idempotency keys/],
  ["admitted:main", /admitted:main lacks/],
  ["pages", /page \w+ is not listed/],
])("the loss of %s is noticed", async (name, complaint) => {
  await expect(auditAfter((key) => client.del(`${key}:${name}`))).rejects.toThrow(complaint);
});

test("a key that belongs to nothing is noticed", async () => {
  await expect(auditAfter((key) => client.sadd(`${key}:held:gone`, "task"))).rejects.toThrow(
    'the key "held:gone" belongs to nothing',
  );
});

test("a pool that does not exist does not pass", async () => {
  await expect(auditPool(client, "muster", "missing")).rejects.toThrow("There is no pool");
});
