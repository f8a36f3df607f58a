// What the page does in the user's name, against what it said it would.
import type { Page } from "playwright-core";
import { describe, expect } from "vitest";
import { forThisTest } from "../production/fixtures.ts";
import { startNginx } from "../production/nginx.ts";
import { it, type Pool } from "../scheduling/pool.ts";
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
const confirmButton = (page: Page) => page.locator("dialog .primary");
const tokenFor = async ({ server }: Pool, role: string) =>
  (await server.post("/v1/tokens", { name: `a-${role}`, role })).body.token;

describe("a dialog", () => {
  it("counts dependents, and follows what arrives while it is open", async ({ pool }) => {
    const root = await pool.submit();
    await pool.fill(9, () => ({ dependsOn: [root], dimensions: { os: "mac" } }));
    const page = await open(viewOf(pool, `/queues/${(await pool.task(root)).queue}`));
    await press(page, "Cancel waiting");
    await dialogSays(page, "9 dependent tasks will be canceled too");
    await pool.fill(100);
    await dialogSays(page, "101 waiting tasks will be canceled");
    await page.getByLabel("Reason").fill("wrong branch");
    await confirm(page, "Cancel waiting");
    await see(page, "Canceled 101 tasks and 9 dependent tasks.");

    await goTo(page, `${pool.name}/tasks/${root}`);
    await see(page, "Canceled by admin");
    await see(page, "wrong branch");
    await linkNamed(page, "Audit log").click();
    await page.getByRole("row", { name: /admin Canceled tasks.*wrong branch/ }).waitFor();
  });

  it("points from a canceled step to the failed one, names what will run, and then points to the retry", async ({
    pool,
  }) => {
    const [, test, deploy] = await pool.batch([
      { alias: "build" },
      { alias: "test", dependsOn: ["build"] },
      { alias: "deploy", dependsOn: ["test"] },
    ]);
    await pool.run("a");
    await pool.run("a", "failed");
    const page = await open(viewOf(pool, `/tasks/${deploy}`));
    await linkNamed(page, "deploy canceled after test").waitFor();
    expect(await page.locator(".graph path.bad").count()).toBe(1);
    await press(page, "Retry");
    await dialogSays(page, "It cannot run, since it depends on test");
    expect(await confirmButton(page).isDisabled()).toBe(true);

    await page.getByRole("dialog").getByRole("link", { name: "test" }).click();
    await page.getByRole("heading", { level: 1, name: "test" }).waitFor();
    await press(page, "Retry");
    await dialogSays(page, "2 tasks will run again");
    expect(await page.getByRole("dialog").getByRole("link").allTextContents()).toEqual(["test", "deploy"]);
    await confirm(page, "Retry");
    await linkNamed(page, "deploy blocked, run 2").waitFor();

    await page.goBack();
    await see(page, "Retried as");
    await press(page, "Retry");
    await dialogSays(page, "It has been retried already");
    expect(await page.locator("dialog a").getAttribute("href")).toContain((await pool.task(test!)).retriedAs);
    expect(await confirmButton(page).isDisabled()).toBe(true);
  });

  it("sends only the limit that was edited, and shows a conflict", async ({ pool }) => {
    const change = (macs: object | null) => pool.configure({ groups: { macs } });
    await change({ dimensions: { os: "macos" }, maxRunning: 1, budget: 4 });
    const page = await open(viewOf(pool, "/groups"));
    await press(page, "Change limits");
    await page.getByLabel("Most tasks running").fill("2");
    await change({ maxRunning: 5, budget: 8 });
    await confirmButton(page).click();
    await dialogSays(page, "Nothing was changed, since groups.macs.maxRunning is now 5");
    await press(page, "Overwrite it");
    await confirm(page, "Change limits");
    expect((await change({})).groups.macs).toMatchObject({ maxRunning: 2, budget: 8 });

    await press(page, "Change limits");
    await page.getByLabel("Most cost running").fill("");
    await change(null);
    await page.keyboard.press("Enter");
    await dialogSays(page, "Somebody has deleted this group.");
    expect((await pool.configure({})).groups).toEqual({});
  });

  it("warns of a last attempt, closes on Back, and is not opened by a double click on Resume", async ({
    pool,
  }) => {
    await pool.submit({ name: "once", maxAttempts: 1 });
    await pool.take("a");
    await pool.drain("a");
    const page = await open(viewOf(pool, "/bots"));
    await linkNamed(page, "a").click();
    await press(page, "Remove");
    await dialogSays(page, "1 task will fail, with no attempt left");
    await page.goBack();
    await page.locator("dialog").waitFor({ state: "detached" });

    await press(page, "Resume");
    await page.getByRole("button", { name: "Drain" }).waitFor();
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
    await see(page, "Resumed a.");
    expect(await page.locator("dialog").count()).toBe(0);
  });

  it("speaks to a person when Redis does not answer", async ({ pool }) => {
    await pool.register("a");
    const page = await open(viewOf(pool, "/bots"));
    const json = { code: "store_unavailable", detail: "Repeat it, with the same idempotencyKey or claimId." };
    const headers = { "content-type": "application/problem+json", "retry-after": "5" };
    await page.route(/drain/, (route) => route.fulfill({ status: 503, headers, body: JSON.stringify(json) }));
    await press(page, "Drain");
    await confirmButton(page).click();
    await dialogSays(page, /^The server runs, but Redis does not answer it. The change may have been made/);
  });
});

describe("a session", () => {
  it("outlives a stale link, and ends in every tab", async ({ pool }) => {
    const page = await open(viewOf(pool, "/bots"));
    await see(page, "No bots yet");
    await goTo(page, `${pool.name}/tasks?token=stale`);
    await see(page, "you stay signed in as admin");
    await page.goto(`${pool.server.url}/?again#/pools/${pool.name}/tasks?token=stale`);
    await see(page, "No tasks yet");

    const other = await page.context().newPage();
    await other.goto(`${pool.server.url}/#/pools?token=${pool.server.token}`);
    await other.getByRole("button", { name: "Sign out" }).click();
    await page.getByLabel("Token").waitFor();
    await page.reload();
    await page.getByLabel("Token").waitFor();
  });

  it("reads again right after a slow answer", async ({ pool }) => {
    const page = await open(viewOf(pool, "/tasks"));
    await see(page, "No tasks yet");
    await page.clock.install();
    const asked = new Promise<() => void>((resolve) => {
      void page.route(
        /v1\/tasks/,
        async (route) => {
          const response = await route.fetch();
          resolve(() => route.fulfill({ response }));
        },
        { times: 1 },
      );
    });
    await pool.submit({ name: "early" });
    await reread(page);
    const answer = await asked;
    await page.clock.pauseAt(Date.now() + 6000);
    await pool.submit({ name: "late" });
    await answer();
    // The page draws on timers, so its clock must creep on.
    const shows = (name: string) =>
      expect
        .poll(() => page.clock.runFor(10).then(() => linkNamed(page, name).count()), { timeout: 20_000 })
        .toBe(1);
    await shows("early");
    await page.clock.runFor(2100);
    await shows("late");
  });

  it("of a reader is offered no dry run and no audit log, even by address", async ({ pool }) => {
    const page = await open(viewOf(pool, "/dry-run", await tokenFor(pool, "read")));
    await see(page, "needs a token with the role submit");
    expect(await page.getByLabel("Views").textContent()).not.toMatch(/Dry run|Audit/);
  });

  it("works under a path behind nginx, and outlasts one of two servers", async ({ muster, pool }) => {
    const servers = [await muster.addServer(), await forThisTest(muster.addServer())];
    const nginx = await startNginx(
      servers.map(({ url }) => Number(new URL(url).port)),
      "/ci/muster/",
    );
    const id = await pool.submit();
    const { lease } = await pool.take("a");
    const page = await open(`${nginx.url}/#/pools/${pool.name}/tasks/${id}?token=${muster.token}`);
    await see(page, "Waiting for output");
    await servers[0]!.stop();
    await muster.post(`/v1/leases/${lease}/output`, "through the other server");
    await see(page, "through the other server");
    await press(page, "Cancel task");
    await confirm(page, "Cancel task");
    expect(await pool.heartbeat(lease)).toBe("canceled");
    expect(nginx.accessLog().match(/"[A-Z]+ \/(?!ci\/muster\/).*|.*" 404 .*/g)).toBeNull();
  });
});
