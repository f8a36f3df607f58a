import { FILE_LIMITS } from "./file-limits.ts";
import { Invalid, show } from "./invalid.ts";
import { readMap, readName } from "./names.ts";

const HASH = /^[0-9a-f]{64}$/;
const CACHE_NAME = /^[a-z0-9][a-z0-9._-]{0,63}$/;

export const isHash = (value: unknown): value is string => typeof value === "string" && HASH.test(value);

export function readHash(value: unknown): string {
  const hash = typeof value === "string" ? value.trim().toLowerCase() : value;
  if (isHash(hash)) return hash;
  throw new Invalid(`must be a SHA-256 hash of 64 hex digits, not ${show(value)}`);
}

/** A path or glob inside the task's directory, without `./` and spare slashes. The directory itself is `.`. */
export function readInnerPath(value: unknown): string {
  if (typeof value !== "string") throw new Invalid(`must be a path, not ${show(value)}`);
  const path = value.trim();
  if (path === "") throw new Invalid("must not be empty");
  if (/[\p{Cc}\p{Cs}]/u.test(path))
    throw new Invalid(`holds a control character: remove it from ${show(path)}`);
  if (path.length > FILE_LIMITS.pathBytes)
    throw new Invalid(`is over the limit of ${FILE_LIMITS.pathBytes} characters: shorten ${show(path)}`);
  const parts = path.split("/").filter((part) => part !== "" && part !== ".");
  if (/^(\/|~(\/|$))/.test(path) || parts.includes(".."))
    throw new Invalid(`must be relative to the task's directory and stay inside it, not ${show(path)}`);
  return parts.join("/") || ".";
}

/** A leading `!` leaves out what the rest matches. */
export const readOutputGlob = (value: unknown): string =>
  typeof value === "string" && /^\s*!(?!\()/.test(value)
    ? `!${readInnerPath(value.trim().slice(1))}`
    : readInnerPath(value);

function readCacheName(typed: string): string {
  const name = readName(typed);
  if (CACHE_NAME.test(name)) return name;
  throw new Invalid(`must be a letter or digit and up to 63 more, or ".", "_" or "-", not ${show(typed)}`);
}

export function readCaches(input: unknown): Record<string, string> {
  const rules = { mostKeys: FILE_LIMITS.caches, readKey: readCacheName, readValue: readInnerPath };
  const caches = readMap(input, rules);
  for (const [name, path] of Object.entries(caches)) {
    if (path === ".")
      throw new Invalid("must be a folder inside the task's directory, not all of it", [name]);
    const outer = Object.keys(caches).find((it) => it !== name && `${path}/`.startsWith(`${caches[it]}/`));
    if (outer) throw new Invalid(`is in the folder of the cache ${show(outer)}: give each its own`, [name]);
  }
  return caches;
}
