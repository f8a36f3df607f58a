import { expect, test } from "vitest";
import { as, expectProblem, sharedMuster } from "./support.ts";

const muster = sharedMuster();

async function statuses(count: number, options: object) {
  const replies = [];
  while (replies.length < count) replies.push((await muster.get("/v1/whoami", options)).status);
  return replies;
}

test("a token gets a second's worth at once, then its rate, and holds up no other", async () => {
  const [options, other] = [
    await as(muster, "submit", { requestsPerSec: 3 }),
    await as(muster, "submit", { requestsPerSec: 3 }),
  ];
  expect(await statuses(5, options)).toEqual([200, 200, 200, 429, 429]);
  expectProblem(
    await muster.post("/v1/tasks", { pool: "refused" }, options),
    429,
    "rate_limited",
    /3 requests a second/,
  );
  expect((await muster.get("/v1/tasks?pool=refused")).body.items).toEqual([]);
  expect(await statuses(1, other)).toEqual([200]);
  await muster.advance(0.34);
  expect(await statuses(2, options)).toEqual([200, 429]);
  await muster.advance(3600);
  expect(await statuses(4, options)).toEqual([200, 200, 200, 429]);
});

test("Retry-After says when the next request is taken", async () => {
  const options = await as(muster, "read", { requestsPerSec: 0.01 });
  await statuses(1, options);
  await muster.advance(70);
  expect((await muster.get("/v1/whoami", options)).headers["retry-after"]).toBe("30");
  await muster.advance(30);
  expect(await statuses(2, options)).toEqual([200, 429]);
});

test("a bot over its rate takes no more work, and loses none that it has", async () => {
  const pool = "rated";
  const options = await as(muster, "bot", { requestsPerSec: 0.001 });
  await muster.post("/v1/tasks/batch", { tasks: Array(4).fill({ pool }) });
  const poll = (more: object) =>
    muster.post("/v1/poll", { bot: "b", pool, capacity: 9, waitSecs: 0, ...more }, options);
  const [a, b, c] = (await poll({ maxTasks: 4 })).body.tasks.map(({ lease }: { lease: string }) => lease);
  expectProblem(await poll({}), 429, "rate_limited");
  for (const reply of [
    await muster.post(`/v1/leases/${a}/heartbeat`, {}, options),
    await muster.post(`/v1/leases/${a}/output`, "text", options),
    await muster.post(`/v1/leases/${a}/finish`, { outcome: "succeeded" }, options),
    await muster.post(`/v1/leases/${b}/release`, {}, options),
    await poll({ maxTasks: 0, finished: [{ lease: c, outcome: "succeeded" }] }),
    await poll({ leave: true }),
  ])
    expect(reply.status).toBe(200);
});
