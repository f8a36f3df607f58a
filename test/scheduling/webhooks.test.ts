import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";
import { describe, expect, onTestFinished } from "vitest";
import { bodyOf, eventually, it, type Pool } from "./pool.ts";

const secret = `whsec_${Buffer.from("a key of thirty-two bytes, exact").toString("base64")}`;

/** Points the pool's webhook at a receiver that answers its nth delivery as told. */
async function receive(
  pool: Pool,
  answer: (response: ServerResponse, nth: number) => unknown = (response) => response.end(),
) {
  const deliveries: { path?: string; headers: Record<string, string>; body: string }[] = [];
  const server = createServer(async (request, response) => {
    const body = await text(request);
    answer(
      response,
      deliveries.push({ path: request.url, headers: request.headers as Record<string, string>, body }),
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(async () => {
    await pool.configure({ webhook: null });
    server.close().closeAllConnections();
  });
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/hook`;
  await pool.configure({ webhook: { url, secret } });
  return { url, deliveries };
}

const counted = (pool: Pool, counts: object) =>
  eventually(async () => expect((await pool.stats()).webhooks).toMatchObject(counts));
const failing = (response: ServerResponse) => response.writeHead(500).end();

describe("a webhook", () => {
  it("is a signed POST for a final task, without its payload", async ({ pool, muster }) => {
    const { url, deliveries } = await receive(pool);
    const task = await pool.submit({ name: "build", tags: { pr: "7" }, payload: "hidden" });
    await pool.run("a", "bot_error");
    await pool.run("a", "failed");
    await counted(pool, { pending: 0 });
    expect(deliveries).toHaveLength(1);
    const { body, headers } = deliveries[0]!;
    expect(new Webhook(secret).verify(body, headers)).toEqual({
      type: "task.failed",
      timestamp: pool.timeIn(0),
      data: expect.objectContaining({
        task,
        state: "failed",
        name: "build",
        tags: { pr: "7" },
        attempt: 2,
        bot: "a",
      }),
    });
    expect(body).not.toContain("hidden");
    expect((await bodyOf(muster.get(`/v1/pools/${pool.name}`))).webhook).toEqual({ url });
    expect(muster.logs.join()).not.toContain(secret);
  });

  it("is sent once for each of many tasks, with two servers at work", async ({ pool, second }) => {
    const { deliveries } = await receive(pool);
    const ids = await second.fill(150, () => ({ queueTimeoutSecs: 1 }));
    await pool.advance(1);
    await counted(pool, { pending: 0 });
    expect(deliveries.map(({ body }) => JSON.parse(body).data.task).sort()).toEqual(ids.sort());
  });

  it("is tried again under the same id, and the stats show the failure", async ({ pool }) => {
    const { deliveries } = await receive(pool, (response, nth) =>
      nth === 1 ? failing(response) : response.end(),
    );
    await pool.erase(await pool.submit());
    await counted(pool, { pending: 1, failing: 1, lastError: expect.stringContaining("500") });
    await pool.advance(1);
    await counted(pool, { pending: 0, failing: 0, dropped: 0 });
    const [first, ...rest] = deliveries.map(({ headers }) => headers["webhook-id"]);
    expect(rest).toEqual([first]);
  });

  it("is delivered by another server after the first has stopped", async ({ pool, muster }) => {
    const { deliveries } = await receive(pool, (response, nth) =>
      nth === 1 ? failing(response) : response.end(),
    );
    const server = await muster.addServer();
    await pool.through(server).cancel(await pool.submit());
    await counted(pool, { failing: 1 });
    await server.stop();
    await pool.advance(1);
    await counted(pool, { pending: 0 });
    expect(deliveries).toHaveLength(2);
  });

  it("is dropped after three days of failure", async ({ pool }) => {
    await receive(pool, failing);
    await pool.cancel(await pool.submit());
    await counted(pool, { failing: 1 });
    await pool.advance(3 * 86_400);
    await counted(pool, { pending: 0, failing: 0, dropped: 1 });
  });

  it("is called no more after a 410, until it is set again", async ({ pool }) => {
    const { url, deliveries } = await receive(pool, (response, nth) =>
      response.writeHead(nth === 1 ? 410 : 200).end(),
    );
    await pool.cancel(await pool.submit());
    await counted(pool, { pending: 0, dropped: 1, lastError: expect.stringMatching(/410/) });
    await pool.cancel(await pool.submit());
    await counted(pool, { pending: 0 });
    expect(deliveries).toHaveLength(1);
    await pool.configure({ webhook: { url, secret } });
    await pool.cancel(await pool.submit());
    await eventually(() => expect(deliveries).toHaveLength(2));
  });

  it("heeds Retry-After, for every notice", async ({ pool }) => {
    const { deliveries } = await receive(pool, (response, nth) =>
      response.writeHead(nth === 1 ? 429 : 200, { "retry-after": "120" }).end(),
    );
    await pool.cancel(await pool.submit());
    await counted(pool, { failing: 1 });
    await pool.cancel(await pool.submit());
    await pool.advance(119);
    await counted(pool, { pending: 2 });
    expect(deliveries).toHaveLength(1);
    await pool.advance(2);
    await counted(pool, { pending: 0, dropped: 0 });
    expect(deliveries).toHaveLength(3);
  });

  it("follows no redirect", async ({ pool }) => {
    const { deliveries } = await receive(pool, (response) =>
      response.writeHead(307, { location: "/elsewhere" }).end(),
    );
    await pool.cancel(await pool.submit());
    await counted(pool, { failing: 1, lastError: expect.stringContaining("307") });
    expect(deliveries.map(({ path }) => path)).toEqual(["/hook"]);
  });

  it("gives up on a receiver that never answers, and holds up no other", async ({ pool }) => {
    const { deliveries } = await receive(pool, (response, nth) => nth > 1 && response.end());
    await pool.cancel(await pool.submit());
    await eventually(() => expect(deliveries).toHaveLength(1));
    await pool.cancel(await pool.submit());
    await counted(pool, { pending: 1, failing: 0 });
    await counted(pool, { pending: 1, failing: 1, lastError: expect.stringMatching(/time|answer/i) });
  });
});
