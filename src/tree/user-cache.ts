import { lstatSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

const KEPT_MS = 14 * 86_400_000;

/** A folder in this user's cache, cleared of what has not changed for two weeks. Undefined if there can be none. */
export function userCache(name: string): string | undefined {
  try {
    const folder = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "muster", name);
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    for (const path of readdirSync(folder).map((each) => join(folder, each)))
      if (lstatSync(path).mtimeMs < Date.now() - KEPT_MS) rmSync(path, { recursive: true, force: true });
    return folder;
  } catch {
    return undefined;
  }
}
