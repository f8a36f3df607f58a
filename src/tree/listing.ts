import { lstatSync, readdirSync, readlinkSync, type Stats } from "node:fs";
import { dirname, relative, resolve } from "node:path";
import {
  BadTree,
  checkLimits,
  checkPath,
  type DirectoryEntry,
  type LinkEntry,
  showPath,
  staysInside,
} from "./entry.ts";

/** A file that has been found, and not yet read. */
export interface FoundFile {
  path: string;
  /** Where it is on this machine. */
  source: string;
  size: number;
  executable: boolean;
  /** Changes whenever the content may have. */
  stamp: string;
  changedMs: number;
  log?: true;
}

export function foundFile(path: string, source: string, stats: Stats): FoundFile {
  const { size, mode, ino, mtimeMs, ctimeMs } = stats;
  const stamp = `${size} ${ino} ${Math.round(mtimeMs * 1000)} ${Math.round(ctimeMs * 1000)}`;
  return { path, source, size, executable: (mode & 0o100) !== 0, stamp, changedMs: ctimeMs };
}

/** What is to be sent from under one directory. Links are never followed. */
export class Listing {
  readonly root: string;
  readonly files = new Map<string, FoundFile>();
  readonly others = new Map<string, LinkEntry | DirectoryEntry>();
  /** Links that lead out of the tree, which cannot be sent. */
  readonly strayLinks: string[] = [];
  bytes = 0;

  constructor(root: string) {
    this.root = root;
  }

  /** Undefined if nothing is there. */
  stat(path: string): Stats | undefined {
    try {
      return lstatSync(`${this.root}/${path}`);
    } catch (error) {
      if (!["ENOENT", "ENOTDIR"].includes((error as NodeJS.ErrnoException).code!)) throw error;
      if (path.includes("\ufffd")) throw new BadTree(`The name ${showPath(path)} is not UTF-8: rename it.`);
      return undefined;
    }
  }

  childrenOf(directory: string): string[] {
    const names = readdirSync(`${this.root}/${directory}`);
    return directory === "." ? names : names.map((name) => `${directory}/${name}`);
  }

  /** A directory is added as an empty one. Sockets, pipes and devices are passed over. */
  add(path: string, stats: Stats): void {
    if (path === ".") return;
    checkPath(path);
    if (stats.isFile()) this.addFile(foundFile(path, `${this.root}/${path}`, stats));
    else if (stats.isDirectory()) this.others.set(path, { path, directory: true });
    else if (stats.isSymbolicLink()) this.#addLink(path);
    checkLimits(this.files.size + this.others.size, this.bytes);
  }

  addFile(file: FoundFile): void {
    if (!this.files.has(file.path)) this.bytes += file.size;
    this.files.set(file.path, file);
  }

  #addLink(path: string): void {
    const source = `${this.root}/${path}`;
    const written = readlinkSync(source);
    // An absolute link into the tree would point back at this machine.
    const shortest = relative(dirname(source), resolve(dirname(source), written)) || ".";
    const link = [written, shortest].find((link) => staysInside({ path, link }));
    if (link === undefined) this.strayLinks.push(path);
    else this.others.set(path, { path, link });
  }
}
