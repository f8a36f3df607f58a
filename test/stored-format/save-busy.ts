// How format-2-busy.json.gz was made: in a build of commit 06aceca, on Redis 7.0, with events.ts beside it, by running
// a copy named save-busy.test.ts with `vitest run --passWithNoTests`. It leaves three pools in the middle of some work.
import { ok } from "node:assert";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { gzipSync } from "node:zlib";
import { Redis } from "ioredis";
import { eventually, poolOn, times } from "../scheduling/pool.ts";
import { startMuster } from "../support/api.ts";
import { firstEvents } from "./events.ts";

const muster = await startMuster();
const client = new Redis({ path: muster.redis.socket });
const poolNamed = (name: string) => poolOn(muster, name, new AbortController().signal);
const ids: Record<string, string> = {};
const leases: Record<string, string> = {};
const long = (text: string, count = 600) => text.repeat(count);

const pool = poolNamed("default");
/** Each task needs a value of its own, so that a test can take just that one. */
const only = (name: string) => ({ dimensions: { for: name } });
const submit = async (name: string, fields: object = {}) =>
  (ids[name] = await pool.submit({ name, ...only(name), ...fields }));
const start = async (name: string, fields: object = {}) =>
  (leases[name] = (await pool.take(name, { ...only(name), leaseSecs: 600, ...fields })).lease);
async function run(name: string, fields: object = {}, outcome = "succeeded", result?: unknown) {
  await submit(name, fields);
  await pool.finish(await start(name), outcome, result);
}

await pool.configure({ costs: { big: 2.5 }, groups: { all: { budget: 100 } }, botTimeoutSecs: 600 });
await run("plain");
const texts = { payload: { é: long("ü") }, tags: { a: long("é", 200), b: long("x", 200) } };
await run(
  "long",
  { ...texts, prefer: times(4, (at) => ({ wish: long(`${at}`, 120) })) },
  "succeeded",
  long("✓", 2000),
);
await run("broken", { maxAttempts: 1, owner: "zoë" }, "bot_error");
await run("built", { reuse: true, payload: { b: 1, a: long("r") } }, "succeeded", long("result"));
await submit("reused", { ...only("built"), reuse: true, payload: { b: 1, a: long("r") } });
await submit("fell-back", { reuse: true, payload: long("f"), waitForBot: false, fallbacks: [only("spare")] });
await eventually(async () => ok((await pool.task(ids["fell-back"]!)).fallback === 1));
await pool.finish(await start("spare"), "succeeded", "from the spare");
await submit("expired", { queueTimeoutSecs: 1 });
await submit("erased", { tags: { secret: "label-of-an-erased-task" } });
await pool.erase(ids.erased!);
await submit("logged");
await muster.post(`/v1/leases/${await start("logged")}/output?offset=0`, "first try\n");
await pool.finish(leases.logged!, "bot_error");
await muster.advance(70);
await muster.post(`/v1/leases/${await start("logged", { bot: "other" })}/output?offset=0`, "second try\n");
await pool.finish(leases.logged!, "failed");

await submit("claimed", { kind: "big", owner: "ann" });
await start("claimed", { capacity: 4, session: "one", claimId: "claim-1" });
await muster.post(`/v1/leases/${leases.claimed}/output?offset=0`, "compiling");
await submit("stopping");
await start("stopping");
await pool.cancel(ids.stopping!);
await submit("pausing", { retryDelaySecs: 300 });
await pool.finish(await start("pausing"), "bot_error");
await submit("delayed", { delaySecs: 200 });
await submit("wide", { dimensions: Object.fromEntries(times(20, (at) => [`key${at}`, long("v", 120)])) });
await pool.register("restarted", { session: "old" });
await pool.register("restarted", { session: "new", onlyFor: ["gpu"], dimensions: { gpu: "a100" } });
await pool.register("sick", { unhealthy: "the disk is full" });
await pool.drain("plain", "new kernel");
await pool.dryRun(only("long"));

const keyed = {
  idempotencyKey: "clé",
  retryOn: ["failed"],
  reuse: true,
  fallbacks: [{ ...only("b"), payload: long("p") }],
};
await submit("keyed", keyed);
const batch = { tasks: [{ alias: "a", ...only("a") }, { dependsOn: ["a"], ...only("a") }, only("a")] };
const batchIds = (
  await muster.post("/v1/tasks/batch", batch, { headers: { "idempotency-key": "batch" } })
).body.tasks.map(({ id }: { id: string }) => id);
await pool.erase(batchIds[2]);

await run("flaky", {}, "failed");
await submit("fallen", { dependsOn: [ids.flaky] });
const parts = await pool.fill(40, () => only("part"));
await submit("joined", { dependsOn: parts });

// "second" gets the key ahead of "first", which waits for "gate". "third" is next after both.
const lock = { concurrency: { key: "lock" } };
await submit("gate");
await submit("first", { ...lock, dependsOn: [ids.gate] });
await submit("second", lock);
await start("second");
await submit("third", lock);
// "early" has no key yet though it is free.
await submit("early", { concurrency: { key: "free" }, dependsOn: [ids.gate] });
const deploy = { concurrency: { key: "deploy", supersede: "waiting" } };
await run("deploy-1", deploy, "failed");
await run("deploy-2", deploy, "failed");
ids["deploy-1-again"] = (await pool.retry(ids["deploy-1"]!)).id;
await pool.finish(await start("deploy-1"), "failed");

const controlled = poolNamed("controlled");
await controlled.configure({ controlCost: 1 });
await controlled.register("controller", { role: "control", capacity: 1 });
await controlled.fill(2);
leases.controlled = (await controlled.take("runner")).lease;

const orders = {
  fifo: {},
  lifo: { order: "lifo" },
  aging: { agingSecs: 2 },
  fair: { order: "fair", weights: { o1: 2 } },
};
for (const [name, settings] of Object.entries(orders)) {
  const ordered = poolNamed(name);
  await ordered.configure(settings);
  const made: string[] = [];
  for (let at = 0; at < 24; at++) {
    const owner = at % 4 === 0 ? undefined : `o${at % 4}`;
    made.push(
      await ordered.submit({
        name: `t${at}`,
        priority: (at * 7) % 3,
        owner,
        front: at % 11 === 10,
        cost: 1 + (at % 2),
      }),
    );
    if (at % 6 === 0) await muster.advance(1);
  }
  await ordered.move(made[20]!, { priority: 0, front: true });
  for (let at = 0; at < 3; at++) await ordered.run("a");
  await ordered.release((await ordered.take("a")).lease);
}

const receiver = createServer((_, response) => response.writeHead(500).end()).listen(0, "127.0.0.1");
await once(receiver, "listening");
const hooks = poolNamed("hooks");
await hooks.configure({
  webhook: { url: `http://127.0.0.1:${(receiver.address() as AddressInfo).port}/`, secret: long("s", 32) },
});
ids.notified = await hooks.submit({ name: "notified", tags: { commit: "abc" } });
await hooks.run("a", "failed");
await eventually(async () => ok((await hooks.stats()).webhooks.failing === 1));

const { token } = (await muster.post("/v1/tokens", { name: "reader", role: "read" })).body;
const pools = ["default", "controlled", "hooks", ...Object.keys(orders)];
const lists = ["tasks", "bots", "queues", "history"].map((path) => `${path}?limit=1000&`);
const paths = [
  ...Object.values(ids).flatMap((id) => [`tasks/${id}`, `tasks/${id}/output`]),
  `tasks/${ids.logged}/output?attempt=1`,
  ...(await pool.list("queues")).map(({ id }: { id: string }) => `queues/${id}`),
  ...["state=failed", "bot=other", "state=blocked"].map((query) => `tasks?${query}`),
  "history?dryRuns=true",
  "tokens",
  ...pools.flatMap((name) => [
    `pools/${name}`,
    ...[...lists, "stats?", "stats/series?"].map((path) => `${path}pool=${name}`),
  ]),
];
const answers: Record<string, unknown> = {};
for (const path of paths) {
  const { status, body, text } = await muster.get(`/v1/${path}`);
  ok(status === 200 || path.includes(ids.erased!), `${path}: ${text}`);
  if (status === 200) answers[`/v1/${path}`] = body ?? text;
}
const [[lastEvent]] = (await client.xrevrange("muster:{default}:pool:events", "+", "-", "COUNT", 1)) as [
  [string, []],
];
const events = await firstEvents(muster, "default", parseInt(lastEvent));

/** Lets no call of the pool reach Redis after the first that holds this text. */
async function freezeAfter(name: string, text: string, request: () => Promise<unknown>) {
  const { sendCommand } = Redis.prototype;
  await new Promise((resolve) => {
    let isFrozen = false;
    Redis.prototype.sendCommand = function (command, stream) {
      const isCall = command.name.startsWith("eval") && command.args.includes(`muster:{${name}}:pool`);
      if (isCall && isFrozen) return command.promise;
      if (isCall && command.args.some((arg) => Buffer.isBuffer(arg) && arg.includes(text))) {
        isFrozen = true;
        resolve(command.promise);
      }
      return sendCommand.call(this, command, stream);
    };
    request().catch(() => {});
  });
  return client.zrange(`muster:{${name}}:pool:timers`, "0", "-1");
}

const cascade = poolNamed("cascade");
ids.root = await cascade.submit();
await cascade.fill(3000, (at) => ({ dependsOn: [ids.root], runIf: at % 100 === 0 ? "ended" : "succeeded" }));
const { lease } = await cascade.take("a");
const untold = await freezeAfter("cascade", lease.slice(-10), () => cascade.finish(lease, "failed"));
ok(
  untold.some((timer) => timer[0] === "d"),
  "some dependents are untold",
);

const tagged = poolNamed("tagged");
await tagged.register("a");
const manyTags = (at: number) => ({
  tags: { ...Object.fromEntries(times(20, (tag) => [`t${tag}`, "x"])), place: `${at}` },
  dependsOn: [ids.cause],
});
await tagged.cancel((ids.cause = await tagged.submit()));
const unmarked = await freezeAfter("tagged", "place", () => tagged.batch(times(400, manyTags)));
ok(
  unmarked.some((timer) => timer[0] === "g"),
  "some pages are marked as having any tag",
);

const doomed = poolNamed("doomed");
await doomed.fill(3, () => ({ payload: long("x") }));
await doomed.order();
await freezeAfter("doomed", "deletePool", () => muster.del("/v1/pools/doomed"));
ok((await client.hgetBuffer("muster:{doomed}:pool", "state"))!.includes("deleting"));

const keys: Record<string, string> = {};
for (const key of (await client.keys("*")).sort())
  keys[key] = (await client.dumpBuffer(key)).toString("base64");
const order: Record<string, string[]> = {};
for (const name of Object.keys(orders)) order[name] = await poolNamed(name).order();

const { nowMs } = muster.clock;
const requests = { keyed: { name: "keyed", ...only("keyed"), ...keyed }, batch, batchIds };
const saved = { nowMs, token, ids, leases, requests, answers, events, order, keys };
writeFileSync(new URL("format-2-busy.json.gz", import.meta.url), gzipSync(JSON.stringify(saved)), {
  flag: "wx",
});
await muster.redis.stop();
