// Nothing is written outside the target: paths are plain, every directory on the way is checked to be no
// link, each file is made new and so never opened through one, and the tree's own links come last.
import { randomUUID } from "node:crypto";
import {
  closeSync,
  lstatSync,
  mkdirSync,
  openSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { BadTree, chunksOf, type Entry, type FileEntry, isFile, parentOf, showPath } from "./entry.ts";
import { Pace } from "./pace.ts";
import { bytesIn, type Chunk } from "./pack.ts";
import { progressOf, type Transfer } from "./transfer.ts";

export interface WriteOptions extends Pick<Transfer, "signal" | "onProgress"> {
  /** The bytes of a chunk, which are used before the next call. */
  read(chunk: Chunk, file: FileEntry, position: number): Buffer;
  /** The target is in use, so each file appears whole, in place of the one that was there. */
  replace?: boolean;
}

/** Returns the function that makes a directory under `root`, with those above it. */
export function directoryMaker(root: string): (path: string) => void {
  const made = new Set([""]);
  return function make(path) {
    if (made.has(path)) return;
    make(parentOf(path));
    const found = lstatSync(`${root}/${path}`, { throwIfNoEntry: false });
    if (!found) mkdirSync(`${root}/${path}`, { recursive: true });
    else if (!found.isDirectory()) {
      const what = found.isSymbolicLink() ? "a link, which is never followed" : "a file";
      throw new BadTree(`Cannot write under ${showPath(path)} in ${root}: it is ${what}.`);
    }
    made.add(path);
  };
}

export async function writeTree(root: string, entries: Entry[], options: WriteOptions): Promise<void> {
  const pace = new Pace(options.signal);
  const files = entries.filter(isFile);
  const advance = progressOf(options, "writing", bytesIn(files));

  async function writeFile(file: FileEntry, to: string): Promise<void> {
    const descriptor = openSync(to, "wx", file.executable ? 0o777 : 0o666);
    try {
      let position = 0;
      for (const chunk of chunksOf(file)) {
        if (pace.isDue) await pace.rest();
        const bytes = options.read(chunk, file, position);
        if (bytes.length !== chunk.size)
          throw new BadTree(`${showPath(file.path)} is not of its stated size.`);
        writeFileSync(descriptor, bytes);
        position += chunk.size;
        advance(chunk.size);
      }
    } finally {
      closeSync(descriptor);
    }
  }

  async function place(path: string, make: (to: string) => Promise<void> | void): Promise<void> {
    const target = `${root}/${path}`;
    if (pace.isDue) await pace.rest();
    if (!options.replace) return make(target);
    if (lstatSync(target, { throwIfNoEntry: false })?.isDirectory())
      throw new BadTree(`Cannot write ${showPath(path)} in ${root}: a directory has that name.`);
    const draft = `${root}/${parentOf(path)}/.muster-${randomUUID()}`;
    try {
      await make(draft);
      renameSync(draft, target);
    } catch (error) {
      rmSync(draft, { force: true });
      throw error;
    }
  }

  const makeDirectory = directoryMaker(root);
  for (const entry of entries) {
    if (pace.isDue) await pace.rest();
    makeDirectory("directory" in entry ? entry.path : parentOf(entry.path));
  }
  for (const file of files) await place(file.path, (to) => writeFile(file, to));
  for (const entry of entries)
    if ("link" in entry) await place(entry.path, (to) => symlinkSync(entry.link, to));
}
