import { execFileSync } from "node:child_process";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { setImmediate as nextTurn } from "node:timers/promises";
import { Agent } from "undici";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { expectProblem, ownMuster, rawConnection, requestHead, runningTask } from "./support.ts";

const patiently = { timeout: 20_000 };

describe("overload", () => {
  test("past the limit of parked polls, only polls that would wait are refused", async () => {
    const muster = await ownMuster({ limits: { parkedPolls: 2 } });
    const parked = ["a", "b"].map((bot) => muster.post("/v1/poll", { bot, waitSecs: 300 }));
    await muster.parked(2);
    const refused = await muster.post("/v1/poll", { bot: "c" });
    expectProblem(refused, 503, "overloaded", /2 parked polls/);
    expect(refused.headers["retry-after"]).toBe("1");
    expect((await muster.post("/v1/poll", { bot: "c", maxTasks: 0 })).status).toBe(200);
    await muster.post("/v1/tasks/batch", { tasks: [{}, {}] });
    for (const { body } of await Promise.all(parked)) expect(body.tasks).toHaveLength(1);
    expect((await muster.post("/v1/poll", { bot: "c", waitSecs: 0.01 })).status).toBe(200);
  });

  test("a watcher that leaves makes room for the next", async () => {
    const muster = await ownMuster({ limits: { watchers: 1 } });
    const { id } = (await muster.post("/v1/tasks")).body;
    const stream = await rawConnection(muster.url, requestHead("GET /v1/events", muster.token));
    await expect.poll(stream.soFar, patiently).toContain(": connected");
    const wait = () => muster.get(`/v1/tasks/${id}?waitSecs=0.01`);
    expectProblem(await wait(), 503, "overloaded");
    stream.socket.destroy();
    await expect.poll(async () => (await wait()).status, patiently).toBe(200);
  });

  test("past the limit of bytes waiting for Redis, submits are refused and heartbeats are not", async () => {
    const muster = await ownMuster({ limits: { pendingBytes: 300_000 } });
    const { lease } = await runningTask(muster);
    const large = { payload: "x".repeat(200_000) };
    muster.redis.pause();
    const first = muster.post("/v1/tasks", large);
    await expect.poll(() => muster.scheduler.pendingBytes, patiently).toBeGreaterThan(200_000);
    expectProblem(await muster.post("/v1/tasks", large), 503, "overloaded", /bytes waiting for Redis/);
    const heartbeat = muster.post(`/v1/leases/${lease}/heartbeat`);
    muster.redis.resume();
    expect([
      (await first).status,
      (await heartbeat).status,
      (await muster.post("/v1/tasks", large)).status,
    ]).toEqual([201, 200, 201]);
  });
});

describe("a slow client", () => {
  test("times out in its headers or its body, but a parked poll does not", async () => {
    const muster = await ownMuster({ limits: { requestMs: 1000 } });
    const poll = muster.post("/v1/poll", { bot: "b", waitSecs: 300 });
    await muster.parked(1);
    const halves = [
      "",
      "POST /v1/tasks HTTP/1.1\r\n",
      `${requestHead("POST /v1/tasks", muster.token, "Content-Length: 9")}{}`,
    ];
    for (const { received } of await Promise.all(halves.map((half) => rawConnection(muster.url, half))))
      expect(await received).toMatch(/^HTTP\/1.1 408 .*"request_timeout"/s);
    await muster.post("/v1/tasks", { name: "whole" });
    expect((await poll).body.tasks).toMatchObject([{ name: "whole" }]);
  });

  test("that stops reading events is dropped", async () => {
    const muster = await ownMuster({ limits: { slowReaderMs: 50, watchers: 1 } });
    const { id } = (await muster.post("/v1/tasks")).body;
    const { socket, soFar } = await rawConnection(muster.url, requestHead("GET /v1/events", muster.token));
    await expect.poll(soFar, patiently).toContain(": connected");
    socket.pause();
    const tags = Object.fromEntries(Array.from({ length: 30 }, (_, at) => [at, "x".repeat(1000)]));
    const floodThenWatch = async () => {
      await muster.post("/v1/tasks/batch", { tasks: Array(50).fill({ tags }) });
      return (await muster.get(`/v1/tasks/${id}?waitSecs=0.01`)).status;
    };
    await expect.poll(floodThenWatch, patiently).toBe(200);
  });
});

test("events arrive as server-sent events and resume from Last-Event-ID", async () => {
  const muster = await ownMuster();
  const follow = (...headers: string[]) =>
    rawConnection(muster.url, requestHead("GET /v1/events", muster.token, ...headers));
  const live = await follow();
  await expect.poll(live.soFar, patiently).toMatch(/text\/event-stream.*: connected/s);
  await muster.post("/v1/tasks", { name: "first\n\nevent: forged" });
  await muster.post("/v1/tasks", { name: "second" });
  await expect.poll(live.soFar, patiently).toContain("second");
  expect(live.soFar().match(/^event: .*/gm)).toEqual(["event: task", "event: task"]);

  const [start, afterFirst] = [...live.soFar().matchAll(/^id: (.*)/gm)].map(([, id]) => id);
  await expect.poll((await follow(`Last-Event-ID: ${start}`)).soFar, patiently).toMatch(/first.*second/s);
  const resumed = await follow(`Last-Event-ID: ${afterFirst}`);
  await expect.poll(resumed.soFar, patiently).toContain("second");
  expect(resumed.soFar()).not.toContain("first");
});

describe("shutting down", () => {
  test("answers every wait and closes every connection", async () => {
    const muster = await ownMuster();
    const { id, lease } = await runningTask(muster);
    const waits = [
      muster.get(`/v1/tasks/${id}?waitSecs=300`),
      muster.get(`/v1/tasks/${id}/output?waitSecs=300`),
      muster.post(`/v1/leases/${lease}/heartbeat`, { waitSecs: 300 }),
      muster.post("/v1/poll", { bot: "b", waitSecs: 300 }),
    ];
    const stream = await rawConnection(muster.url, requestHead("GET /v1/events", muster.token));
    const silent = await rawConnection(muster.url, "");
    await expect.poll(stream.soFar, patiently).toContain(": connected");
    await muster.parked(1);

    await muster.stop();
    const replies = await Promise.all(waits);
    expect(replies.map(({ status, headers }) => [status, headers.connection])).toEqual(
      Array(4).fill([200, "close"]),
    );
    expect(replies[3]!.body.tasks).toEqual([]);
    expect(await stream.received).toMatch(/0\r\n\r\n$/);
    expect(await silent.received).toBe("");
  });

  test("completes a request that had begun, and is no longer ready", async () => {
    const muster = await ownMuster();
    const begun = await rawConnection(
      muster.url,
      requestHead("POST /v1/tasks", muster.token, "Content-Length: 2", "Expect: 100-continue"),
    );
    const kept = await rawConnection(muster.url, requestHead("GET /readyz", muster.token));
    await expect
      .poll(() => begun.soFar() + kept.soFar(), patiently)
      .toMatch(/100 Continue.*Keep-Alive: timeout=620.*"ok"/s);

    const stopped = muster.stop();
    kept.socket.write(requestHead("GET /readyz", muster.token));
    begun.socket.write("{}");
    expect(await kept.received).toMatch(/HTTP\/1.1 503 .*retry-after.*"shutting_down"/s);
    expect(await begun.received).toMatch(/HTTP\/1.1 201 /);
    await stopped;
  });

  test("answers requests whose connections it had yet to accept", async () => {
    const muster = await ownMuster();
    const { hostname, port } = new URL(muster.url);
    const sockets = Array.from({ length: 20 }, () => connect(Number(port), hostname).setEncoding("utf8"));
    for (const socket of sockets)
      socket.write(`${requestHead("POST /v1/tasks", muster.token, "Content-Length: 2")}{}`);
    // The system has connected them all by now, and the server has had no turn.
    await new Promise((resolve) => process.nextTick(resolve));
    const stopped = muster.stop();
    for (const reply of await Promise.all(sockets.map((socket) => text(socket))))
      expect(reply).toMatch(/^HTTP\/1.1 201 .*connection: close/s);
    await stopped;
  });

  test("keeps idle connections open for as long as requests come on others", async () => {
    const muster = await ownMuster();
    const head = requestHead("GET /v1/pools", muster.token);
    const kept = await Promise.all(Array.from({ length: 5 }, () => rawConnection(muster.url, head)));
    for (const { soFar } of kept) await expect.poll(soFar, patiently).toContain("200 OK");
    // Only the timer that closes idle connections is made to wait for this test.
    vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
    onTestFinished(() => void vi.useRealTimers());
    const stopped = muster.stop();
    while (vi.getTimerCount() === 0) await nextTurn();
    for (const { socket, received } of kept) {
      vi.advanceTimersByTime(150);
      await nextTurn().then(nextTurn);
      socket.write(head);
      expect((await received).match(/200 OK/g)).toHaveLength(2);
    }
    await stopped;
  });
});

test("without Redis the server is healthy but not ready, and recovers unaided", async () => {
  const muster = await ownMuster();
  const statusOf = async (path: string) => (await muster.get(path, { token: null })).status;
  await muster.redis.kill();
  expect([await statusOf("/healthz"), await statusOf("/readyz")]).toEqual([200, 503]);
  for (const path of ["/v1/stats", "/v1/pools", "/v1/tokens", "/v1/tasks", "/v1/events"])
    expectProblem(await muster.get(path), 503, "store_unavailable");
  await muster.redis.restart();
  await expect.poll(() => statusOf("/readyz"), patiently).toBe(200);
  expect((await muster.post("/v1/tasks")).status).toBe(201);
});

test("TLS serves a client that trusts the certificate", async () => {
  const args =
    "req -x509 -newkey rsa:2048 -nodes -keyout - -subj /CN=test -addext subjectAltName=IP:127.0.0.1";
  const pem = execFileSync("openssl", args.split(" "), { encoding: "utf8", stdio: "pipe" });
  const muster = await ownMuster({ tls: { cert: pem, key: pem } });
  const dispatcher = new Agent({ connect: { ca: pem } });
  onTestFinished(() => dispatcher.close());
  expect(muster.url).toMatch(/^https:/);
  expect((await muster.post("/v1/tasks", {}, { dispatcher })).status).toBe(201);
  await expect(muster.get("/healthz")).rejects.toThrow(/self.signed/);
});
