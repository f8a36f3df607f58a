import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { httpClient } from "../support/api.ts";
import { cleanEnv, MUSTER, outputMatching } from "../support/process.ts";
import { see, sharedBrowser } from "./browser.ts";

const open = sharedBrowser();

test("the demo's link opens on a fleet with a past and a mistake, and Ctrl-C leaves nothing", async () => {
  const TMPDIR = mkdtempSync(join(tmpdir(), "muster-"));
  const child = spawn(process.execPath, [MUSTER, "demo"], { env: cleanEnv({ TMPDIR }) });
  const exited = once(child, "exit");
  onTestFinished(async () => {
    child.kill();
    await exited;
    rmSync(TMPDIR, { recursive: true });
  });
  const [, link, url, token, failure] = await outputMatching(
    child,
    /dashboard: ((\S+)\/#\/\?token=(\w+))\n.*broke: (\S+)\n/s,
  );

  const page = await open(link!);
  await see(page, "1 task stranded");
  await page.locator("canvas").nth(3).waitFor();
  const { points } = (await httpClient(url!, token).get("/v1/stats/series")).body;
  expect(points.filter(({ ended }: { ended: number }) => ended > 0).length).toBeGreaterThan(30);

  await page.goto(failure!);
  await page.getByRole("link", { name: /^deploy staging canceled after test/ }).waitFor();
  await page.getByRole("link", { name: "build linux succeeded" }).click();
  await see(page, "dist/app.map");
  await page.getByRole("link", { name: "Audit log" }).click();
  await see(page, "kernel update");
  await page.getByRole("link", { name: "What if" }).click();
  await see(page, "bots, as now");

  child.kill("SIGINT");
  expect(await exited).toEqual([0, null]);
  expect(readdirSync(TMPDIR)).toEqual([]);
}, 180_000);
