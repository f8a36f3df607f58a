import { spawnSync } from "node:child_process";
import { type Browser, chromium } from "playwright-core";

/** Chromium from PATH, or else an installed Google Chrome. */
export function launchBrowser(): Promise<Browser> {
  const onPath = spawnSync("/bin/sh", ["-c", "command -v chromium"], { encoding: "utf8" }).stdout.trim();
  const program = onPath ? { executablePath: onPath } : { channel: "chrome" };
  return chromium.launch({ ...program, args: ["--disable-gpu", "--disable-quic"] });
}
