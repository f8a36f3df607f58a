import { isAbsolute, normalize } from "node:path";
import type { LeasedTask } from "../protocol/index.ts";
import { contentOf, type Download, fetchContent, fetchEntries } from "../tree/download.ts";
import { checkShape, type Entry, isFile, isWithin } from "../tree/entry.ts";
import { mergeTrees } from "../tree/merge.ts";
import { bytesIn } from "../tree/pack.ts";
import type { Transfer } from "../tree/transfer.ts";
import { writeTree } from "../tree/write-tree.ts";
import { lendCaches } from "./caches.ts";
import { CannotRun } from "./payload.ts";
import type { BotStorage } from "./storage.ts";

/** Files would lie where the command never looks. */
export function checkCwd({ inputs, outputs, caches }: LeasedTask, cwd: string): void {
  if ((inputs ?? outputs ?? caches) && (isAbsolute(cwd) || isWithin(normalize(cwd), "..")))
    throw new CannotRun(
      `A task with files or caches runs in its own directory: make the cwd "${cwd}" relative.`,
    );
}

/** Brings into the bot's cache all that the task starts with, and returns its entries. */
async function fetchAll(task: LeasedTask, download: Download): Promise<Entry[]> {
  const listed = new Map<string, Entry[]>();
  async function entriesOf(manifest: string | undefined): Promise<Entry[]> {
    if (manifest && !listed.has(manifest)) listed.set(manifest, await fetchEntries(manifest, download));
    return manifest ? listed.get(manifest)! : [];
  }
  const layers = [];
  for (const { id, alias, files } of task.dependencies ?? [])
    layers.push({ name: alias ?? id, entries: await entriesOf(files) });
  const entries = mergeTrees(await entriesOf(task.inputs), layers);

  const used = new Set(entries);
  for (const [manifest, own] of listed)
    await fetchContent(manifest, contentOf(own.filter((entry) => used.has(entry))), download);
  return entries;
}

/** Fills a task's directory. Every file is a copy, so the command can change nothing that the next one gets. */
export async function prepareDirectory(
  task: LeasedTask,
  directory: string,
  storage: BotStorage,
  transfer: Transfer,
): Promise<void> {
  const { inputs, caches = {}, dependencies } = task;
  if (!inputs && !dependencies?.some(({ files }) => files)) return lendCaches(storage, caches, directory);

  await storage.withChunks(async (cache) => {
    const entries = await fetchAll(task, { ...transfer, cache, makeRoom: (bytes) => storage.trim(bytes) });
    const cachePaths = Object.values(caches);
    const isInCache = ({ path }: Entry): boolean => cachePaths.some((folder) => isWithin(path, folder));
    const outside = entries.filter((entry) => !isInCache(entry));
    if (cachePaths.length > 0)
      checkShape([...outside, ...cachePaths.map((path): Entry => ({ path, directory: true }))]);

    const options = { signal: transfer.signal, read: ({ hash }: { hash: string }) => cache.read(hash) };
    lendCaches(storage, caches, directory);
    await storage.trim(bytesIn(entries.filter(isFile)));
    await writeTree(directory, outside, options);
    await writeTree(directory, entries.filter(isInCache), { ...options, replace: true });
  });
}
