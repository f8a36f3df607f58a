// Saves a store of the present format, with what it answers: npx tsx test/stored-format/save.ts NUMBER
// Run it on Redis 7.0, whose dumps every later Redis and Valkey can restore.
import { writeFileSync } from "node:fs";
import { Redis } from "ioredis";
import { startMuster } from "../support/api.ts";

const muster = await startMuster();
const post = async (path: string, body: unknown) => (await muster.post(`/v1${path}`, body)).body;
const take = async (bot: string, fields: object) =>
  (await post("/poll", { bot, waitSecs: 0, ...fields })).tasks[0];

await muster.patch("/v1/pools/default", {
  order: "fair",
  costs: { big: 2.5 },
  groups: { all: { budget: 10 } },
});
const { token } = await post("/tokens", { name: "reader", role: "read" });
const linux = { dimensions: { os: "linux" } };
const concurrency = { key: "deploy" };
const { tasks } = await post("/tasks/batch", {
  tasks: [
    { name: "done", priority: 0, reuse: true, payload: "r", tags: { commit: "abc" } },
    {
      name: "build",
      priority: 1,
      alias: "build",
      ...linux,
      kind: "big",
      owner: "ann",
      idempotencyKey: "once",
    },
    { name: "deploy", priority: 2, dependsOn: ["build"], concurrency, payload: { text: "x".repeat(500) } },
    { name: "urgent", front: true, prefer: [{ os: "linux" }] },
    { name: "mac", dimensions: { os: "macos" }, waitForBot: true, queueTimeoutSecs: 30, fallbacks: [linux] },
    { name: "later", delaySecs: 60 },
  ],
});
await post(`/leases/${(await take("a", {})).lease}/finish`, { outcome: "succeeded", result: [1] });
await post(`/leases/${(await take("a", linux)).lease}/finish`, { outcome: "bot_error" });
const { lease } = await take("b", { ...linux, capacity: 4, session: "one", claimId: "first" });
await post(`/leases/${lease}/output?offset=0`, "compiling");
await post("/bots/a/drain", { reason: "disk" });

const paths = [
  ...tasks.map(({ id }: { id: string }) => `/v1/tasks/${id}`),
  ...["tasks?tag=commit:abc", "bots", "pools", "queues", "history"].map((path) => `/v1/${path}`),
];
const answers = Object.fromEntries(
  await Promise.all(paths.map(async (path) => [path, (await muster.get(path)).body])),
);

const client = new Redis({ path: muster.redis.socket });
const keys = (await client.keys("*")).sort();
const dumps = await Promise.all(
  keys.map(async (key) => [key, (await client.dumpBuffer(key)).toString("base64")]),
);
const saved = { token, lease, running: tasks[1].id, answers, keys: Object.fromEntries(dumps) };
writeFileSync(
  new URL(`format-${process.argv[2]}.json`, import.meta.url),
  `${JSON.stringify(saved, null, 2)}\n`,
  { flag: "wx" },
);
client.disconnect();
await muster.close();
