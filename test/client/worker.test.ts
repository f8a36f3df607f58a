import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { connect, type TaskHandler, work, type WorkOptions } from "../../src/client/index.ts";
import { nodeTransport } from "../../src/client/node-transport.ts";
import { eventually } from "../bot/processes.ts";
import { useFarm } from "../cli/farm.ts";

const newFarm = useFarm();

function startWorker(handler: TaskHandler, options: Partial<WorkOptions> = {}, farm = newFarm()) {
  const calls: string[] = [];
  const client = connect({
    url: farm.server.url,
    token: farm.server.token,
    transport(request) {
      calls.push(new URL(request.url).pathname.split("/").at(-1)!);
      return nodeTransport(request);
    },
  });
  const stop = new AbortController();
  const left = work(client, { pool: farm.pool, bot: "b", signal: stop.signal, ...options }, handler);
  onTestFinished(() => (stop.abort(), left));
  return { ...farm, calls, left, stop: () => stop.abort() };
}

test.each<[string, TaskHandler, string, unknown]>([
  ["nothing", () => {}, "succeeded", null],
  ["a report", () => ({ outcome: "failed", result: [1] }), "failed", [1]],
  ["a rejection", () => Promise.reject(new Error("boom")), "failed", { error: "Error: boom" }],
  ["no report", () => "done" as never, "failed", { error: expect.stringContaining("A handler returns") }],
  [
    "a huge result",
    () => ({ outcome: "succeeded", result: "x".repeat(5e6) }),
    "succeeded",
    { error: expect.stringContaining("dropped") },
  ],
])("a handler that returns %s", async (_name, handler, state, result) => {
  const { client, submit } = startWorker(handler);
  expect(await client.waitForTask(await submit())).toMatchObject({ state, result });
});

test("a result rides on the poll for the next task", async () => {
  const { reaches, submit, calls } = startWorker(() => {});
  for (const id of [await submit(), await submit(), await submit()]) await reaches(id, "succeeded");
  expect(new Set(calls)).toEqual(new Set(["poll", "heartbeat"]));
});

test("many tasks side by side each run once, within the capacity", async () => {
  const seen: string[] = [];
  const load = { now: 0, most: 0 };
  async function handler({ id }: { id: string }) {
    seen.push(id);
    load.most = Math.max(load.most, ++load.now);
    await sleep(seen.length % 3);
    load.now--;
  }
  const { client, pool } = startWorker(handler, { capacity: 2 });
  const { tasks } = await client.submitBatch(Array.from({ length: 200 }, () => ({ pool, cost: 0.1 })));
  for (const { id } of tasks) expect((await client.waitForTask(id)).state).toBe("succeeded");
  expect(seen.sort()).toEqual(tasks.map(({ id }) => id).sort());
  expect(load.most).toBe(20);
});

test("a health check that throws is a reason, whatever its text", async () => {
  const health = () => Promise.reject(new Error(`no\0 ${"😀".repeat(2000)}`));
  const { client, pool } = startWorker(() => {}, { health });
  await eventually(async () =>
    expect((await client.getBot("b", { pool })).unhealthy).toMatch(/^Error: no +😀/),
  );
});

test("a result does not wait for a slow health check", async () => {
  let check: Promise<undefined> | undefined;
  let endCheck = () => {};
  const handler = () => void (check = new Promise((resolve) => (endCheck = () => resolve(undefined))));
  const { client, submit } = startWorker(handler, { health: () => check });
  expect((await client.waitForTask(await submit())).state).toBe("succeeded");
  endCheck();
});

test("heartbeats keep a task that outlasts its lease", async () => {
  const { client, submit } = startWorker(() => sleep(4500), { leaseSecs: 3 });
  expect((await client.waitForTask(await submit())).attempts).toMatchObject([{ outcome: "succeeded" }]);
});

test.each([
  [false, "canceled"],
  [true, "lease_lost"],
])("a cancel with force=%s reaches the handler as %s", async (force, reason) => {
  let stopped: unknown;
  const { client, submit, printed, left } = startWorker(
    async (_task, { signal, write }) => {
      write("started");
      await once(signal, "abort");
      stopped = signal.reason;
    },
    { once: true },
  );
  const id = await submit();
  await printed(id, "started");
  await client.cancelTask(id, { force });
  await left;
  expect(stopped).toBe(reason);
  expect((await client.getTask(id)).state).toBe("canceled");
});

test("stopping just as tasks arrive costs none of them an attempt", async () => {
  const farm = newFarm();
  for (let round = 0; round < 10; round++) {
    let onReady!: () => void;
    const ready = new Promise<void>((resolve) => (onReady = resolve));
    const handler: TaskHandler = async (_task, { signal }) => void (await once(signal, "abort"));
    const worker = startWorker(handler, { onReady, dimensions: { round } }, farm);
    await ready;
    const [id] = await Promise.all([farm.submit({ dimensions: { round } }), sleep(round).then(worker.stop)]);
    await worker.left;
    await farm.reaches(id, "queued");
    expect((await farm.client.getTask(id)).attempts).toEqual([]);
  }
});
