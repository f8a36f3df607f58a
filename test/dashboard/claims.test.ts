// What the page claims, against what the server knows.
import { readFileSync } from "node:fs";
import { describe, expect } from "vitest";
import { it, times } from "../scheduling/pool.ts";
import { taskWithFile } from "../support/files.ts";
import {
  confirm,
  dialogSays,
  goTo,
  linkNamed,
  press,
  reread,
  see,
  sharedBrowser,
  viewOf,
} from "./browser.ts";

const open = sharedBrowser();

describe("the overview", () => {
  it("counts stranded tasks one by one, and cancels only those", async ({ pool }) => {
    await pool.fill(30);
    const large = await pool.submit({ name: "large", cost: 16 });
    await pool.takeAll("a", { capacity: 4 });
    const page = await open(viewOf(pool));
    await see(page, "1 task stranded");
    expect(await linkNamed(page, "large").getAttribute("href")).toContain(large);
    await press(page, "Cancel stranded");
    await dialogSays(page, "1 waiting task will be canceled");
    await confirm(page, "Cancel stranded");
    expect((await pool.stats()).tasks).toMatchObject({ canceled: 1, queued: 26 });
  });

  it("names the group that blocks, and is not healthy with every bot drained", async ({ pool }) => {
    const [linux, win] = [{ os: "linux" }, { os: "win" }];
    await pool.configure({
      groups: { linux: { dimensions: linux, budget: 5 }, win: { dimensions: win, maxRunning: 1 } },
    });
    await pool.batch([{ dimensions: win }, ...times(3, () => ({ dimensions: linux, cost: 3 }))]);
    for (const dimensions of [linux, win]) await pool.takeAll(dimensions.os, { dimensions });
    const page = await open(viewOf(pool));
    await see(page, "2 tasks held by the group linux");
    expect(await page.getByLabel("Needs attention").textContent()).not.toContain("win");

    for (const bot of ["linux", "win"]) await pool.drain(bot);
    await reread(page);
    await see(page, "No bot is in service");
    await see(page, "100% of capacity in service");
    await goTo(page, "");
    await page.getByRole("row", { name: `${pool.name} no bot in service` }).waitFor();
  });

  it("charts a minute's peak, leaves canceled tasks out of throughput, and dates an old value", async ({
    pool,
  }) => {
    await pool.advance(60 - new Date(pool.timeIn(0)).getSeconds());
    await pool.fill(400, () => ({ tags: { a: "b" } }));
    await pool.advance(40);
    await pool.run("a");
    await pool.cancelAll({ tags: { a: "b" } });
    const page = await open(viewOf(pool));
    await see(page, "peak queued 400");
    await pool.advance(30);
    await reread(page);
    await see(page, /^run a minute 1$/);
    await pool.advance(60);
    await reread(page);
    await see(page, /^median \d+s at \d\d:\d\d$/);
  });
});

describe("a list", () => {
  it("of bots takes needs as the CLI does, rides out a half-typed one, and sorts by failures", async ({
    pool,
  }) => {
    const filler = { a: 1, b: 1, c: 1, d: 1, e: 1 };
    for (const n of [1, 10, 11])
      await pool.register(`bot-${n}`, { dimensions: { ...filler, rack: `r${n}`, size: n * 8 } });
    await pool.submit();
    await pool.run("flaky", "failed");
    const page = await open(viewOf(pool, "/bots?sort=failures"));
    await page.getByRole("row").nth(1).getByText("flaky").waitFor();
    const filter = page.getByLabel("Filter by name");
    await filter.fill("Rack=R1");
    await see(page, "1 matching bot");
    await filter.fill("size>=");
    await see(page, "The filter is not applied yet.");
    expect(await page.locator(".marked").allTextContents()).toEqual(["rack r1"]);
    await filter.fill("bot size>=48");
    await see(page, "2 matching bots");
    expect(await page.locator(".marked").allTextContents()).toEqual(["size 80", "size 88"]);
  });

  it("of a dry run has each excluded bot's reason", async ({ pool }) => {
    await pool.register("small", { capacity: 2 });
    await pool.register("kept", { dimensions: { gpu: "t4" }, onlyFor: ["gpu"] });
    await pool.register("drained");
    await pool.drain("drained", "disk swap");
    const page = await open(viewOf(pool, "/dry-run?cost=4"));
    for (const name of [/small too small/, /kept kept for other work.*gpu/, /drained draining.*disk swap/])
      await page.getByRole("row", { name }).waitFor();
  });

  it("of queues is sorted across its pages", async ({ pool }) => {
    await pool.batch(times(122, (n) => times(n < 52 ? 2 : 1, () => ({ dimensions: { n } }))).flat());
    const page = await open(viewOf(pool, "/queues"));
    const depths = () => page.locator("td[data-title=Queued]").allTextContents();
    await linkNamed(page, "Next page").waitFor();
    expect(await depths()).toEqual(times(50, () => "2"));
    await linkNamed(page, "Next page").click();
    await expect.poll(depths, { timeout: 20_000 }).toEqual(times(50, (n) => (n < 2 ? "2" : "1")));
  });

  it("keeps its times and buttons in view, however long the names", async ({ pool }) => {
    const long = (letter: string) => letter.repeat(120);
    const pairs = { [long("k")]: long("v"), [long("l")]: long("w") };
    await pool.configure({ groups: { [long("g")]: { dimensions: pairs, maxRunning: 1000, budget: 1000 } } });
    const first = await pool.submit({ name: long("N").repeat(8), tags: pairs, dimensions: pairs });
    const second = await pool.submit({ name: long("M").repeat(8), dependsOn: [first] });
    await pool.take(long("b"), { dimensions: pairs, capacity: 128 });
    await pool.drain(long("b"), long("r"));
    await pool.fill(3, () => ({ maxAttempts: 1 }));
    for (let left = 3; left > 0; left--)
      await pool.run("cooling", "bot_error", { resources: { [long("m").slice(60)]: 1024 } });
    const page = await open(viewOf(pool));
    const outOfView = `[...document.querySelectorAll("main :is(time, button, td.number)")]
      .filter((each) => {
        const box = each.getBoundingClientRect();
        return box.right > (each.closest(".card") ?? document.body).getBoundingClientRect().right || (each.closest(".heading") && box.bottom > 150);
      }).map((each) => each.textContent)`;
    const views = {
      tasks: "Tasks",
      bots: "Bots",
      queues: "Queues",
      groups: "Groups",
      audit: "Audit",
      [`tasks/${second}`]: "MMM",
      [`bots/${long("b")}`]: "bbb",
    };
    for (const [view, title] of Object.entries(views)) {
      await goTo(page, `${pool.name}/${view}`);
      await page.getByRole("heading", { level: 1, name: title }).waitFor();
      await page.locator("main td").first().waitFor();
      for (const width of [1280, 1024]) {
        await page.setViewportSize({ width, height: 720 });
        expect(await page.evaluate(outOfView), `${view} at ${width}`).toEqual([]);
      }
    }
  });
});

describe("a task", () => {
  it("shows a released run as a run, and not as time blocked", async ({ pool }) => {
    const id = await pool.submit();
    await pool.advance(5);
    const { lease } = await pool.take("a");
    await pool.advance(20);
    await pool.release(lease);
    await pool.advance(3);
    await pool.run("b");
    const page = await open(viewOf(pool, `/tasks/${id}`));
    await see(page, "given back");
    expect(await page.locator(".timeline li").allTextContents()).toEqual([
      "Queued5s",
      "Ran on agiven back20s",
      "Queued3s",
      "Attempt 1 on bsucceeded0s",
    ]);
  });

  it("shows its submitter, and gives its files", async ({ muster }) => {
    const { id } = await taskWithFile(muster);
    const page = await open(`${muster.url}/#/pools/default/tasks/${id}?token=${muster.token}`);
    await see(page, "Submitted byadmin");
    const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Download a")]);
    expect([download.suggestedFilename(), readFileSync(await download.path(), "utf8")]).toEqual([
      "a",
      "content",
    ]);
  });
});

describe("the fleet", () => {
  it("shows each bot's resources, and a dry run takes them", async ({ pool }) => {
    await pool.submit({ resources: { gpu: 1 } });
    await pool.take("a", { capacity: 4, resources: { gpu: ["0", "1"] } });
    const page = await open(viewOf(pool, "/bots"));
    await see(page, "1 / 2 gpu");
    await linkNamed(page, "a").click();
    await page.getByRole("row", { name: "gpu 1 / 2 0, 1" }).waitFor();
    await goTo(page, `${pool.name}/dry-run?resources=gpu=2`);
    await page.getByRole("row", { name: /a busy.*1 of 2 gpu free/ }).waitFor();
  });

  it("is replayed at other sizes, with nothing but reads asked of the server", async ({ pool }) => {
    await pool.fill(4);
    for (let left = 4; left > 0; left--) {
      const { lease } = await pool.take("a");
      await pool.advance(10);
      await pool.finish(lease);
    }
    const page = await open(viewOf(pool, "/bots"));
    const methods = new Set<string>();
    page.on("request", (request) => methods.add(request.method()));
    await linkNamed(page, "What if").click();
    for (const name of ["What happened 15s", "1 bot, as now 15s", "2 bots, 1 more 5s", "4 bots, 3 more 0s"])
      await page.getByRole("row", { name }).waitFor();
    await page
      .getByRole("img", { name: "wait against the number of bots like a" })
      .locator("canvas")
      .waitFor();
    expect([...methods]).toEqual(["GET"]);
  });
});
