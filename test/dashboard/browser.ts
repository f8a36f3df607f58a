import { spawnSync } from "node:child_process";
import { type Browser, chromium, type BrowserContextOptions, type Page } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";

const PATIENCE_MS = 30_000;

/** Chromium from PATH, or else an installed Google Chrome. */
export function launchBrowser(): Promise<Browser> {
  const onPath = spawnSync("/bin/sh", ["-c", "command -v chromium"], { encoding: "utf8" }).stdout.trim();
  const program = onPath ? { executablePath: onPath } : { channel: "chrome" };
  return chromium.launch({ ...program, args: ["--disable-gpu", "--disable-quic"] });
}

/** One browser for the file. A test fails if its page throws, or does what the security policy forbids. */
export function sharedBrowser() {
  let browser: Browser;
  beforeAll(async () => void (browser = await launchBrowser()));
  afterAll(() => browser.close());

  return async function open(url: string, options?: BrowserContextOptions): Promise<Page> {
    const page = await browser.newPage(options);
    const faults: string[] = [];
    page.setDefaultTimeout(PATIENCE_MS);
    page.on("pageerror", (error) => faults.push(error.message));
    page.on(
      "console",
      (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()),
    );
    onTestFinished(async () => {
      await page.close();
      expect(faults).toEqual([]);
    });
    await page.goto(url);
    return page;
  };
}

export const see = (page: Page, text: string | RegExp) => page.getByText(text).first().waitFor();

export const press = (page: Page, name: string) => page.getByRole("button", { name, exact: true }).click();

/** Presses the open dialog's button, and waits for the dialog to go. */
export async function confirm(page: Page, name: string) {
  await page.getByRole("dialog").getByRole("button", { name, exact: true }).click();
  await page.locator("dialog").waitFor({ state: "detached" });
}
