// The program that a guard runs once its bot has died: clean-up.js WORK_DIR [ROOT:MARKER | DIRECTORY]...
import { join } from "node:path";
import { ProcessTree } from "./process-tree.ts";
import { removeTaskDirectory } from "./remove-directory.ts";

const [workDir, ...leftovers] = process.argv.slice(2);
const trees = leftovers.filter((entry) => entry.includes(":")).map((entry) => entry.split(":"));
const directories = leftovers.filter((entry) => !entry.includes(":"));

// No grace: the tasks may already be on their way to another bot.
await Promise.allSettled(trees.map(([root, marker]) => new ProcessTree(Number(root), marker!).stop(0)));
await Promise.allSettled(directories.map((name) => removeTaskDirectory(join(workDir!, name))));
