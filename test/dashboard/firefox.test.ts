// Playwright drives only its own patched Firefox. Puppeteer drives the one that users have.
import { spawnSync } from "node:child_process";
import { launch } from "puppeteer-core";
import { expect, onTestFinished } from "vitest";
import { it } from "../scheduling/pool.ts";
import { viewOf } from "./browser.ts";

const FIND =
  "command -v firefox-esr || command -v firefox || echo /Applications/Firefox.app/Contents/MacOS/firefox";

it("in Firefox, follow a stranded task from the overview to its pipeline, and cancel it", async ({
  pool,
}) => {
  await pool.register("a", { dimensions: { os: "linux" } });
  const ids = await pool.batch([
    { alias: "build", dimensions: { os: "linx" } },
    { alias: "test", dependsOn: ["build"] },
  ]);
  const executablePath = spawnSync("/bin/sh", ["-c", FIND], { encoding: "utf8" }).stdout.trim();
  const browser = await launch({ browser: "firefox", executablePath });
  onTestFinished(() => browser.close());
  const [page] = await browser.pages();
  const faults: unknown[] = [];
  page.on("pageerror", (error) => faults.push(error));
  const see = (text: string) =>
    page.waitForFunction((sought) => document.body.innerText.includes(sought), {}, text);

  await page.goto(viewOf(pool));
  await see("peak queued 1");
  await page.locator(".notice a.task").click();
  await see("2 steps: 1 queued, 1 blocked");
  await page.locator(".heading .danger").click();
  await see("1 dependent task will be canceled too");
  await page.locator("dialog .primary").click();
  await see("Canceled by admin");
  expect(await pool.statuses(ids)).toEqual(["canceled: requested", "canceled: dependency_failed"]);
  await page.locator("a[href$=what-if]").click();
  await see("The history has no task that ran.");
  expect(faults).toEqual([]);
});
