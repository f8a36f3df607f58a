import { spawnSync } from "node:child_process";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";

/** A zombie has ended: in a container nobody may ever collect it. */
export function isAlive(pid: number) {
  return /^\s*[^Z\s]/.test(spawnSync("ps", ["-o", "stat=", "-p", String(pid)], { encoding: "utf8" }).stdout);
}

export function scratchDirectory() {
  const path = realpathSync(mkdtempSync(join(tmpdir(), "muster-test-")));
  onTestFinished(() => rmSync(path, { recursive: true, force: true }));
  return path;
}

export const eventually = <T>(check: () => T | Promise<T>) =>
  vi.waitFor(check, { timeout: 45_000, interval: 25 });

export const pidsIn = (output: string) =>
  Array.from(output.matchAll(/^pid (\d+)$/gm), ([, pid]) => Number(pid));

const stays = (before = "") => `${before} echo pid $$; exec sleep 120`;

/** Starts a daemon in a session of its own. `thenWait` keeps it from becoming an orphan. */
const daemon = (options: string, thenWait: boolean) =>
  `"${process.execPath}" -e 'const child = child_process.spawn("/bin/sh", ["-c", "${stays()}"],
    { detached: true, stdio: "inherit", ${options} }); ${thenWait ? "" : "child.unref()"}'`;

/** A script whose processes each get away in another manner, and each print their pid. */
export const FAMILY = {
  size: 6,
  script: [
    `sh -c '${stays()}' &`,
    `sh -c '${stays('trap "" TERM;')}' &`,
    `(env -i /bin/sh -c '${stays()}' &)`,
    daemon("", false),
    `${daemon("env: {}", true)} &`,
    stays(),
  ].join("\n"),
};
