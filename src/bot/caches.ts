// A cache is moved into the task's directory and moved back at the end. So no second task can have it
// meanwhile, and if the task or the bot is cut off it goes with that directory.
import { lstatSync, mkdirSync, realpathSync, renameSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { readCaches } from "../protocol/file-names.ts";
import { parentOf } from "../tree/entry.ts";
import type { BotStorage } from "./storage.ts";

type Caches = Record<string, string>;

/** A cache that this bot lacks, or that another task has, starts empty. */
export function lendCaches(storage: BotStorage, caches: Caches, directory: string): void {
  for (const [name, path] of Object.entries(readCaches(caches))) {
    const place = storage.placeOf(name);
    mkdirSync(join(directory, parentOf(path)), { recursive: true });
    if (lstatSync(place, { throwIfNoEntry: false })) renameSync(place, join(directory, path));
    else mkdirSync(join(directory, path));
  }
}

/** Of two tasks that had one cache at the same time, the last to end leaves its own. */
export async function takeBackCaches(storage: BotStorage, caches: Caches, directory: string): Promise<void> {
  for (const [name, path] of Object.entries(caches)) {
    try {
      const lent = join(realpathSync(directory), path);
      // The command may have put a link in its way, which would lead to somebody else's folder.
      if (realpathSync(lent) !== lent || !lstatSync(lent).isDirectory()) continue;
      await storage.discard(name);
      utimesSync(lent, new Date(), new Date());
      renameSync(lent, storage.placeOf(name));
    } catch {
      // The command has removed it or locked it, so the next one starts cold.
    }
  }
}
