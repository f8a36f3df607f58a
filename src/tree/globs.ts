import picomatch from "picomatch";
import { isWithin, parentOf } from "./entry.ts";

/** A task's `outputs`. A folder that matches brings all that is in it. */
export class Globs {
  /** As given, without those that leave something out. */
  readonly wanted: string[];
  readonly #includes: ((path: string) => boolean)[];
  readonly #excludes: ((path: string) => boolean)[];
  readonly #bases: string[];

  constructor(globs: string[]) {
    const isExclusion = (glob: string): boolean => /^!(?!\()/.test(glob);
    this.wanted = globs.filter((glob) => !isExclusion(glob));
    this.#includes = this.wanted.map(matcherOf);
    this.#excludes = globs.filter(isExclusion).map((glob) => matcherOf(glob.slice(1)));
    this.#bases = this.wanted.map((glob) => picomatch.scan(glob, { unescape: true }).base || ".");
  }

  matches(path: string): boolean {
    return this.#includes.some((test) => test(path)) && !this.#excludes.some((test) => test(path));
  }

  /** Whether anything in a directory could match. */
  reachInto(directory: string): boolean {
    return this.#bases.some((base) => isWithin(base, directory) || isWithin(directory, base));
  }

  /** The globs that match none of these paths. */
  unmatchedBy(paths: string[]): string[] {
    return this.wanted.filter((_, at) => !paths.some(this.#includes[at]!));
  }
}

function matcherOf(glob: string): (path: string) => boolean {
  // The flag lets a wildcard match a line end in a name.
  const isMatch = picomatch(glob === "." ? "**" : glob, { dot: true, flags: "s" });
  const test = (path: string): boolean => path !== "" && (isMatch(path) || test(parentOf(path)));
  return test;
}
