// Faults that the model found, each cut down to a few steps.
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { type Muster, startMuster } from "../support/api.ts";

let muster: Muster;
let pool = "p";

beforeAll(async () => void (muster = await startMuster()));
beforeEach(() => void (pool += "p"));
afterAll(() => muster.close());

async function submit(...tasks: object[]): Promise<string[]> {
  const { body } = await muster.post("/v1/tasks/batch", { tasks: tasks.map((task) => ({ ...task, pool })) });
  return body.tasks.map(({ id }: { id: string }) => id);
}

async function poll(fields: object = {}): Promise<{ id: string; lease: string }[]> {
  return (await muster.post("/v1/poll", { pool, bot: "b0", waitSecs: 0, ...fields })).body.tasks;
}

const stateOf = async (id: string | undefined) => (await muster.get(`/v1/tasks/${id}`)).body.state;
const success = ({ lease }: { lease: string }) => ({ lease, outcome: "succeeded" });

test.each([
  ["a dependency", (first: string) => ({ dependsOn: [first] })],
  ["a concurrency key", () => ({ concurrency: { key: "main" } })],
])("a poll gets the task that its own report frees from %s", async (_name, waitFor) => {
  const [first] = await submit({ concurrency: { key: "main" } });
  const [freed] = await submit(waitFor(first!), { priority: 200 });
  const held = await poll();
  expect(await poll({ finished: held.map(success) })).toMatchObject([{ id: freed }]);
});

test("a key goes to the earliest holder, even one that depended on the last", async () => {
  const concurrency = { key: "deploy" };
  const [first] = await submit({ concurrency });
  const [second] = await submit({ concurrency, dependsOn: [first] });
  const [third] = await submit({ concurrency });
  await poll({ finished: (await poll()).map(success), maxTasks: 0 });
  expect([await stateOf(second), await stateOf(third)]).toEqual(["queued", "blocked"]);
});

test("a task that is reused as it arrives is listed under its queue", async () => {
  const work = { reuse: true, dimensions: { os: "linux" } };
  await submit(work, ...Array.from({ length: 200 }, () => ({ priority: 200 })));
  await poll({ finished: (await poll({ dimensions: { os: "linux" } })).map(success), maxTasks: 0 });
  const [reused] = await submit(work);
  const { queue, reason } = (await muster.get(`/v1/tasks/${reused}`)).body;
  expect(reason).toBe("reused");
  expect((await muster.get(`/v1/tasks?queue=${queue}`)).body.items[0].id).toBe(reused);
});

test("a kept success is still reused after a later one is deleted", async () => {
  const [original] = await submit({ reuse: true });
  await poll({ finished: (await poll()).map(success) });
  const [copy] = await submit({ reuse: true });
  await muster.del(`/v1/tasks/${copy}`);
  const [latest] = await submit({ reuse: true });
  expect((await muster.get(`/v1/tasks/${latest}`)).body.reusedFrom).toBe(original);
});

test("a batch whose key is also the key of one of its tasks can be erased", async () => {
  const tasks = [{ pool, idempotencyKey: "k" }, { pool }];
  const { body } = await muster.post("/v1/tasks/batch", { tasks }, { headers: { "idempotency-key": "k" } });
  for (const { id } of body.tasks) expect((await muster.del(`/v1/tasks/${id}`)).status).toBe(204);
});

test("a bot that fills up with better work stops holding a group's budget back", async () => {
  await muster.patch(`/v1/pools/${pool}`, { groups: { all: { budget: 2 } } });
  const gpu = { bot: "gpu", dimensions: { gpu: "t4" } };
  const plain = { capacity: 2, maxTasks: 2 };
  const small = await submit({}, {}, {}, { priority: 50, dimensions: { gpu: "*" } });
  const running = await poll(plain);
  expect(await poll(gpu)).toEqual([]);
  const [urgent] = await submit({ priority: 0, dimensions: { gpu: "t4" } });
  await poll({ ...plain, finished: running.map(success), maxTasks: 0 });
  expect(await poll(gpu)).toMatchObject([{ id: urgent }]);
  expect(await poll(plain)).toMatchObject([{ id: small[2] }]);
});

test("a controller that is kept for a large task controls nothing for worse ones", async () => {
  await muster.patch(`/v1/pools/${pool}`, { controlCost: 1 });
  const controller = { bot: "boss", role: "control", capacity: 3 };
  const worker = { capacity: 9 };
  const [, small] = await submit({}, {});
  await poll(controller);
  const running = await poll(worker);
  const [large] = await submit({ runsOn: "control", cost: 2, priority: 0 });
  expect(await poll(controller)).toEqual([]);
  expect(await poll(worker)).toEqual([]);
  expect((await muster.get(`/v1/tasks/${small}/explain`)).body).toMatchObject({
    reason: "reserved",
    message: expect.stringContaining(`"boss" is being kept for ${large}`),
  });
  expect(await poll({ ...worker, finished: running.map(success) })).toEqual([]);
  expect(await poll(controller)).toMatchObject([{ id: large }]);
});
