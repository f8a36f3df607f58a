import { hash } from "node:crypto";
import { emptyMap } from "../protocol/index.ts";
import type { Dimensions } from "../protocol/match.ts";

/** 96 bits of SHA-256. */
export const digestOf = (text: string): string => hash("sha256", text, "base64url").slice(0, 16);

/** Canonical dimensions as JSON, and the hash that names their queue. */
export interface Hashed {
  text: string;
  hash: string;
}

const hashedBefore = new WeakMap<Dimensions, Hashed>();

/** Parsing shares equal dimensions, so this is seldom computed. */
export function hashDimensions(dimensions: Dimensions): Hashed {
  let hashed = hashedBefore.get(dimensions);
  if (!hashed) {
    const text = JSON.stringify(dimensions);
    hashedBefore.set(dimensions, (hashed = { text, hash: digestOf(text) }));
  }
  return hashed;
}

/** Without a prototype, a key such as `constructor` is only data. */
export const asPlainData = (dimensions: Dimensions): Dimensions =>
  Object.assign(emptyMap<string[]>(), dimensions);

export const parseDimensions = (text: string): Dimensions => asPlainData(JSON.parse(text) as Dimensions);
