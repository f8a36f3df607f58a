// Finds a part of a file by its path. JSON is YAML too, so this serves both.
import { type Document, isAlias, isMap, isNode, isScalar, isSeq, type Node } from "yaml";
import { type Path, pathName } from "../../protocol/invalid.ts";
import { errorAt, parseYaml } from "./yaml.ts";

interface Part {
  /** A field's key, or the item of a list. */
  start: Node;
  value: unknown;
}

function partOf(document: Document, parent: unknown, step: PropertyKey): Part | undefined {
  const resolved = (node: unknown): unknown => (isAlias(node) ? node.resolve(document) : node);
  const node = resolved(parent);
  if (isSeq(node)) {
    const item = node.items[step as number];
    return isNode(item) ? { start: item, value: item } : undefined;
  }
  if (!isMap(node)) return undefined;
  const field = (name: PropertyKey): Part | undefined => {
    const pair = node.items.findLast(({ key }) => isScalar(key) && key.source === name);
    return pair && { start: pair.key as Node, value: pair.value };
  };
  const merged = resolved(field("<<")?.value);
  const bases: unknown[] = isSeq(merged) ? merged.items : [merged];
  return field(step) ?? bases.map((base) => partOf(document, base, step)).find(Boolean);
}

/** As much of the path as the file has. */
function follow(document: Document, path: Path): { missing: number; offset: number } {
  let value: unknown = document.contents;
  let offset = document.contents?.range?.[0] ?? 0;
  let depth = 0;
  for (let part; depth < path.length && (part = partOf(document, value, path[depth]!)); depth++)
    [value, offset] = [part.value, part.start.range![0]];
  return { missing: path.length - depth, offset };
}

export function errorAtPath(name: string, text: string, paths: Path[], message: string): Error {
  const document = parseYaml(text);
  const places = paths.map((path) => ({ path, ...follow(document, path) }));
  const { path, offset } = places.reduce((best, next) => (next.missing < best.missing ? next : best));
  return errorAt(name, text, offset, `${pathName(path) || "The file"} ${message}`);
}
