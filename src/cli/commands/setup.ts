import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";

/** Installs Redis with the script that a fresh clone runs, which reports its own failures. */
export function setup(): void {
  const script = fileURLToPath(new URL("../../../scripts/setup.js", import.meta.url));
  process.exitCode = spawnSync(process.execPath, [script, "redis"], { stdio: "inherit" }).status ?? 1;
}
