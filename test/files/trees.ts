import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import {
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { scratchDirectory } from "../bot/processes.ts";
import { noise } from "../support/noise.ts";

/** A text that starts with `-> ` makes a link, one with `#!` an executable, and null an empty directory. */
export type Tree = Record<string, string | Buffer | null>;

export function makeTree(tree: Tree, root = scratchDirectory()) {
  for (const [name, content] of Object.entries(tree)) {
    const path = join(root, name);
    const text = typeof content === "string" ? content : "";
    mkdirSync(content === null ? path : dirname(path), { recursive: true });
    if (text.startsWith("-> ")) symlinkSync(text.slice(3), path);
    else if (content !== null) writeFileSync(path, content, { mode: text.startsWith("#!") ? 0o755 : 0o644 });
  }
  return root;
}

const brief = (bytes: Buffer) =>
  bytes.length > 200 ? createHash("sha256").update(bytes).digest("hex") : bytes.toString();

/** What is under `root`, in a form that is quick to compare. */
export function readTree(root: string, under = ""): Record<string, string | null> {
  const tree: Record<string, string | null> = {};
  for (const name of readdirSync(join(root, under)).map((each) => join(under, each))) {
    const path = join(root, name);
    const stats = lstatSync(path);
    if (stats.isSymbolicLink()) tree[name] = `-> ${readlinkSync(path)}`;
    else if (stats.isFile())
      tree[name] = brief(readFileSync(path)) + (stats.mode & 0o100 ? " (executable)" : "");
    else Object.assign(tree, readdirSync(path).length > 0 ? readTree(root, name) : { [name]: null });
  }
  return tree;
}

export const git = (cwd: string, ...args: string[]) =>
  execFileSync("git", ["-c", "user.name=test", "-c", "user.email=test@example.com", ...args], {
    cwd,
    stdio: "pipe",
  });

export const ODD_TREE: Tree = {
  "run.sh": "#!/bin/sh\necho ran",
  empty: "",
  " spaces and 'quotes' ": "1",
  "-rf": "2",
  "line\nend": "3",
  "back\\slash": "4",
  "é/構築/😀": "5",
  "*": "6",
  "__proto__/constructor": "7",
  "deep/er/big": noise("big", 1_300_000),
  "deep/zeros": Buffer.alloc(3 * 512 * 1024),
  "deep/link": "-> ../run.sh",
  "folder-link": "-> deep/er",
  dangling: "-> not/there",
  nothing: null,
};
