import { spawnSync } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { BadTree, isWithin, parentOf, showPath } from "./entry.ts";
import { Listing } from "./listing.ts";

const isTopOfWorkTree = (directory: string): boolean => existsSync(join(directory, ".git"));

const isInWorkTree = (directory: string): boolean =>
  isTopOfWorkTree(directory) || (dirname(directory) !== directory && isInWorkTree(dirname(directory)));

/** A failure is never passed over, since all that git ignores would then be sent. */
function git(cwd: string, args: string[]): { status: number; stdout: string } {
  // A hook's variables name its own repository, which is wrong for a submodule or a subdirectory.
  const env = { ...process.env, GIT_DIR: undefined, GIT_WORK_TREE: undefined, GIT_INDEX_FILE: undefined };
  const ran = spawnSync("git", args, { cwd, env, encoding: "utf8", maxBuffer: Infinity });
  if (ran.status === 0 || ran.status === 1) return { status: ran.status, stdout: ran.stdout };
  const cause = ran.error?.message ?? ran.stderr.trim().split("\n")[0];
  throw new BadTree(`${cwd} is in a git work tree, and git cannot say which files belong to it (${cause}).`);
}

class InputListing extends Listing {
  addNamed(path: string): void {
    const stats = this.stat(path);
    if (!stats) throw new BadTree(`The input ${showPath(path)} does not exist.`);
    const source = join(this.root, path);
    if (!stats.isDirectory() || !isInWorkTree(source)) return this.#walk(path);
    // Whoever names an ignored folder means it.
    const isIgnored = (): boolean =>
      path !== "." &&
      !isTopOfWorkTree(source) &&
      git(dirname(source), ["check-ignore", "-q", "--", `./${basename(source)}`]).status === 0;
    if (isIgnored()) this.#walk(path);
    else this.#addFromGit(path);
  }

  #walk(path: string): void {
    const stats = this.stat(path);
    if (!stats) return;
    if (stats.isDirectory() && isTopOfWorkTree(join(this.root, path))) return this.#addFromGit(path);
    const children = stats.isDirectory() ? this.childrenOf(path) : [];
    if (children.length === 0) this.add(path, stats);
    for (const child of children) this.#walk(child);
  }

  #addFromGit(directory: string): void {
    const args = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"];
    const names = git(join(this.root, directory), args).stdout.split("\0");
    const prefix = directory === "." ? "" : `${directory}/`;
    // Git goes on listing what it tracked in a folder that has since become a link.
    const known = new Map([[prefix.slice(0, -1), true]]);
    const isRealDirectory = (path: string): boolean => {
      if (!known.has(path))
        known.set(path, isRealDirectory(parentOf(path)) && !!this.stat(path)?.isDirectory());
      return known.get(path)!;
    };
    for (const name of names) {
      const path = prefix + (name.endsWith("/") ? name.slice(0, -1) : name);
      if (name === "" || name === "./" || !isRealDirectory(parentOf(path))) continue;
      const stats = this.stat(path);
      if (stats?.isDirectory() && isTopOfWorkTree(join(this.root, path))) this.#addFromGit(path);
      else if (stats) this.add(path, stats);
    }
  }
}

/** The path from `root`, which may itself have been reached through a link. */
function innerPath(root: string, typed: string): string {
  if (typed.trim() === "") throw new BadTree('An input must not be empty: give "." for the whole directory.');
  const given = resolve(root, existsSync(resolve(root, typed)) ? typed : typed.trim());
  const spellings = existsSync(given) ? [given, realpathSync(given)] : [given];
  const path = spellings.map((it) => relative(root, it) || ".").find((it) => !isWithin(it, ".."));
  if (path !== undefined) return path;
  throw new BadTree(`The input ${showPath(typed)} is outside ${root}: start from a directory that holds it.`);
}

/** The files under `paths`. In a git work tree, those that git tracks or would add. */
export function listInputs(directory: string, paths: string[]): Listing {
  const listing = new InputListing(realpathSync(directory));
  for (const typed of paths) listing.addNamed(innerPath(listing.root, typed));
  const [stray] = listing.strayLinks;
  if (stray === undefined) return listing;
  throw new BadTree(
    `The link ${showPath(stray)} leads out of ${listing.root}, so it cannot be sent: have git ignore it, or name other inputs.`,
  );
}
