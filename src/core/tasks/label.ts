// A task's name and tags travel as one string, which a filter can search and a reply can take whole:
// the name as JSON, then each tag as a JSON pair, each followed by a tab. JSON has no tabs of its own.
import type { Tags } from "../../protocol/index.ts";

export function tagPairs(tags: Tags | undefined): string[] {
  return Object.entries(tags ?? {}).map(([key, value]) => `${JSON.stringify(key)}:${JSON.stringify(value)}`);
}

export function labelOf(name: string | undefined, tags: Tags): string {
  const pairs = tagPairs(tags);
  if (name === undefined && pairs.length === 0) return "";
  return `${[JSON.stringify(name ?? null), ...pairs].join("\t")}\t`;
}

/** The two as members of a JSON object. */
export function labelJson(label: string): string {
  if (label === "") return '"name":null,"tags":{}';
  const [name, ...pairs] = label.slice(0, -1).split("\t");
  return `"name":${name},"tags":{${pairs.join()}}`;
}

export function parseLabel(label: string): { name: string | null; tags: Tags } {
  return JSON.parse(`{${labelJson(label)}}`) as { name: string | null; tags: Tags };
}
