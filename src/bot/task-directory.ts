import { mkdir, mkdtemp, stat } from "node:fs/promises";
import { isAbsolute, join, resolve } from "node:path";
import { CannotRun } from "./payload.ts";

export async function makeTaskDirectory(workDir: string): Promise<string> {
  await mkdir(workDir, { recursive: true });
  return mkdtemp(join(resolve(workDir), "muster-task-"));
}

/** A `cwd` inside the task's directory is made, as nothing can be there yet. Any other must exist. */
export async function enterDirectory(taskDirectory: string, cwd: string): Promise<string> {
  const path = resolve(taskDirectory, cwd);
  const isInside = !isAbsolute(cwd) && path.startsWith(`${taskDirectory}/`);
  if (isInside) await mkdir(path, { recursive: true }).catch(() => {});
  const found = await stat(path).catch(() => undefined);
  if (!found?.isDirectory()) throw new CannotRun(`The cwd "${cwd}" is not a directory on this bot.`);
  return path;
}
