import type { Globs } from "./globs.ts";
import { Listing } from "./listing.ts";
import { Pace } from "./pace.ts";

/** What a command has left in `root` that the globs match. */
export async function listOutputs(root: string, globs: Globs, signal?: AbortSignal): Promise<Listing> {
  const listing = new Listing(root);
  const pace = new Pace(signal);
  const waiting = ["."];
  for (let path = waiting.pop(); path !== undefined; path = waiting.pop()) {
    if (pace.isDue) await pace.rest();
    const stats = globs.reachInto(path) ? listing.stat(path) : undefined;
    const children = stats?.isDirectory() ? listing.childrenOf(path) : [];
    for (const child of children) waiting.push(child);
    if (stats && children.length === 0 && globs.matches(path)) listing.add(path, stats);
  }
  return listing;
}
