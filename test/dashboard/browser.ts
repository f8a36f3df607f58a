import type { Browser, BrowserContextOptions, Page } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import type { Pool } from "../scheduling/pool.ts";
import { launchBrowser } from "./chromium.ts";

const PATIENCE_MS = 30_000;

/** One browser for the file. A test fails if its page throws, or does what the security policy forbids. */
export function sharedBrowser() {
  let browser: Browser;
  beforeAll(async () => void (browser = await launchBrowser()));
  afterAll(() => browser.close());

  return async function open(url: string, options?: BrowserContextOptions): Promise<Page> {
    const context = await browser.newContext(options);
    const page = await context.newPage();
    const faults: string[] = [];
    page.setDefaultTimeout(PATIENCE_MS);
    page.on("pageerror", (error) => faults.push(error.message));
    page.on(
      "console",
      (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()),
    );
    onTestFinished(async () => {
      await context.close();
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

/** Has the page read again now, which spares a wait for its next beat. */
export const reread = (page: Page) => page.evaluate(`dispatchEvent(new Event("online"))`);

export const dialogSays = (page: Page, text: string | RegExp) =>
  page.getByRole("dialog").getByText(text).first().waitFor();

export const goTo = (page: Page, path: string) =>
  page.evaluate(`location.hash = ${JSON.stringify(`#/pools/${path}`)}`);

export const linkNamed = (page: Page, name: string) => page.getByRole("link", { name, exact: true });

/** The address of a view of a test's pool, which signs in. */
export const viewOf = ({ server, name }: Pool, path = "", token = server.token) =>
  `${server.url}/#/pools/${name}${path}${path.includes("?") ? "&" : "?"}token=${token}`;
