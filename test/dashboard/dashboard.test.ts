import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { type Muster, startMuster } from "../support/api.ts";
import { confirm, press, see, sharedBrowser } from "./browser.ts";

const open = sharedBrowser();
let muster: Muster;
beforeAll(async () => void (muster = await startMuster()));
afterAll(() => muster.close());

const link = (path: string, token = muster.token, url = muster.url) =>
  `${url}/#/pools/${path}?token=${token}`;
const submit = async (task: object) => (await muster.post("/v1/tasks", task)).body.id;
const getTask = async (id: string) => (await muster.get(`/v1/tasks/${id}`)).body;
const poll = async (pool: string, bot: string, dimensions = {}) =>
  (await muster.post("/v1/poll", { pool, bot, dimensions, waitSecs: 0 })).body;

test("the page needs no token, and may load nothing from elsewhere", async () => {
  const { text, headers } = await muster.get("/", { token: null });
  expect(headers["content-security-policy"]).toMatch(/^default-src 'none'; script-src 'self';/);
  expect(headers["cache-control"]).toBe("no-cache");
  const script = await muster.get(/src="\.(.*?)"/.exec(text)![1]!, { token: null });
  expect([script.status, script.headers["cache-control"]]).toEqual([
    200,
    expect.stringContaining("immutable"),
  ]);
  expect((await muster.get("/assets/gone.js")).body.code).toBe("not_found");
});

test("sign in, find a stranded task, read why, and cancel it", async () => {
  await poll("ci", "linux-1", { os: "linux" });
  const id = await submit({ pool: "ci", name: "nightly", dimensions: { os: "linx" } });
  const { message } = (await muster.get(`/v1/tasks/${id}/explain`)).body;

  const page = await open(`${muster.url}/#/pools/ci`);
  await page.getByLabel("Token").fill("wrong");
  await page.keyboard.press("Enter");
  await see(page, "does not accept this token");
  await page.getByLabel("Token").fill(` Bearer ${muster.token} `);
  await page.keyboard.press("Enter");

  await see(page, "1 task stranded");
  await see(page, message);
  await page.getByRole("link", { name: "See queue" }).click();
  await page.getByRole("cell", { name: "nightly" }).getByRole("link").click();
  await page.getByRole("heading", { name: "nightly" }).waitFor();
  await page.reload();
  await page.getByRole("cell", { name: "linux", exact: true }).waitFor();

  await press(page, "Change priority");
  await page.getByLabel("Priority, from 0").fill("7");
  await confirm(page, "Change priority");
  await press(page, "Cancel task");
  await confirm(page, "Cancel task");
  expect(await getTask(id)).toMatchObject({ state: "canceled", priority: 7 });
});

test("by keyboard, find one bot among many and drain it; then resume it and pause the pool", async () => {
  await Promise.all(
    Array.from({ length: 60 }, (_, index) => poll("fleet", `linux-${index}`, { os: "linux" })),
  );
  await poll("fleet", "mac/1 é", { os: "macos" });
  const page = await open(link("fleet/bots"));
  await page.getByRole("link", { name: "Next page" }).waitFor();

  await page.getByLabel("Filter by name").pressSequentially("OS = macos");
  await page.getByRole("link", { name: "Next page" }).waitFor({ state: "detached" });
  await page.getByRole("link", { name: "mac/1 é" }).focus();
  for (const key of ["Tab", "Enter"]) await page.keyboard.press(key);
  await page.getByRole("dialog").waitFor();
  await page.keyboard.type("disk swap\n");
  await page.getByRole("cell", { name: "draining" }).waitFor();
  expect((await poll("fleet", "mac/1 é")).idle).toBe("draining");

  await page.getByRole("link", { name: "mac/1 é" }).click();
  await see(page, "Drained by admin");
  await press(page, "Resume");
  await see(page, "Resumed mac/1 é");
  await page.getByRole("link", { name: "Overview" }).click();
  await press(page, "Pause pool");
  await confirm(page, "Pause pool");
  await see(page, "This pool is paused");
  await submit({ pool: "fleet" });
  expect((await poll("fleet", "mac/1 é")).idle).toBe("paused");
});

test("follow a task's output to its failure, and retry it", async () => {
  const id = await submit({ pool: "logs" });
  const page = await open(link(`logs/tasks/${id}`));
  await see(page, "No live bots");
  const [{ lease }] = (await poll("logs", "a")).tasks;
  const bytes = Buffer.from("\x1b[32mcompiling\x1b[0m\n10%\r100% café\n");
  await muster.post(`/v1/leases/${lease}/output`, bytes.subarray(0, -2));
  await see(page, "compiling");
  await muster.post(`/v1/leases/${lease}/output`, bytes.subarray(-2));
  await muster.post(`/v1/leases/${lease}/finish`, { outcome: "failed" });
  await see(page, "café");
  expect(await page.getByRole("log").textContent()).toBe("compiling\n100% café\n");

  const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Download")]);
  expect(readFileSync(await download.path())).toEqual(bytes);

  await press(page, "Retry");
  await confirm(page, "Retry");
  await see(page, "Retry of");
  expect(await getTask(page.url().split("/").at(-1)!)).toMatchObject({ state: "queued", retryOf: id });
});

test("a dry run names the bots that would take a task, or the need that none meets", async () => {
  await poll("dry", "small", { os: "linux", cores: 4 });
  await poll("dry", "large", { os: "linux", cores: 32 });
  const page = await open(link("dry/dry-run"));
  await page.getByRole("link", { name: "small" }).waitFor();
  await page.getByLabel("Needs").fill("OS=Linux, cores >= 8");
  await page.getByRole("row", { name: "small does not match" }).waitFor();
  await page.getByRole("row", { name: "large first choice" }).waitFor();
  await page.getByLabel("Needs").fill("os=linux cores>=64");
  await page.getByRole("row", { name: "cores >=64 0 live bots" }).waitFor();
  await page.getByLabel("Needs").fill("cores>=many");
  await see(page, "must compare with a dotted number");
});

test("all pools put trouble first, and a group that holds tasks up can be raised from there", async () => {
  const groups = { licences: { dimensions: { os: "macos" }, maxRunning: 1 } };
  await muster.patch("/v1/pools/tight", { groups });
  await Promise.all(["calm", "tight", "tight"].map((pool) => submit({ pool })));
  for (const [pool, bot] of [
    ["calm", "a"],
    ["tight", "a"],
    ["tight", "b"],
  ])
    await poll(pool!, bot!, { os: "macos" });
  const { token } = (await muster.post("/v1/tokens", { name: "t", role: "admin", pools: ["calm", "tight"] }))
    .body;

  const page = await open(`${muster.url}/#/?token=${token}`);
  await see(page, "licences runs 1 task of 1 allowed");
  expect(await page.locator("td.lead").allTextContents()).toEqual(["tight", "calm"]);
  await page.getByRole("link", { name: "See groups" }).click();
  await press(page, "Change limits");
  await page.getByLabel("Most tasks running").fill("2");
  await confirm(page, "Change limits");
  expect((await muster.get("/v1/pools/tight")).body.groups).toEqual({
    licences: { dimensions: { os: ["macos"] }, of: "bots", maxRunning: 2, budget: null },
  });
});

test("the overview stays calm while bots are merely busy, until a wait grows long", async () => {
  await submit({ pool: "slow" });
  await submit({ pool: "slow" });
  await muster.post("/v1/poll", { pool: "slow", bot: "a", leaseSecs: 3600 });
  const page = await open(link("slow"));
  await see(page, "Nothing needs attention");
  await muster.advance(31 * 60);
  await see(page, "1 task held up for 31m");
});

test("at phone width, every view fits and users' HTML stays text", async () => {
  const html = `<img src=x onerror=alert(1)>${"w".repeat(90)}`;
  const pool = "html";
  await muster.patch(`/v1/pools/${pool}`, { groups: { [html]: { maxRunning: 1 } } });
  const task = { pool, name: html, tags: { [html]: html }, dimensions: { [html]: "x" }, payload: html };
  const id = await submit(task);
  await submit(task);
  const [{ lease }] = (await poll(pool, html, task.dimensions)).tasks;
  await muster.post(`/v1/leases/${lease}/output`, html);
  await muster.post(`/v1/bots/${encodeURIComponent(html)}/drain?pool=${pool}`, { reason: html });

  const views = [
    ["", "Overview"],
    [`/tasks/${id}`, html],
    ["/queues", "Queues"],
    [`/bots/${encodeURIComponent(html)}`, html],
    [`/queues/${(await getTask(id)).queue}`, "Queue"],
    ["/tasks", "Tasks"],
    ["/bots", "Bots"],
    ["/groups", "Groups"],
    ["/audit", "Audit log"],
    ["/dry-run", "Dry run"],
  ];
  const page = await open(link(pool), { viewport: { width: 360, height: 740 } });
  for (const [view, title] of views) {
    await page.goto(`${muster.url}/#/pools/${pool}${view}`);
    await page.getByRole("heading", { level: 1, name: title }).waitFor();
    await see(page, html);
    expect(await page.locator("main img").count(), view).toBe(0);
    expect(await page.locator("html").evaluate((root) => root.scrollWidth), view).toBe(360);
  }
});

test("a reader is offered no action, sees a lost connection, and is signed out when revoked", async () => {
  const id = await submit({ pool: "read", name: "first", payload: "hunter2" });
  const reader = (await muster.post("/v1/tokens", { name: "viewer", role: "read" })).body;
  const server = await muster.addServer();
  onTestFinished(() => server.stop());
  const page = await open(link(`read/tasks/${id}`, reader.token, server.url));
  await see(page, "Timeline");
  expect(await page.locator("main").getByRole("button").count()).toBe(0);
  expect(await page.content()).not.toMatch(/hunter2|Dry run/);
  expect(page.url()).not.toContain("token");

  await page.context().setOffline(true);
  await see(page, "this page is out of date");
  await muster.post(`/v1/tasks/${id}/cancel`);
  await page.context().setOffline(false);
  await see(page, "Canceled by admin");
  await page.getByRole("alert").waitFor({ state: "detached" });

  await muster.del(`/v1/tokens/${reader.id}`);
  await see(page, "does not accept this token");
});
