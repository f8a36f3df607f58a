import { type Page, type PageQuery, Problem } from "../../protocol/index.ts";

export function checkCursor(cursor: string | undefined, form: RegExp, name = "cursor"): string | undefined {
  if (cursor === undefined || form.test(cursor)) return cursor;
  throw new Problem(
    "invalid_request",
    `${name} ${JSON.stringify(cursor.slice(0, 64))} is not one that this list gave: leave it out to start again.`,
  );
}

/** The first `count` keys after one, in order. To sort all of 100,000 would stall the server. */
function firstAfter(keys: string[], after: string, count: number): string[] {
  let first: string[] = [];
  let last: string | undefined;
  for (const key of keys) {
    if (key <= after || (last !== undefined && key > last) || first.push(key) < 2 * count) continue;
    first = first.sort().slice(0, count);
    last = first.at(-1);
  }
  return first.sort().slice(0, count);
}

/** A page of keys that are all at hand, in order. The cursor is the last key sent, in a form safe for a URL. */
export function pageOfKeys(keys: string[], { limit, cursor }: PageQuery): Page<string> {
  const after = Buffer.from(checkCursor(cursor, /^k[\w-]+$/)?.slice(1) ?? "", "base64url").toString();
  const rest = firstAfter(keys, after, limit + 1);
  const items = rest.slice(0, limit);
  return {
    items,
    nextCursor: rest.length > limit ? `k${Buffer.from(items.at(-1)!).toString("base64url")}` : null,
  };
}
