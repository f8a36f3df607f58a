import { describe, expect, onTestFinished, test, vi } from "vitest";
import { readOutput } from "../../src/pools/index.ts";
import type { Muster } from "../support/api.ts";
import {
  as,
  expectProblem,
  makeToken,
  ownMuster,
  rawConnection,
  requestHead,
  runningTask,
} from "./support.ts";

vi.mock("../../src/pools/index.ts", async (original) => {
  const dispatch = await original<typeof import("../../src/pools/index.ts")>();
  return { ...dispatch, readOutput: vi.fn(dispatch.readOutput) };
});

const MIB = 2 ** 20;
const patiently = { timeout: 20_000 };
const times = <T>(count: number, make: () => Promise<T>) => Promise.all(Array.from({ length: count }, make));

const stallUpload = (muster: Muster, token: string, bytes: number) =>
  rawConnection(
    muster.url,
    requestHead("POST /v1/tasks", token, `Content-Length: ${bytes + 1}`) + " ".repeat(bytes),
  );

const dryRun = async (muster: Muster, bytes: number, options = {}) =>
  (await muster.post("/v1/tasks/dry-run", " ".repeat(bytes), options)).status;

describe("uploads", () => {
  test("a token that stalls them uses up its own share alone, and revoking it frees that", async () => {
    const muster = await ownMuster();
    const { id, token } = await makeToken(muster, "submit");
    const stalled = await times(17, () => stallUpload(muster, token, 4 * MIB - 1));
    const answered = (status) => stalled.filter(({ soFar }) => soFar().includes(`HTTP/1.1 ${status}`)).length;
    await expect.poll(() => answered(503), patiently).toBe(9);

    expect((await muster.post("/v1/tasks", {}, { token })).status).toBe(201);
    expect((await muster.get("/v1/tasks", { token })).status).toBe(200);
    expect(await dryRun(muster, 4 * MIB, await as(muster, "submit"))).toBe(200);
    expect(await dryRun(muster, 4 * MIB)).toBe(200);
    expect((await muster.del(`/v1/tokens/${id}`)).status).toBe(204);
    await expect.poll(() => answered(401), patiently).toBe(8);
  });

  test("an admin gets through when others hold all the room, which is free again once they leave", async () => {
    const muster = await ownMuster({ limits: { pendingBytes: 400_000 } });
    const late = await as(muster, "submit");
    const stalled = [];
    const stallThenTry = async () => {
      const another = await as(muster, "submit");
      stalled.push(await stallUpload(muster, another.token, 60_000));
      // Once this is answered, the upload before it has been read.
      await muster.get("/v1/tasks", another);
      return dryRun(muster, 100_000, late);
    };
    await expect.poll(stallThenTry, patiently).toBe(503);
    expect(await dryRun(muster, 100_000)).toBe(200);
    for (const { socket } of stalled) socket.destroy();
    await expect.poll(() => dryRun(muster, 200_000, late), patiently).toBe(200);
  });

  test("neither parked polls nor stalled uploads keep a token from finishing a task", async () => {
    const muster = await ownMuster({ limits: { pendingBytes: 400_000 } });
    const { lease } = await runningTask(muster);
    for (const [before, bot] of ["a", "b", "c"].entries()) {
      void muster.post("/v1/poll", JSON.stringify({ bot, waitSecs: 300 }) + " ".repeat(150_000));
      await muster.parked(before + 1);
    }
    await stallUpload(muster, muster.token, 190_000);
    await expect.poll(() => dryRun(muster, 100_000), patiently).toBe(503);
    const finish = { outcome: "succeeded", result: "x".repeat(100_000) };
    expect((await muster.post(`/v1/leases/${lease}/finish`, finish)).status).toBe(200);
  });
});

describe("replies", () => {
  const LOG = Buffer.alloc(3 * MIB, "a line of output\n");

  async function withLog(limits = {}) {
    const muster = await ownMuster({ limits: { pendingBytes: 8 * MIB, ...limits } });
    const { id, lease } = await runningTask(muster);
    await muster.post(`/v1/leases/${lease}/output?offset=0`, LOG);
    return { muster, lease, path: `/v1/tasks/${id}/output`, reader: await as(muster, "read") };
  }

  /** Asks several times on one connection, which is more than the system's buffers take, and reads nothing. */
  async function stallReader(muster: Muster, path: string, token: string) {
    const reader = await rawConnection(muster.url, requestHead(`GET ${path}`, token).repeat(6));
    reader.socket.pause();
    return reader;
  }

  test("more readers than fit a share all get the whole of it, a few reads at a time", async () => {
    const { muster, path, reader } = await withLog();
    const read = vi.mocked(readOutput).getMockImplementation()!;
    onTestFinished(() => void vi.mocked(readOutput).mockImplementation(read));
    let [underWay, most] = [0, 0];
    vi.mocked(readOutput).mockImplementation((...args) => {
      most = Math.max(most, ++underWay);
      return read(...args).finally(() => underWay--);
    });
    const isWhole = async () => (await muster.get(path, reader)).text === String(LOG);
    expect(await times(20, isWhole)).toEqual(Array(20).fill(true));
    expect(most).toBeLessThanOrEqual(8);
  });

  test("stalled readers use up their own token's share alone", async () => {
    const { muster, path, reader } = await withLog({ crowdedReaderMs: 60_000, roomWaitMs: 200 });
    await muster.post("/v1/tasks/batch", {
      tasks: Array(1000).fill({ tags: { a: "x".repeat(1000), b: "x".repeat(1000) } }),
    });
    await stallReader(muster, path, reader.token);
    await expect.poll(async () => (await muster.get(path, reader)).status, patiently).toBe(503);
    expectProblem(await muster.get("/v1/tasks?limit=1000", reader), 503, "overloaded", /share/);
    expect((await muster.get("/v1/tasks?limit=1", reader)).status).toBe(200);
    expect((await muster.get(`${path}?offset=${LOG.length - 7}`, reader)).text).toHaveLength(7);
    expect((await muster.get(path, await as(muster, "read"))).text).toHaveLength(LOG.length);
  });

  test.each([
    ["soon when others wait for its room", { crowdedReaderMs: 200, slowReaderMs: 600_000 }],
    ["in the end when nobody does", { slowReaderMs: 200, pendingBytes: 64 * MIB }],
  ])("a stalled reader is dropped %s", async (_, limits) => {
    const { muster, path, reader } = await withLog(limits);
    const { socket } = await stallReader(muster, path, reader.token);
    // Only a write shows a paused socket that the other end has closed.
    await expect.poll(() => (socket.write("\r\n"), socket.destroyed), patiently).toBe(true);
    expect((await muster.get(path, reader)).text).toHaveLength(LOG.length);
  });

  test("a stalled reader of a public file is dropped too, but not a poll that follows such a read", async () => {
    const muster = await ownMuster({ limits: { slowReaderMs: 300 } });
    const kept = await rawConnection(muster.url, requestHead("GET /docs/static/index.css", ""));
    await expect.poll(kept.soFar, patiently).toContain("200 OK");
    const body = JSON.stringify({ bot: "b", waitSecs: 1 });
    kept.socket.write(requestHead("POST /v1/poll", muster.token, `Content-Length: ${body.length}`) + body);
    await expect.poll(kept.soFar, patiently).toContain('"tasks":[]');

    const { socket } = await rawConnection(muster.url, requestHead("GET /openapi.json", "").repeat(100));
    socket.pause();
    const poke = () => (socket.write("\r\n"), socket.destroyed);
    await expect.poll(poke, { ...patiently, interval: 800 }).toBe(true);
  });

  test("a large one has its status, type and length", async () => {
    const muster = await ownMuster();
    const { status, headers, text, body } = await muster.post("/v1/tasks/batch", {
      tasks: Array(1000).fill({}),
    });
    expect(text.length).toBeGreaterThan(65_536);
    expect([status, body.tasks.length]).toEqual([201, 1000]);
    expect(headers).toMatchObject({
      "content-type": "application/json; charset=utf-8",
      "content-length": String(text.length),
    });
  });

  test("those who wait at the same place share one read, and each keeps its own time", async () => {
    const { muster, path, lease } = await withLog();
    vi.mocked(readOutput).mockClear();
    const follow = (secs) => muster.get(`${path}?offset=${LOG.length}&waitSecs=${secs}`);
    const followers = times(20, async () => (await follow(300)).text);
    await expect.poll(() => vi.mocked(readOutput).mock.settledResults.length, patiently).toBe(21);
    expect((await follow(0.05)).text).toBe("");
    await muster.post(`/v1/leases/${lease}/output?offset=${LOG.length}`, "more");
    expect(await followers).toEqual(Array(20).fill("more"));
    expect(vi.mocked(readOutput).mock.calls.filter(([, , query]) => query.waitSecs > 0)).toHaveLength(1);
  });
});
