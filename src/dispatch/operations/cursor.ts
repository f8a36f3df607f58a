import { type Page, type PageQuery, Problem } from "../../protocol/index.ts";

export function checkCursor(cursor: string | undefined, form: RegExp, name = "cursor"): string | undefined {
  if (cursor === undefined || form.test(cursor)) return cursor;
  throw new Problem(
    "invalid_request",
    `${name} ${JSON.stringify(cursor.slice(0, 64))} is not one that this list gave: leave it out to start again.`,
  );
}

/** A page of keys that are all at hand, in order. The cursor is the last key sent, in a form safe for a URL. */
export function pageOfKeys(keys: string[], { limit, cursor }: PageQuery): Page<string> {
  const after = Buffer.from(checkCursor(cursor, /^k[\w-]+$/)?.slice(1) ?? "", "base64url").toString();
  const rest = keys.filter((key) => key > after).sort();
  const items = rest.slice(0, limit);
  return {
    items,
    nextCursor: rest.length > limit ? `k${Buffer.from(items.at(-1)!).toString("base64url")}` : null,
  };
}
