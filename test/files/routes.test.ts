import { request } from "undici";
import { expect, test } from "vitest";
import { connect } from "../../src/client/index.ts";
import { hashOf } from "../../src/tree/pack.ts";
import { uploadInputs } from "../../src/tree/upload-inputs.ts";
import { as, expectProblem, ownMuster, rawConnection, requestHead, sharedMuster } from "../server/support.ts";
import type { Muster } from "../support/api.ts";
import { noise } from "../support/noise.ts";
import { makeTree, type Tree } from "./trees.ts";

const muster = sharedMuster();

const upload = (on: Muster, pool: string, tree: Tree) =>
  uploadInputs(["."], { client: connect(on), pool, directory: makeTree(tree) });

async function take(on: Muster, pool: string) {
  return (await on.post("/v1/poll", { bot: "b", pool, handles: ["files"], waitSecs: 0 })).body.tasks[0];
}

async function taskThatLeft(pool: string, tree: Tree, on = muster, more = {}) {
  const { id } = (await on.post("/v1/tasks", { pool, outputs: ["."], ...more })).body;
  const { lease } = await take(on, pool);
  await on.post(`/v1/leases/${lease}/finish`, { outcome: "failed", files: await upload(on, pool, tree) });
  return id as string;
}

test("a task's files are listed in pages", async () => {
  const id = await taskThatLeft("listed", { a: "#!", b: "-> a", c: null });
  const first = (await muster.get(`/v1/tasks/${id}/files?limit=2`, await as(muster, "read"))).body;
  const second = (await muster.get(`/v1/tasks/${id}/files?cursor=${first.nextCursor}`)).body;
  expect([...first.items, ...second.items, second.nextCursor]).toMatchObject([
    { path: "a", type: "file", size: 2, executable: true },
    { path: "b", type: "link", link: "a" },
    { path: "c", type: "directory" },
    null,
  ]);
});

test("a download never renders, whatever its name", async () => {
  const name = 'a"\r\n é.html';
  const id = await taskThatLeft("html", { [name]: "<script>", empty: "" });
  const { text, headers } = await muster.get(`/v1/tasks/${id}/file?path=${encodeURIComponent(name)}`);
  expect([text, headers]).toMatchObject([
    "<script>",
    {
      "content-type": "application/octet-stream",
      "content-disposition": "attachment; filename*=UTF-8''a%22%0D%0A%20%C3%A9.html",
      "content-security-policy": expect.stringContaining("sandbox"),
      "x-content-type-options": "nosniff",
    },
  ]);
  expect(await muster.get(`/v1/tasks/${id}/file?path=empty`)).toMatchObject({ status: 200, text: "" });
  expectProblem(await muster.get(`/v1/tasks/${id}/file?path=../empty`), 404, "not_found");
});

test("a large file streams, and resumes from any byte", async () => {
  const big = Buffer.concat([noise(1, 5_000_000), Buffer.alloc(4_000_000)]);
  const id = await taskThatLeft("large", { big });
  for (const [range, status, start, end] of [
    ["", 200, 0, undefined],
    ["bytes=600000-", 206, 600_000, undefined],
    ["bytes=5-524288", 206, 5, 524_289],
  ] as const) {
    const headers = { authorization: `Bearer ${muster.token}`, range };
    const { statusCode, body } = await request(`${muster.url}/v1/tasks/${id}/file?path=big`, { headers });
    expect([statusCode, hashOf(await body.bytes())]).toEqual([status, hashOf(big.subarray(start, end))]);
  }
});

test("a task cannot name inputs that its pool lacks", async () => {
  const inputs = await upload(muster, "ours", { a: "1" });
  expectProblem(await muster.post("/v1/tasks", { pool: "theirs", inputs }), 409, "files_missing");
  expectProblem(
    await muster.post("/v1/tasks/batch", { tasks: [{ pool: "theirs", inputs }] }),
    409,
    "files_missing",
  );
  expect((await muster.post("/v1/tasks", { pool: "ours", inputs })).status).toBe(201);
});

test("a bot that does not handle files gets no task that has some, unless they are only a log", async () => {
  const pool = "older";
  const logger = await taskThatLeft(pool, { log: "1" }, muster, { outputs: undefined });
  const builder = await taskThatLeft(pool, { app: "2" });
  const after = (id: string) => ({ dependsOn: [id], runIf: "ended" });
  const inputs = await upload(muster, pool, { a: "1" });
  const tasks = [{ inputs }, { outputs: ["a"] }, { caches: { a: "a" } }, after(builder), after(logger)];
  const batch = await muster.post("/v1/tasks/batch", { tasks: tasks.map((task) => ({ pool, ...task })) });
  const poll = { bot: "old", pool, capacity: 9, maxTasks: 9, waitSecs: 0 };
  expect((await muster.post("/v1/poll", poll)).body.tasks).toMatchObject([{ id: batch.body.tasks[4].id }]);
});

test("inputs are as private as a payload", async () => {
  const inputs = await upload(muster, "private", { a: "1" });
  const id = await taskThatLeft("private", { b: "2" }, muster, { inputs });
  for (const other of [await as(muster, "read"), await as(muster, "submit")]) {
    for (const path of [`/v1/tasks/${id}`, `/v1/tasks/${id}/files`, "/v1/tasks?pool=private"])
      expect((await muster.get(path, other)).text).not.toContain(inputs);
    expectProblem(await muster.get(`/v1/tasks/${id}/file?path=a`, other), 404, "not_found");
  }
});

test.each(["finish", "poll"])("a %s whose files are not there is a bot_error", async (how) => {
  const { id } = (await muster.post("/v1/tasks", { pool: how, outputs: ["."] })).body;
  const { lease } = await take(muster, how);
  const report = { outcome: "succeeded", files: hashOf("never sent") };
  if (how === "finish") await muster.post(`/v1/leases/${lease}/finish`, report);
  else await muster.post("/v1/poll", { bot: "b", pool: how, maxTasks: 0, finished: [{ lease, ...report }] });
  expect((await muster.get(`/v1/tasks/${id}`)).body).toMatchObject({
    files: null,
    attempts: [{ outcome: "bot_error" }],
  });
});

test("files last until the last task that names them is erased", async () => {
  const own = await ownMuster({ files: { holdMs: 0 } });
  const inputs = await upload(own, "default", { a: "1" });
  const first = await taskThatLeft("default", { b: "2" }, own, { inputs });
  const { files } = (await own.get(`/v1/tasks/${first}`)).body;
  async function kept() {
    await own.files.collect();
    const checks = [inputs, files].map((hash) => own.post(`/v1/manifests/${hash}/check`));
    return (await Promise.all(checks)).map(({ body }) => body.missing.length === 0);
  }
  expect(await kept()).toEqual([true, true]);
  await own.post(`/v1/tasks/${first}/retry`);
  await own.del(`/v1/tasks/${first}`);
  expect(await kept()).toEqual([true, false]);
  const { id, lease } = await take(own, "default");
  await own.post(`/v1/leases/${lease}/finish`, { outcome: "failed" });
  await own.del(`/v1/tasks/${id}`);
  expect(await kept()).toEqual([false, false]);
});

test("a token's stalled uploads hold up neither its other requests nor another's uploads", async () => {
  const own = await ownMuster({ limits: { pendingBytes: 2 ** 20, transferBytes: 2 ** 24 } });
  const [stalling, other] = [await as(own, "submit"), await as(own, "bot")];
  const head = requestHead(
    `POST /v1/manifests/${hashOf("")}/upload`,
    stalling.token,
    "Content-Length: 4000000",
  );
  for (let count = 0; count < 6; count++) await rawConnection(own.url, head + "x".repeat(1_000_000));
  expect((await own.post("/v1/tasks", { payload: "x".repeat(200_000) }, stalling)).status).toBe(201);
  expect(await upload({ ...own, ...other }, "default", { a: noise(1, 9_000_000) })).toMatch(/^\w{64}$/);
});
