// Every view of the dashboard, from opening its address in Chromium until nothing on it is still loading.
import type { Page } from "playwright-core";
import { launchBrowser } from "../../test/dashboard/chromium.ts";
import type { Subjects } from "./every-route.ts";
import type { Probe } from "./probe.ts";

/** It runs in the page, since Playwright's own waits look too seldom to time by. Gives any error shown. */
const UNTIL_DRAWN = `new Promise((resolve) => {
  const find = (selector) => document.querySelector(selector);
  const look = () =>
    find("[role=alert]") || (find("h1") && !find("[aria-label=Loading]"))
      ? resolve(find("[role=alert]")?.textContent)
      : requestAnimationFrame(look);
  look();
})`;

async function timeView(probe: Probe, page: Page, name: string, fragment: string): Promise<void> {
  await probe.time(`Dashboard: ${name}`, async (round) => {
    // A change of the fragment alone would not load the page again.
    await page.goto(`${probe.muster.url}/?${round}#/${fragment}`);
    const error = await page.evaluate(UNTIL_DRAWN);
    if (error) throw new Error(`The view "${name}" says: ${error}`);
  });
  await page.goto("about:blank");
}

export async function everyView(probe: Probe, { finished, queued, queue }: Subjects): Promise<void> {
  const inPool = {
    overview: "",
    queues: "/queues",
    "queues, the stranded": "/queues?show=stranded",
    "queues, searched": "/queues?q=t777",
    "a queue": `/queues/${queue}`,
    tasks: "/tasks",
    "tasks, by a tag that none has": "/tasks?tag=no:such",
    "a task that waits": `/tasks/${queued}`,
    "a task that has ended": `/tasks/${finished}`,
    bots: "/bots",
    "bots, searched": "/bots?q=bot-9999",
    "bots, cooling off": "/bots?state=cooling",
    "a bot": "/bots/bot-0",
    "bots, by recent failures": "/bots?sort=failures",
    "what if": "/what-if",
    "the audit log": "/audit",
    groups: "/groups",
    "a dry run": "/dry-run?needs=os:linux",
  };
  const browser = await launchBrowser();
  try {
    const page = await browser.newPage({ bypassCSP: true });
    await timeView(probe, page, "signing in", "");
    await timeView(probe, page, "all pools", `pools?token=${probe.muster.token}`);
    for (const [name, path] of Object.entries(inPool))
      await timeView(probe, page, name, `pools/default${path}`);
  } finally {
    await browser.close();
  }
}
