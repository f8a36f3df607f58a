import { beforeAll, describe, expect, test } from "vitest";
import {
  expectProblem,
  ownMuster,
  rawConnection,
  requestHead,
  runningTask,
  sharedMuster,
  visibleState,
} from "./support.ts";

const muster = sharedMuster();
const many = <T>(count: number, make: (at: number) => T) =>
  Array.from({ length: count }, (_, at) => make(at));
const keys = (count: number) => Object.fromEntries(many(count, (at) => [`k${at}`, "v"]));
const deep = "[".repeat(200_000) + "]".repeat(200_000);

describe("a refusal names its cause and changes nothing", () => {
  let before: string;
  let held: Awaited<ReturnType<typeof runningTask>>;
  beforeAll(async () => {
    held = await runningTask(muster);
    await muster.post("/v1/tasks", {});
    before = await visibleState(muster);
  });

  const cases: Record<string, [detail: RegExp, body?: unknown, status?: number][]> = {
    "POST /v1/tasks": [
      [/not valid JSON at line 1, column 14/, '{"name": "a",}'],
      [/not valid JSON/, "name=a"],
      [/not UTF-8/, Buffer.from('\ufeff{"name": "a"}', "utf16le")],
      [/The body must be an object, not a list/, []],
      [/The body must be an object, not null/, "null"],
      [/unknown field "prority": did you mean "priority"\?/, { prority: 1 }],
      [/did you mean "timeoutSecs"/, { timeout_secs: null }],
      [/unknown field "__proto__"/, '{"__proto__": {"priority": 1}}'],
      [/priority must be a number, not "1"/, { priority: "1" }],
      [/priority must be at most 255, not 256/, { priority: 256 }],
      [/priority must be at least 0, not -1/, { priority: -1 }],
      [/priority must be a whole number, not 1.5/, { priority: 1.5 }],
      [/timeoutSecs must be above 0/, { timeoutSecs: 0 }],
      [/timeoutSecs must be at most 315,360,000 seconds, not Infinity/, '{"timeoutSecs": 1e999}'],
      [/delaySecs must be at most 315,360,000/, { delaySecs: 1e12 }],
      [/front must be true or false, not "yes"/, { front: "yes" }],
      [/retryOn\[0\] must be one of .*"timeout", not "oops"/, { retryOn: ["oops"] }],
      [/cost must be a number from 0.001/, { cost: 0 }],
      [/cost is exact to 0.001/, { cost: 1.0001 }],
      [/pool must be 1 to 64 letters/, { pool: "a{b}" }],
      [/pool must be 1 to 64 letters/, { pool: "p".repeat(65) }],
      [/pool must be more than dots/, { pool: ".." }],
      [/name is ill-formed Unicode/, '{"name": "\\ud800"}'],
      [/owner holds a control character: remove it from "a\\u001b"/, { owner: "a\u001b" }],
      [/tags.pr must be a string, not 12: quote it/, { tags: { pr: 12 } }],
      [/tags has 65 keys; the limit is 64/, { tags: keys(65) }],
      [/dimensions.python is the bare number 3.10.*quote it/, '{"dimensions": {"python": 3.10}}'],
      [/dimensions has 129 keys; the limit is 128/, { dimensions: keys(129) }],
      [/is a key that is over the limit of 128 characters/, { dimensions: { ["k".repeat(129)]: "v" } }],
      [/dimensions.k has 257 values; the limit is 256/, { dimensions: { k: many(257, String) } }],
      [/dimensions.k is over the limit of 256 characters/, { dimensions: { k: "v".repeat(257) } }],
      [/dimensions.k must be a string/, `{"dimensions": {"k": ${deep}}}`],
      [/fallbacks\[0\] must be an object/, `{"fallbacks": ${deep}}`],
      [/fallbacks has 8 items; the limit is 7/, { fallbacks: many(8, () => ({})) }],
      [/fallbacks\[0\].dimensions.os must not be empty/, { fallbacks: [{ dimensions: { os: "" } }] }],
      [/payload is nested deeper than the limit of 100/, `{"payload": ${deep}}`],
      [/payload is 262,146 bytes; the limit is 256 KiB/, { payload: "x".repeat(262_144) }, 413],
      [/limit of 4 MiB/, " ".repeat(4 * 2 ** 20 + 1), 413],
      [/dependsOn has 1,001 items; the limit is 1,000/, { dependsOn: many(1001, String) }],
      [/cycle/, { alias: "a", dependsOn: ["A"] }],
      [/nobody/, { dependsOn: ["nobody"] }],
      [/huge/, { kind: "huge" }],
      [/concurrency.key is required/, { concurrency: { limit: 2 } }],
    ],
    "POST /v1/tasks?pool=ci": [[/The query has the unknown parameter "pool"/, {}]],
    "POST /v1/tasks/batch": [
      [/tasks is required/, {}],
      [/did you mean "tasks"/, { task: [{}] }],
      [/tasks must not be empty/, { tasks: [] }],
      [/tasks has 1,001 items; the limit is 1,000/, { tasks: many(1001, () => ({})) }],
      [/tasks\[1\].priority must be at most 255/, { tasks: [{}, { priority: 999 }] }],
      [/tasks\[1\].pool is "b" but the first task's is "default"/, { tasks: [{}, { pool: "b" }] }],
      [/tasks\[1\].alias repeats "A"/, { tasks: [{ alias: "a" }, { alias: "A" }] }],
      [/tasks\[1\].idempotencyKey repeats/, { tasks: many(2, () => ({ idempotencyKey: "k" })) }],
      [
        /cycle, "a" → "b" → "a"/,
        {
          tasks: [
            { alias: "a", dependsOn: ["b"] },
            { alias: "b", dependsOn: ["a"] },
          ],
        },
      ],
      [
        /tasks\[1\].concurrency must have limit 1/,
        { tasks: many(2, (at) => ({ concurrency: { key: "k", limit: at + 1 } })) },
      ],
      [
        /11,000 dependencies; the limit is 10,000/,
        { tasks: many(11, () => ({ dependsOn: many(1000, String) })) },
      ],
      [
        /tasks\[0\].dependsOn\[0\] must be a string/,
        { tasks: many(1000, () => ({ dependsOn: many(1000, () => 1) })) },
      ],
      [/nobody/, { tasks: [{}, { dependsOn: ["nobody"] }] }],
    ],
    "POST /v1/tasks/cancel": [
      [/give a queue or at least one of tags/, { tags: {} }],
      [/queue must be a queue id/, { queue: "linux" }],
    ],
    "POST /v1/poll": [
      [/bot is required/, ""],
      [/bot must not be empty/, { bot: " " }],
      [/did you mean "bot"/, { bots: "b" }],
      [/waitSecs must be at most 300/, { bot: "b", waitSecs: 301 }],
      [/leaseSecs must be at least 1/, { bot: "b", leaseSecs: 0.5 }],
      [/maxTasks must be at most 1,000/, { bot: "b", maxTasks: 1001 }],
      [/capacity must be a number from 0/, { bot: "b", capacity: -1 }],
      [/dimensions.id is always the bot's name/, { bot: "b", dimensions: { id: "c" } }],
      [/finished\[0\].outcome is required/, { bot: "b", finished: [{ lease: "l" }] }],
    ],
    "POST /v1/leases/LEASE/finish": [
      [/outcome must be one of "succeeded", "failed", "bot_error", not "done"/, { outcome: "done" }],
    ],
    "POST /v1/leases/LEASE/release": [[/unknown field "why": it takes none/, { why: "x" }]],
    "POST /v1/leases/LEASE/output?offset=-1": [[/offset must be at least 0/, "text"]],
    "PATCH /v1/tasks/TASK": [[/priority must be at most 255/, { priority: 300 }]],
    "PATCH /v1/pools/new": [
      [/works only with order "fifo"/, { order: "fair", agingSecs: 1 }],
      [/did you mean "paused"/, { pause: true }],
    ],
    "GET /v1/pools/a%20b": [[/The pool's name must be 1 to 64/]],
    "GET /v1/tasks?limit=1001": [[/limit must be at most 1,000/]],
    "GET /v1/tasks?limit=ten": [[/limit must be a number, not "ten"/]],
    "GET /v1/tasks?stat=queued": [[/did you mean "state"/]],
    "GET /v1/tasks?pool=a&pool=b": [[/pool is given more than once/]],
    "GET /v1/tasks?tag=pr": [[/tag must have the form key:value/]],
    "GET /v1/tasks?cursor=nonsense": [[/cursor/]],
    "GET /v1/tasks/%zz": [[/percent-encoding/]],
    "GET /v1/backlog?bot=b&dimension=os:linux": [[/leave out/]],
    "GET /v1/tasks/nope": [[/There is no task "nope"/, undefined, 404]],
    "GET /v1/stat": [[/did you mean GET \/v1\/stats\?/, undefined, 404]],
    "PUT /v1/tasks": [[/There is no route PUT/, "{", 404]],
    "POST /v1/leases/nope/heartbeat": [[/heartbeats.*leaseSecs/, {}, 409]],
    "POST /v1/tokens": [[/pools must not be empty/, { name: "n", role: "read", pools: [] }]],
  };
  const CODES: Record<number, string> = {
    400: "invalid_request",
    404: "not_found",
    409: "lease_lost",
    413: "too_large",
  };

  for (const [line, refusals] of Object.entries(cases)) {
    test.each(refusals)(`${line}: %s`, async (detail, body?, status = 400) => {
      const [method, path] = line.replace("LEASE", held.lease).replace("TASK", held.id).split(" ");
      expectProblem(await muster.send(method!, path!, body), status, CODES[status]!, detail);
      expect(await visibleState(muster)).toBe(before);
    });
  }
});

describe("a body", () => {
  test.each([
    "application/x-www-form-urlencoded",
    "text/plain; charset=latin1",
    "multipart/form-data",
    "not;;a type",
  ])("sent as %s is JSON", async (type) => {
    const { body } = await muster.post("/v1/tasks", '\ufeff{\r\n"name": "é"\r\n}\r\n', {
      headers: { "content-type": type },
    });
    expect((await muster.get(`/v1/tasks/${body.id}`)).body.name).toBe("é");
  });

  test("at every limit is taken", async () => {
    const dimensions = { ...keys(127), ["k".repeat(128)]: many(256, (at) => String(at).padEnd(256, "x")) };
    const task = JSON.stringify({ dimensions, tags: keys(64), payload: "x".repeat(262_142) });
    expect((await muster.post("/v1/tasks", task.padEnd(4 * 2 ** 20))).status).toBe(201);
  });

  test("sent in chunks is refused once it passes the limit", async () => {
    const head = requestHead("POST /v1/tasks", muster.token, "Transfer-Encoding: chunked");
    const { soFar } = await rawConnection(
      muster.url,
      head + `100000\r\n${" ".repeat(2 ** 20)}\r\n`.repeat(5),
    );
    await expect.poll(soFar, { timeout: 10_000 }).toMatch(/^HTTP\/1.1 413 .*"too_large"/s);
  });

  test("is never quoted when it may hold a secret", async () => {
    const replies = [
      await muster.post("/v1/tasks", '{"payload": hunter2}'),
      await muster.post("/v1/tasks", { payload: "hunter2".repeat(50_000) }),
      await muster.post("/v1/tasks", '"hunter2"'),
      await muster.patch("/v1/pools/p", { webhook: { url: "hunter2", secret: "hunter2!" } }),
    ];
    for (const { status, text } of replies)
      expect([status >= 400, text.includes("hunter2")]).toEqual([true, false]);
  });
});

test.each([
  ["/v1/tasks", {}],
  ["/v1/tasks/batch", { tasks: [{}] }],
])("a quoted Idempotency-Key on %s is the same key unquoted", async (path, body) => {
  const send = (key: string) => muster.post(path, body, { headers: { "idempotency-key": key } });
  const first = await send(`a"b${path}`);
  const repeat = await send(`"a\\"b${path}"`);
  expect([first.status, repeat.status]).toEqual([201, 200]);
  expect((repeat.body.tasks?.[0] ?? repeat.body).id).toBe((first.body.tasks?.[0] ?? first.body).id);
  expect((await send('""')).body.detail).toContain("must not be empty");
});

test("an Idempotency-Key header must agree with the field", async () => {
  const headers = { "idempotency-key": "one" };
  expectProblem(
    await muster.post("/v1/tasks", { idempotencyKey: "two" }, { headers }),
    400,
    "invalid_request",
    /differs/,
  );
  const first = await muster.post("/v1/tasks", {}, { headers });
  const repeat = await muster.post("/v1/tasks", { idempotencyKey: "one" });
  expect([first.status, repeat.status, repeat.body.id]).toEqual([201, 200, first.body.id]);
  expect(first.headers.location).toBe(`/v1/tasks/${first.body.id}`);
});

test.each([
  ["not HTTP", "hello\r\n\r\n", 400],
  ["huge headers", `GET /healthz HTTP/1.1\r\nX: ${"x".repeat(17_000)}\r\n\r\n`, 413],
])("%s gets a problem too", async (_name, text, status) => {
  const { received } = await rawConnection(muster.url, text);
  expect(await received).toMatch(new RegExp(`^HTTP/1.1 ${status} .*application/problem\\+json`, "s"));
});

test("past the limit of pools, no write makes another", async () => {
  const own = await ownMuster();
  for (let first = 0; first < 1000; first += 50)
    await Promise.all(many(50, (at) => own.patch(`/v1/pools/p${first + at}`)));
  const pool = "one-more";
  const replies = [
    await own.patch(`/v1/pools/${pool}`),
    await own.post("/v1/tasks", { pool }),
    await own.post("/v1/poll", { pool, bot: "b", waitSecs: 0 }),
  ];
  for (const reply of replies) expectProblem(reply, 400, "invalid_request", /1,?000/);
  const { items, nextCursor } = (await own.get("/v1/pools?limit=1000")).body;
  expect([items.length, nextCursor]).toEqual([1000, null]);
  await own.del("/v1/pools/p0");
  expect((await own.post("/v1/tasks", { pool })).status).toBe(201);
});
