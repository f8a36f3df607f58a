import { hash } from "node:crypto";
import { QUEUE_HASH_LENGTH } from "../rules/lane.ts";
import type { Dimensions } from "../rules/match.ts";

/** 96 bits of SHA-256. */
export const digestOf = (text: string): string =>
  hash("sha256", text, "base64url").slice(0, QUEUE_HASH_LENGTH);

export interface Spelling {
  text: string;
  digest: string;
}

const spellings = new WeakMap<Dimensions, Spelling>();

/** Canonical dimensions as JSON, and its digest. Parsing shares equal dimensions, so this is seldom computed. */
export function spell(dimensions: Dimensions): Spelling {
  let spelling = spellings.get(dimensions);
  if (!spelling) {
    const text = JSON.stringify(dimensions);
    spellings.set(dimensions, (spelling = { text, digest: digestOf(text) }));
  }
  return spelling;
}

/** Without a prototype, a key such as `constructor` is only data. */
export const bare = <T>(record: Record<string, T>): Record<string, T> =>
  Object.assign(Object.create(null) as object, record);

export const parseDimensions = (text: string): Dimensions => bare(JSON.parse(text) as Dimensions);
