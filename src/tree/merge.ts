import { BadTree, checkShape, type Entry, isFile, isLog, parentOf, showPath } from "./entry.ts";

export interface Layer {
  /** For messages. */
  name: string;
  entries: Entry[];
}

const contentOf = (entry: Entry): string =>
  isFile(entry) ? `file ${entry.chunks.join()}` : "link" in entry ? `link ${entry.link}` : "directory";

/** Each path that an entry takes: its own, and the directories above it. */
function* claimsOf(entry: Entry): Generator<Entry> {
  yield entry;
  for (let path = parentOf(entry.path); path !== ""; path = parentOf(path)) yield { path, directory: true };
}

/** What a task starts with: the outputs of its dependencies, over its inputs. */
export function mergeTrees(inputs: Entry[], dependencies: Layer[]): Entry[] {
  const claims = new Map<string, { content: string; by: string }>();
  const outputs = new Map<string, Entry>();
  for (const { name, entries } of dependencies) {
    for (const entry of entries.filter((each) => !isLog(each))) {
      for (const claim of claimsOf(entry)) {
        const content = contentOf(claim);
        const earlier = claims.get(claim.path);
        if (earlier?.content === content) break;
        if (earlier)
          throw new BadTree(
            `The dependencies ${earlier.by} and ${name} both left ${showPath(claim.path)}, with different content: give each its own path.`,
          );
        claims.set(claim.path, { content, by: name });
      }
      if (!outputs.has(entry.path) || "executable" in entry) outputs.set(entry.path, entry);
    }
  }
  if (outputs.size === 0) return inputs;

  const isReplaced = (input: Entry): boolean =>
    claims.has(input.path) ||
    [...claimsOf(input)].some(({ path }) => (claims.get(path)?.content ?? "directory") !== "directory");
  const merged = [...inputs.filter((input) => !isReplaced(input)), ...outputs.values()];
  checkShape(merged);
  return merged;
}
