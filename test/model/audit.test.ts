// An audit that cannot fail would prove nothing.
import { Redis } from "ioredis";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type Muster, startMuster } from "../support/api.ts";
import { auditPool } from "../support/audit.ts";

let muster: Muster;
let client: Redis;

beforeAll(async () => {
  muster = await startMuster();
  client = new Redis(muster.redis.socket);
  const tasks = [
    { alias: "build", payload: "x".repeat(2000), concurrency: { key: "main" }, idempotencyKey: "build-1" },
    { dependsOn: ["build"] },
    { dimensions: { os: "macos" } },
    {},
    {},
  ];
  const made = (await muster.post("/v1/tasks/batch", { tasks })).body.tasks;
  await muster.post(`/v1/tasks/${made.at(-1).id}/cancel`);
  const { body } = await muster.post("/v1/poll", { bot: "b0", capacity: 2, maxTasks: 2, waitSecs: 0 });
  await muster.post(`/v1/leases/${body.tasks[0].lease}/output`, "compiling");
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
    const totals = JSON.parse((await client.hget(key, "totals"))!);
    totals.tasks.queued++;
    await client.hset(key, "totals", JSON.stringify(totals));
  });
  await expect(audit).rejects.toThrow("the count of queued tasks is 2, but should be 1");
});

test.each([
  ["requests", /has no request/],
  ["progress", /has no progress, and is in no queue/],
  ["endings", /keptEnded is 1, but should be 0/],
  ["queue:*", /has no progress, and is in no queue/],
  ["records", /runs on b0, which has no record/],
  ["texts", /the hash of texts lacks/],
  ["archive", /kept tasks\[idempotency build-1\] is undefined/],
  ["ended", /the list of ended tasks/],
  ["page:*", /lacks the mark canceled/],
  ["output:*", /the length of output 1/],
  ["log:events", /the last item of the log of events/],
])("the loss of %s is noticed", async (name, complaint) => {
  const lose = async (key: string) => client.del(await client.keys(`${key}:${name}`));
  await expect(auditAfter(lose)).rejects.toThrow(complaint);
});

test("a key that belongs to nothing is noticed", async () => {
  await expect(auditAfter((key) => client.sadd(`${key}:queue:gone`, "task"))).rejects.toThrow(
    'the key "queue:gone" belongs to nothing',
  );
});

test("a pool that does not exist does not pass", async () => {
  await expect(auditPool(client, "muster", "missing")).rejects.toThrow("There is no pool");
});
