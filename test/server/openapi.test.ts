import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { parseBody, TaskEvent } from "../../src/protocol/index.ts";
import { openApiText } from "../../src/server/openapi.ts";
import { ROUTES } from "../../src/server/routes/index.ts";
import { taskWithFile } from "../support/files.ts";
import { AUDIENCE, startIssuer } from "../support/issuer.ts";
import { rawConnection, requestHead, sharedMuster } from "./support.ts";

const muster = sharedMuster();

test("the committed document is current (npm run openapi rewrites it)", () => {
  expect(readFileSync(new URL("../../openapi/openapi.json", import.meta.url), "utf8")).toBe(openApiText());
});

test("the document and its viewer need no token", async () => {
  expect((await muster.get("/openapi.json", { token: null })).text).toBe(openApiText());
  expect((await muster.get("/docs", { token: null })).text).toContain("swagger-ui");
  expect((await muster.get("/docs/json", { token: null })).body.openapi).toBe("3.1.0");
});

test("every reference resolves", () => {
  const referenced = new Set([...openApiText().matchAll(/"\$ref": "(.*)"/g)].map(([, path]) => path));
  const defined = Object.keys(JSON.parse(openApiText()).components.schemas).map(
    (name) => `#/components/schemas/${name}`,
  );
  expect(defined).toEqual(expect.arrayContaining([...referenced]));
});

test("named schemas give defaults in words, which no generator takes to mean required", () => {
  const { schemas } = JSON.parse(openApiText()).components;
  expect(JSON.stringify(schemas)).not.toContain('"default":');
  expect(schemas.TaskRequest.properties.maxAttempts.description).toMatch(/ Default: 3\.$/);
});

test("every duration that a request gives may be text", () => {
  const { paths, components } = JSON.parse(openApiText());
  const durations: [string, unknown][] = [];
  const operations = Object.values<object>(paths).flatMap(Object.values);
  const requests = operations.map(({ parameters, requestBody }) => [parameters, requestBody]);
  JSON.stringify([requests, components.schemas.TaskRequest], (key, value) => {
    const name = value?.in === "query" ? value.name : key;
    if (name.endsWith("Secs")) durations.push([name, value]);
    return key === "examples" ? undefined : value;
  });
  expect(durations.length).toBeGreaterThan(10);
  for (const [name, schema] of durations) expect(JSON.stringify(schema), name).toContain('"string"');
});

test("every example is a valid request", () => {
  const examples = ROUTES.flatMap(({ body, method }) =>
    ((body?.meta()?.examples ?? []) as object[]).map((example) =>
      parseBody(body!, JSON.stringify(example), method === "PATCH"),
    ),
  );
  expect(examples.length).toBeGreaterThan(8);
});

/** Parsing strips fields that the schema lacks, so equality shows that none is undocumented. */
function expectExactly(schema: z.ZodType, value: unknown, name: string) {
  const parsed = schema.safeParse(value);
  expect.soft(parsed.error && z.prettifyError(parsed.error), name).toBeUndefined();
  if (parsed.success) expect.soft(value, name).toEqual(parsed.data);
}

test("every route's real reply is what its schema says", async () => {
  const called = new Set<string>();
  async function call(id: string, param = "", body?: unknown, query = "", token?: string) {
    const route = ROUTES.find((each) => each.id === id)!;
    const reply = await muster.send(route.method, route.url.replace(/:\w+/, param) + query, body, { token });
    const promised = route.replies[reply.status];
    expect(promised, `${id}: ${reply.text}`).toBeDefined();
    if (promised!.schema) expectExactly(promised!.schema, reply.body, id);
    for (const header of Object.keys(promised!.headers ?? {}))
      expect(reply.headers).toHaveProperty(header.toLowerCase());
    called.add(id);
    return reply.body;
  }
  async function readEverything(task: string) {
    const { queue } = await call("getTask", task);
    await call("getQueue", queue);
    for (const id of ["explainTask", "readOutput"]) await call(id, task);
    for (const { id, method, url } of ROUTES)
      if (method === "GET" && !url.includes(":") && !["followEvents", "previewCancelTasks"].includes(id))
        await call(id);
  }

  const events = await rawConnection(muster.url, requestHead("GET /v1/events", muster.token));
  await expect.poll(events.soFar).toContain(": connected");
  const plain = await call("submitTask");
  await readEverything(plain.id);
  await call("dryRun");
  await call("moveTask", plain.id, { priority: 5 });
  await call("cancelTask", plain.id);

  const left = await taskWithFile(muster);
  for (const id of ["getTask", "listFiles"]) await call(id, left.id);
  await call("readFile", left.id, undefined, "?path=a");
  await call("checkManifest", left.hash);
  await call("uploadChunks", left.hash, left.pack);
  await call("downloadChunks", left.hash, { chunks: [left.chunk] });

  await call("patchPool", "default", {
    costs: { big: 2 },
    controlCost: 0.5,
    groups: { all: { budget: 100 } },
  });
  await call("patchPool", "hooked", { webhook: { url: `${muster.url}/hook`, secret: "c2VjcmV0".repeat(4) } });
  const full = {
    name: "n",
    tags: { a: "b" },
    dimensions: { os: "linux" },
    payload: [1],
    kind: "big",
    owner: "o",
    prefer: [{ ssd: true }],
    fallbacks: [{ payload: 2 }],
    concurrency: { key: "k" },
  };
  const bot = { bot: "b", dimensions: { os: "linux" }, capacity: 8, role: "hybrid", waitSecs: 0 };
  await call("poll", "", bot);
  await call("dryRun", "", full);
  const batch = await call("submitBatch", "", {
    tasks: [{ ...full, alias: "a", idempotencyKey: "i" }, { dependsOn: ["a"] }],
  });
  const [first, second] = batch.tasks.map((task: { id: string }) => task.id);
  await call("release", (await call("poll", "", bot)).tasks[0].lease);
  await muster.advance(61);
  const { lease } = (await call("poll", "", bot)).tasks[0];
  await call("heartbeat", lease);
  await call("appendOutput", lease, "hello");
  await call("drainBot", "b", { reason: "r" });
  await readEverything(first);
  await call("explainTask", second);
  await call("getPipeline", second);
  await call("previewCancelTask", first);
  await call("previewCancelTasks", "", undefined, "?tag=a:b&running");
  await call("previewRemoveBot", "b");
  await call("resumeBot", "b");
  await call("finish", lease, { outcome: "failed", result: "x".repeat(300_000) });
  await call("previewRetry", second);
  await call("retryTask", first, { dependents: true });
  const again = (await call("poll", "", bot)).tasks[0];
  const finished = [again.lease, "nonsense"].map((each) => ({
    lease: each,
    outcome: "succeeded",
    result: {},
  }));
  await call("poll", "", { ...bot, finished, maxTasks: 0 });
  expect((await call("poll", "", { ...bot, waitSecs: 20 })).tasks[0].dependencies).toHaveLength(1);
  await muster.advance(61);
  await call("createToken", "", { name: "t", role: "read", pools: ["a"], expiresSecs: 5 });
  await readEverything(again.id);
  await call("getHistory", "", undefined, "?dryRuns=true");
  await call("cancelTasks", "", { tags: { a: "b" } });
  await call("getBot", "b");
  await call("removeBot", "b");
  await call("deleteTask", first);
  await call("getPool", "hooked");
  await call("deletePool", "hooked");
  const issuer = await startIssuer(() => muster.clock.nowMs);
  onTestFinished(issuer.close);
  const trust = { name: "t", issuer: issuer.url, audience: AUDIENCE, claims: { ref: "refs/*" } };
  await call("createTrust", "", { ...trust, role: "submit", ownerClaim: "repository", maxWaiting: 1 });
  await call("exchangeToken", "", undefined, "", await issuer.sign());
  await call("listTrusts");
  await call("deleteTrust", "t");
  await call("revokeToken", (await call("createToken", "", { name: "t", role: "bot" })).id);

  await expect.poll(events.soFar).toContain('"succeeded"');
  for (const [, data] of events.soFar().matchAll(/^data: (.*)/gm))
    expectExactly(TaskEvent, JSON.parse(data!), "event");
  expect(ROUTES.map(({ id }) => id).filter((id) => !called.has(id))).toEqual(["followEvents"]);
});

test("stats as text are aligned tables", async () => {
  await muster.post("/v1/tasks", { pool: "text", dimensions: { os: "linux", cores: ">=8" } });
  await muster.advance(12);
  const { text, headers } = await muster.get("/v1/stats?pool=text&format=text");
  expect(headers["content-type"]).toBe("text/plain; charset=utf-8");
  expect(text.split("\n\n").at(-1)).toBe(
    "POOL  QUEUED  RUNNING  OLDEST SECS  BOTS  REASON                NEEDS\n" +
      "text       1        0           12     0  no_bots (1 stranded)  cores=>=8 os=linux\n",
  );
});

test("stats as text line up wide characters", async () => {
  await muster.patch("/v1/pools/wide", { groups: { 構築: {}, tests: {} } });
  const { text } = await muster.get("/v1/stats?pool=wide&format=text");
  expect(text).toContain("\nwide  tests     0  ");
  expect(text).toContain("\nwide  構築      0  ");
});
