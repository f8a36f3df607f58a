import { randomUUID } from "node:crypto";
import { mkdir, open, readdir, rename, rm, stat, statfs, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import type { ObjectStore, StoredObject } from "./object-store.ts";

/** Redis may write to the same disk, and stops if it fills. A small disk keeps a share of itself instead. */
const SPARED_BYTES = 2 ** 30;
const SPARED_SHARE = 0.1;

function unlessAbsent(error: NodeJS.ErrnoException): undefined {
  if (error.code !== "ENOENT") throw error;
}

async function syncFolder(path: string): Promise<void> {
  const folder = await open(path, "r");
  await folder.sync().finally(() => folder.close());
}

/** A folder of this machine, or one that several mount. It is made when the first file comes. */
export class FolderStore implements ObjectStore {
  readonly label: string;

  constructor(path: string) {
    this.label = resolve(path);
  }

  async put(key: string, bytes: Buffer): Promise<void> {
    const path = join(this.label, key);
    const firstMade = await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    const draft = `${path}.${randomUUID()}.draft`;
    try {
      await writeFile(draft, bytes, { mode: 0o600, flush: true });
      await rename(draft, path);
    } catch (error) {
      await rm(draft, { force: true });
      throw error;
    }
    for (let made = path; made.length >= (firstMade ?? path).length; made = dirname(made))
      await syncFolder(dirname(made));
  }

  async get(key: string, start: number, length: number): Promise<Buffer | undefined> {
    const file = await open(join(this.label, key), "r").catch(unlessAbsent);
    if (!file) return undefined;
    const read = file.read(Buffer.allocUnsafe(length), 0, length, start);
    const { buffer, bytesRead } = await read.finally(() => file.close());
    return buffer.subarray(0, bytesRead);
  }

  async list(folder: string): Promise<StoredObject[]> {
    const objects: StoredObject[] = [];
    for (const name of (await readdir(join(this.label, folder)).catch(unlessAbsent)) ?? []) {
      const stats = await stat(join(this.label, folder, name)).catch(unlessAbsent);
      if (stats?.isFile()) objects.push({ name, modifiedMs: stats.mtimeMs });
    }
    return objects;
  }

  delete(key: string): Promise<void> {
    return rm(join(this.label, key), { force: true });
  }

  async freeBytes(): Promise<number> {
    const disk = await statfs(this.label).catch(unlessAbsent);
    if (!disk) return Infinity;
    return disk.bsize * disk.bavail - Math.min(SPARED_BYTES, disk.bsize * disk.blocks * SPARED_SHARE);
  }

  close(): void {}
}
