import { writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { parseJson } from "../../src/client/index.ts";
import { scratchDirectory } from "../bot/processes.ts";
import { freePort } from "../support/network.ts";
import { gate, useFarm } from "./farm.ts";

const newFarm = useFarm();
const lines = (text: string) => text.trimEnd().split("\n");
const oneLine = (text: string) => expect.stringMatching(new RegExp(`^(muster|error): .*${text}.*\n$`));

describe("submit", () => {
  test("reads a task from a file with a byte-order mark, and keeps its 64-bit integer", async () => {
    const { muster } = newFarm();
    const file = `${scratchDirectory()}/task.json`;
    writeFileSync(file, '\uFEFF{"payload": {"n": 9007199254740993}}\r\n');
    const { stdout, stderr } = await muster("submit", file);
    expect(stderr).toMatch(/^muster: .*bot/);
    const shown = await muster("tasks", stdout.trim(), "--json");
    expect(parseJson(shown.stdout)).toMatchObject({ payload: { n: 9007199254740993n } });
  });

  test.each(["[{}, {}]", '{"tasks": [{}, {}]}'])(
    "reads the batch %s from standard input, once for a key",
    async (input) => {
      const { start } = newFarm();
      const submit = async () => (await start(["submit", "--idempotency-key", "k"], { input }).ended).stdout;
      const first = await submit();
      expect(lines(first)).toHaveLength(2);
      expect(await submit()).toBe(first);
    },
  );

  test.each([
    ["", "is empty"],
    ['{"payload": secret}', "not valid JSON at line 1, column 13"],
    ["[1]", "must hold a task"],
    ['{"tasks": [{}], "pool": "ci"}', "stdin:1:17: pool is out of place"],
    ['{"priorty": 1}', "priority"],
  ])("refuses %j in one line", async (input, message) => {
    const refused = await newFarm().start(["submit"], { input }).ended;
    expect(refused).toEqual({ code: 1, stdout: "", stderr: oneLine(message) });
    expect(refused.stderr).not.toContain("secret");
  });
});

describe("wait", () => {
  test("shows progress over more tasks than it has connections", async () => {
    const { client, pool, start, startBot } = newFarm();
    const batch = Array.from({ length: 40 }, () => ({ pool, payload: { command: ["true"] } }));
    const ids = (await client.submitBatch(batch)).tasks.map(({ id }) => id);
    const wait = start(["wait"], { input: ids.join("\r\n").toUpperCase() });
    await wait.prints(/0 of 40 ended after \d+s: 40 queued\n/);
    await startBot("worker", ["--capacity", "4"]);
    const { code, stdout, stderr } = await wait.ended;
    expect(code).toBe(0);
    expect(lines(stdout).sort()).toEqual(ids.map((id) => `${id}  succeeded`).sort());
    expect(stderr).toContain("40 tasks ended: 40 succeeded");
  });

  test("exits with 124 at its timeout, and with 1 if a task did not succeed", async () => {
    const { submit, muster, client } = newFarm();
    const id = await submit({ tags: { pr: "7" } });
    expect((await muster("wait", id, "--timeout", "0.2")).code).toBe(124);
    await client.cancelTask(id);
    expect(await muster("wait", "-t", "pr=7")).toMatchObject({
      code: 1,
      stdout: `${id}  canceled: on request by admin\n`,
    });
    expect(await muster("wait", "-t", "pr=8")).toMatchObject({ code: 1, stderr: oneLine("No task has") });
  });
});

test("logs prints what there is, and -f the rest", async () => {
  const { startBot, submit, printed, muster, start } = newFarm();
  await startBot();
  const { wait, open } = gate();
  const id = await submit({ payload: { command: `echo one; ${wait}; echo two` } });
  await printed(id, "one");
  expect(await muster("logs", id)).toEqual({ code: 0, stdout: "one\n", stderr: "" });
  expect(await muster("logs", id, "--attempt", "2")).toMatchObject({ code: 1, stderr: oneLine("1 attempt") });
  const following = start(["logs", "-f", id]);
  await following.prints("one\n");
  open();
  expect(await following.ended).toEqual({ code: 0, stdout: "one\ntwo\n", stderr: "" });
});

test("tasks lists, filters and limits", async () => {
  const { submit, muster, json } = newFarm();
  const older = await submit({ name: "older", tags: { branch: "main" } });
  const newer = await submit({ name: "newer", delaySecs: 600 });
  expect(lines((await muster("tasks")).stdout).map((line) => line.split(/ +/))).toEqual([
    ["ID", "STATE", "AGE", "RAN", "BOT", "NAME"],
    [newer, "blocked", expect.any(String), "-", "-", "newer"],
    [older, "queued", expect.any(String), "-", "-", "older"],
  ]);
  expect(await json("tasks", "--state", "QUEUED", "--tag", "branch:main")).toMatchObject([{ id: older }]);
  expect((await muster("tasks", "-n", "1")).stderr).toContain("raise --limit");
  expect((await muster("tasks", older)).stdout).toMatch(/^tags +branch=main$/m);
});

test("nobody's text puts a control character on the terminal", async () => {
  const { submit, muster, client, pool } = newFarm();
  const hostile = "a\x1b]0;title\x07\x9b2J\u202e\rb";
  const id = await submit({ name: hostile, tags: { note: hostile }, payload: hostile });
  await client.poll({ pool, bot: "worker", maxTasks: 0, unhealthy: hostile });
  await client.cancelTask(id);
  for (const args of [
    ["tasks"],
    ["tasks", id],
    ["tasks", id, "--json"],
    ["wait", id],
    ["bots"],
    ["bots", "worker"],
  ]) {
    const { stdout } = await muster(...args);
    expect(stdout).toContain("title");
    expect(stdout.replaceAll("\n", "")).not.toMatch(/[\p{Cc}\u202e]/u);
  }
});

test("explain names the mistyped need, of a task and of a dry run", async () => {
  const { submit, muster, json, client, pool } = newFarm();
  await client.poll({ pool, bot: "worker", dimensions: { os: "linux" }, maxTasks: 0 });
  const { stdout } = await muster("explain", await submit({ dimensions: { os: "linx" } }));
  expect(stdout).toMatch(/^reason +no_matching_bot$/m);
  expect(stdout).toMatch(/^os=linx +0 +linux$/m);
  expect(await json("explain", "-d", "os!=macos")).toMatchObject({ candidates: [{ bot: "worker" }] });
});

test("cancel goes on past an unknown id, and takes tags", async () => {
  const { submit, muster, pool } = newFarm();
  const id = await submit();
  await submit({ tags: { pr: "7" } });
  expect(await muster("cancel", `${pool}-0000000000fff`, id)).toEqual({
    code: 1,
    stdout: `${id}  canceled (requested)\n`,
    stderr: oneLine(""),
  });
  expect((await muster("cancel", "--tag", "pr=7")).stdout).toBe("Canceled 1 task.\n");
  expect((await muster("cancel")).code).toBe(2);
});

test("retry prints the ids of the task and of its dependents", async () => {
  const { submit, muster, client, reaches } = newFarm();
  const build = await submit();
  const deploy = await submit({ dependsOn: [build] });
  await client.cancelTask(build);
  await reaches(deploy, "canceled");
  const renewed = lines((await muster("retry", "--dependents", build)).stdout);
  const tasks = await Promise.all(renewed.map((id) => client.getTask(id)));
  expect(tasks.map(({ retryOf }) => retryOf)).toEqual([build, deploy]);
});

test("drain --wait, bots, stats, resume and bots --remove", async () => {
  const { submit, muster, json, start, client, pool } = newFarm();
  await submit();
  const [task] = (await client.poll({ pool, bot: "mac-1" })).tasks;
  const drain = start(["drain", "MAC-1", "--reason", "disk swap", "--wait"]);
  await drain.prints("still runs 1 task");
  expect((await muster("bots")).stdout).toMatch(/^mac-1 +draining \(disk swap\) +1\/1/m);
  expect((await json("stats")).pools).toMatchObject([{ pool, tasks: { running: 1 } }]);
  expect((await muster("stats")).stdout).toContain(pool);
  await client.finish(task!.lease, { outcome: "succeeded" });
  expect((await drain.ended).code).toBe(0);
  expect((await muster("resume", "mac-1")).stdout).toBe("mac-1  idle, with 0 running tasks\n");
  await muster("bots", "mac-1", "--remove");
  expect(await json("bots")).toEqual([]);
});

test("bots filters by need and by words", async () => {
  const { json, client, pool } = newFarm();
  for (const cores of [4, 8])
    await client.poll({ pool, bot: `mac-${cores}`, dimensions: { "hw:cores": cores }, waitSecs: 0 });
  expect(await json("bots", "-d", "hw:cores>=8")).toMatchObject([{ bot: "mac-8" }]);
  expect(await json("bots", "--search", "MAC cores=4")).toMatchObject([{ bot: "mac-4" }]);
  expect(await json("bots", "--cooling-off")).toEqual([]);
});

test("tasks finds a tag whose key holds a sign", async () => {
  const { json, submit } = newFarm();
  const id = await submit({ tags: { "ci:stage": "build", "a=b": "c" } });
  await submit({ tags: { ci: "stage:build", a: "b=c" } });
  for (const tag of ["ci:stage=build", '"ci:stage":build', '"a=b"=c'])
    expect(await json("tasks", "--tag", tag), tag).toMatchObject([{ id }]);
});

test("pool changes, shows, resets, lists and deletes", async () => {
  const { muster, json, pool } = newFarm();
  const settings = ["paused=True", "order=fair", "groups.py.dimensions.python=3.10", "groups.py.budget=1.5"];
  expect(await json("pool", pool, ...settings)).toMatchObject({
    paused: true,
    order: "fair",
    groups: { py: { dimensions: { python: ["3.10"] }, budget: 1.5 } },
  });
  expect((await muster("pool", pool, "order=null")).stdout).toMatch(/^order +fifo$/m);
  expect(await muster("pool", pool, "pasued=true")).toMatchObject({ code: 1, stderr: oneLine("paused") });
  expect((await muster("pool")).stdout).toMatch(new RegExp(`^${pool} +yes`, "m"));
  await muster("pool", pool, "--delete");
  expect((await muster("pool")).stdout).not.toContain(`${pool} `);
});

test("a token is printed alone, holds to its role, and can be revoked", async () => {
  const { muster, json, start, pool } = newFarm();
  const created = await muster(
    "token",
    "create",
    "viewer",
    "--role",
    "read",
    "--pool",
    pool,
    "--expires",
    "1h",
  );
  const asViewer = (...args: string[]) =>
    start(args, { env: { MUSTER_TOKEN: created.stdout }, input: "{}" }).ended;
  expect((await asViewer("tasks")).code).toBe(0);
  expect(await asViewer("submit")).toMatchObject({ code: 1, stderr: oneLine("read") });
  const listed = (await muster("token", "list")).stdout;
  expect(listed).toMatch(new RegExp(`read +${pool} .* viewer`));
  expect(listed).not.toContain(created.stdout.trim());
  const [{ id }] = await json("token", "list");
  expect((await muster("token", "revoke", id)).code).toBe(0);
  expect(await asViewer("tasks")).toMatchObject({ code: 1, stderr: oneLine("token") });
});

describe("finding the server", () => {
  test("needs no variable on the server's machine", async () => {
    const { start, server } = newFarm();
    const env = { MUSTER_URL: "", MUSTER_TOKEN: "", MUSTER_DATA_DIR: server.dataDir };
    expect((await start(["stats"], { env }).ended).code).toBe(0);
  });

  test.each([
    [["stats"], 1],
    [["bot"], 1],
    [["run", "true"], 125],
  ])("a bad token is one line from %j", async (args, code) => {
    const ended = await newFarm().start(args, { env: { MUSTER_TOKEN: "wrong" } }).ended;
    expect(ended).toEqual({ code, stdout: "", stderr: oneLine("token") });
  });

  test.each([
    [["stats"], 1],
    [["run", "true"], 125],
  ])("an unreachable server is one line from %j", async (args, code) => {
    const env = { MUSTER_URL: `127.0.0.1:${await freePort()}/` };
    const ended = await newFarm().start(args, { env }).ended;
    expect(ended).toEqual({ code, stdout: "", stderr: oneLine("Cannot reach the server at http://127") });
  });
});
